"""One run from end to end: it calls the stages in order."""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from numbers import Real
from os import PathLike
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from simstudy._api.manifest import Manifest, refuse_foreign, refuse_namesake
from simstudy._api.merging import merge_own_parts, stores_in
from simstudy._core.errors import StudyError
from simstudy._core.findings import Findings
from simstudy._core.records import RunRecords
from simstudy._core.study import Study
from simstudy._engine.dispatch.template import Template, spare_cores
from simstudy._engine.store import STORE_NAME
from simstudy._report.csv_tables import vanishing_labels_warning
from simstudy._usercode.watch import WATCH
from simstudy.config import Config, locate, open_study

if TYPE_CHECKING:
    from simstudy._api.painter import Painter
    from simstudy._api.partial import Outliner
    from simstudy._engine.plan.ledger import Ledger
    from simstudy._engine.store.replicates import Store
    from simstudy._engine.trust.guard import Guard
    from simstudy._engine.work import RunContext

_OF_WORKERS = "simstudy._engine.dispatch.process", "joblib", "psutil"


@dataclass(frozen=True)
class Request:
    """A config, with the options that decide what is computed and where."""

    config: Config
    changes: list[tuple[str, Any]] = field(default_factory=list)
    only: list[str] = field(default_factory=list)
    shortcuts: bool = True
    exact: bool = True
    jobs: int | None = None
    dask: str | None = None
    retry_failed: bool = False
    budget: float | None = None  # In seconds.

    @property
    def file(self) -> Path | None:
        return None if isinstance(self.config, Mapping) else locate(self.config)

    def arguments(self) -> list[str] | None:
        """Return the same request as arguments of a command. Python objects have none."""
        if isinstance(self.config, Mapping):
            return None
        try:
            texts = [(key, v if isinstance(v, str) else _as_yaml(v)) for key, v in self.changes]
        except TypeError:
            return None
        changes = [f"--set={key}={text}" for key, text in texts]
        flags = ["--no-shortcuts"] * (not self.shortcuts) + ["--no-exact"] * (not self.exact)
        return [str(self.config), *changes, *(f"--only={label}" for label in self.only), *flags]

    @contextmanager
    def study(self) -> Iterator[Study]:
        with open_study(self.config, self.changes, self.only) as study:
            labels = {
                v for each in study.cells for v in (each.estimator, each.loss, *each.point.values())
            }
            labels |= {v for each in study.curves for v in (each.label, *each.point.values())}
            for warning in filter(None, (*study.warnings, vanishing_labels_warning(labels))):
                print(f"warning: {warning}", file=sys.stderr)
            yield study


def default_folder(config: str | PathLike[str]) -> Path:
    refuse_namesake(folder := Path("runs", locate(config).stem), locate(config))
    return folder


def folder_of(run: str) -> Path:
    """Return a run's folder, given as itself or by its config or name."""
    path = Path(run)
    if path.name == STORE_NAME:
        return path.parent
    default = Path("runs", path.stem)
    return default if not path.is_dir() and default.is_dir() else path


def stored_folder(run: str) -> Path:
    """Return the folder of a run that is to be read."""
    folder = folder_of(run)
    if stores_in(folder) and not (folder / STORE_NAME).exists():
        raise StudyError(
            folder,
            "it holds only parts. `simstudy run` merges them and writes the tables, and with "
            "`--budget 0` it computes nothing for them.",
        )
    return folder


def _as_yaml(value: Any) -> str:
    """Raises a `TypeError` for an object that no text stands for, such as a function."""
    if isinstance(value, PurePath):
        value = {"file": str(value)}
    if isinstance(value, Mapping):
        pairs = (f"{_as_yaml(str(key))}: {_as_yaml(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
        return "[" + ", ".join(map(_as_yaml, value)) + "]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if value is None or isinstance(value, Real):
        return "null" if value is None else str(value).lower()
    raise TypeError


@dataclass
class OpenRun:
    """A checked study, and the locked folder and the store that it is to run in."""

    request: Request
    study: Study
    folder: Path
    store: Store
    manifest: Manifest
    context: RunContext
    template: Template
    deadline: float
    notes: list[str] = field(default_factory=list)

    def simulate(
        self,
        study: Study,
        *,
        progress: bool,
        new_ledger: Callable[..., Ledger],
        outliner: Outliner | None = None,
    ) -> tuple[Findings, Guard]:
        """Run the study, or a share of it."""
        from simstudy._analysis.settling import advise
        from simstudy._engine.dispatch.backends import choose_pool
        from simstudy._engine.plan.routes import Options
        from simstudy._engine.rounds import Engine, Progress
        from simstudy._engine.trust.guard import Guard
        from simstudy._report.progress import ProgressDisplay

        request, store, manifest, context = self.request, self.store, self.manifest, self.context
        before, options, workers = store.count(), Options(request.shortcuts, request.exact), 0

        def notify(state: Progress) -> None:
            nonlocal workers
            workers = state.workers
            manifest.refresh(before + state.losses)
            if outliner:
                outliner.refresh()
            if progress:
                display.update(state.losses, state.workers, state.seconds_left)

        def attempt(ledger: Ledger) -> Findings:
            engine = Engine(study, ledger, options, pool, notify, guard, advise)
            return engine.run(self.deadline, outliner.note if outliner else None)

        with (
            closing(choose_pool(study, context, self.template, request.jobs, request.dask)) as pool,
            closing(Guard(study, store, pool, context, self.template, WATCH.news())) as guard,
            closing(ProgressDisplay(pool.slow if progress else None)) as display,
        ):
            if outliner:
                store.runs.begin()
            manifest.begin(before)
            try:
                findings = guard.run(attempt, new_ledger, retry_failed=request.retry_failed)
            except BaseException as error:
                if isinstance(error, StudyError) and not guard.ledger.computed:
                    store.runs.withdraw()
                    manifest.withdraw()
                else:
                    manifest.update(losses_stored=store.count())
                raise
        manifest.update(losses_stored=store.count(), workers=workers, **_reuse(guard.ledger))
        self.notes += pool.log.notes
        return findings, guard


@contextmanager
def opened(request: Request, folder: Path) -> Iterator[OpenRun]:
    deadline = time.monotonic() + (math.inf if request.budget is None else request.budget)
    with ExitStack() as stack:
        # The user's code may change the working directory.
        stack.callback(os.chdir, os.getcwd())
        folder, file = Path(os.path.abspath(folder)), request.file and request.file.resolve()
        began, output = time.time_ns(), str(folder)
        template = stack.enter_context(closing(Template(*_OF_WORKERS)))
        # With a store there may be no need for workers, and the painter comes first.
        eagerly = spare_cores() > (folder / STORE_NAME).exists()
        with template.following_imports(eagerly=eagerly), WATCH.watching(began, output):
            study = stack.enter_context(request.study())
        # NumPy and the engine are imported only now, so that a bad config is reported at once.
        from simstudy._engine.store.locks import locked
        from simstudy._engine.store.replicates import open_store
        from simstudy._engine.work import RunContext
        from simstudy._usercode.process import ProcessSettings, usual_settings

        context = RunContext(began, output, ProcessSettings.here())
        stack.enter_context(usual_settings())
        refuse_foreign(folder)
        stack.enter_context(locked(folder))
        store = stack.enter_context(open_store(folder / STORE_NAME, create=True))
        store.prepare_to_write()
        manifest = Manifest(folder, study, request, file)
        yield OpenRun(request, study, folder, store, manifest, context, template, deadline)


def run(request: Request, folder: Path, painter: Painter | None, *, progress: bool) -> RunRecords:
    """Without a painter, it writes only the tables."""
    if painter and (folder / STORE_NAME).exists():  # There may be nothing to do but the report.
        painter.prepare()
    with opened(request, folder) as open_run:
        if painter:
            painter.prepare()
        from simstudy._analysis.tables import analyse
        from simstudy._analysis.unfinished import mark_partial
        from simstudy._api.partial import Outliner, keep_partial
        from simstudy._api.publishing import publish, turn_to_publish
        from simstudy._engine.plan.ledger import Ledger
        from simstudy._engine.plan.unfinished import FindingsSoFar

        study, store, manifest = open_run.study, open_run.store, open_run.manifest
        if merged := merge_own_parts(store, folder := open_run.folder):
            print(merged, file=sys.stderr)
        with Outliner(study, store, manifest.of_results(is_finished=False)) as outliner:
            findings, guard = open_run.simulate(
                study, progress=progress, new_ledger=Ledger, outliner=outliner
            )
            if isinstance(findings, FindingsSoFar):
                outliner.refresh(now=True)
        results = analyse(study, findings)
        if isinstance(findings, FindingsSoFar):
            mark_partial(results, findings.undecided)
        results.notes += open_run.notes
        results.alarms, results.checked = guard.alarms, guard.summary
        results.warnings = dict(store.warnings(guard.ledger.used).most_common())
        results.manifest = manifest.of_results(is_finished=not results.partial)
        with turn_to_publish(folder):
            if results.partial:
                keep_partial(results, store)
            else:
                store.runs.finish(results.to_plain(), guard.ledger.keys_used())
            manifest.finish(publish(results, folder, painter), is_finished=not results.partial)
        results.manifest = manifest.fields
        return results


def _reuse(ledger: Ledger) -> dict[str, Any]:
    reused = sum(max(0, count - ledger.computed[key]) for key, count in ledger.used.items())
    return {
        "losses_reused": reused,
        "losses_computed": ledger.computed.total(),
        "simulated_because": dict(ledger.reasons),
    }
