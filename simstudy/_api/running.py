"""One run from end to end: it calls the stages in order."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy._api.folders import refuse_others_files
from simstudy._api.manifest import Manifest, refuse_foreign, refuse_namesake
from simstudy._core.errors import StudyError
from simstudy._core.findings import Findings
from simstudy._core.records import RunRecords
from simstudy._core.study import Study
from simstudy._report.csv_tables import vanishing_labels_warning
from simstudy._usercode.watch import WATCH
from simstudy.config import Config, locate, open_study

if TYPE_CHECKING:
    from simstudy._engine.dispatch.pools import Pool
    from simstudy._engine.plan.ledger import Ledger
    from simstudy._engine.work import RunContext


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

    @property
    def file(self) -> Path | None:
        return None if isinstance(self.config, Mapping) else locate(self.config)

    def arguments(self) -> list[str] | None:
        """Return the same request as arguments of a command. A dict has none."""
        if isinstance(self.config, Mapping):
            return None
        changes = [f"--set={key}={_as_yaml(value)}" for key, value in self.changes]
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

    def pool(self, study: Study, context: RunContext) -> Pool:
        from simstudy._engine.dispatch.pools import LocalWorkers, ThisProcess

        if self.dask:
            from simstudy._engine.dispatch.cluster import Cluster

            return Cluster(self.dask, study, context)
        return ThisProcess(context) if self.jobs == 1 else LocalWorkers(self.jobs, context)


def default_folder(config: str | PathLike[str]) -> Path:
    refuse_namesake(folder := Path("runs", locate(config).stem), locate(config))
    return folder


def folder_of(run: str) -> Path:
    """Return a run's folder, given as itself or by its config or name."""
    path = Path(run)
    if path.name == "results.sqlite":
        return path.parent
    default = Path("runs", path.stem)
    return default if not path.is_dir() and default.is_dir() else path


def _as_yaml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
        return (
            "["
            + ", ".join(repr(item) if isinstance(item, str) else _as_yaml(item) for item in value)
            + "]"
        )
    return str(value)


def run(request: Request, folder: Path, *, report: bool, progress: bool) -> RunRecords:
    with ExitStack() as stack:
        # The user's code may change the working directory.
        stack.callback(os.chdir, os.getcwd())
        folder, file = Path(os.path.abspath(folder)), request.file and request.file.resolve()
        began, output = time.time_ns(), str(folder)
        with WATCH.watching(began, output):
            study = stack.enter_context(request.study())
        # NumPy and the engine are imported only now, so that a bad config is reported at once.
        from simstudy._analysis.settling import advise
        from simstudy._analysis.tables import analyse
        from simstudy._api.publishing import publish
        from simstudy._engine.plan.routes import Options
        from simstudy._engine.rounds import Engine, Progress
        from simstudy._engine.store.database import FILE_NAME, locked
        from simstudy._engine.store.replicates import open_store
        from simstudy._engine.trust.guard import Guard
        from simstudy._engine.work import RunContext
        from simstudy._report.progress import ProgressDisplay
        from simstudy._usercode.process import ProcessSettings, usual_settings

        context = RunContext(began, output, ProcessSettings.here())
        stack.enter_context(usual_settings())
        refuse_foreign(folder)
        refuse_others_files(folder)
        stack.enter_context(locked(folder))
        store = stack.enter_context(open_store(folder / FILE_NAME, create=True))
        store.prepare_to_write()
        before, manifest = store.count(), Manifest(folder, study, request, file)
        options, workers = Options(request.shortcuts, request.exact), 0

        def notify(state: Progress) -> None:
            nonlocal workers
            workers = state.workers
            manifest.refresh(before + state.losses)
            if progress:
                display.update(state.losses, state.workers, state.seconds_left)

        def attempt(ledger: Ledger) -> Findings:
            return Engine(study, ledger, options, pool, notify, guard, advise).run()

        with (
            closing(request.pool(study, context)) as pool,
            closing(Guard(study, store, pool, context, WATCH.news())) as guard,
            closing(ProgressDisplay()) as display,
        ):
            store.runs.begin()
            manifest.begin(before)
            try:
                findings = guard.run(attempt, retry_failed=request.retry_failed)
            except BaseException as error:
                if isinstance(error, StudyError) and not guard.ledger.computed:
                    store.runs.withdraw()
                    manifest.withdraw()
                else:
                    manifest.update(losses_stored=store.count())
                raise
        ledger = guard.ledger
        manifest.update(losses_stored=store.count(), workers=workers, **_reuse(ledger))
        results = analyse(study, findings)
        results.alarms, results.checked = guard.alarms, guard.summary
        results.warnings = dict(store.warnings(ledger.used).most_common())
        results.manifest = manifest.fields | {"status": "finished"}
        store.runs.finish(results.to_plain(), ledger.keys_used())
        manifest.finish(publish(results, folder, report=report))
        results.manifest = manifest.fields
        return results


def _reuse(ledger: Ledger) -> dict[str, Any]:
    reused = sum(max(0, count - ledger.computed[key]) for key, count in ledger.used.items())
    return {
        "losses_reused": reused,
        "losses_computed": ledger.computed.total(),
        "simulated_because": dict(ledger.reasons),
    }
