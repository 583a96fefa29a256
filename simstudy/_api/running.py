"""One run from end to end: it calls the stages in order."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy._core.errors import StudyError
from simstudy._core.records import RunRecords
from simstudy._core.study import Study
from simstudy._report.csv_tables import vanishing_labels_warning, write_tables
from simstudy.config import Config, locate, open_study

if TYPE_CHECKING:
    from simstudy._engine.dispatch.pools import Pool
    from simstudy._engine.plan.ledger import Ledger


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

    def pool(self, study: Study) -> Pool:
        from simstudy._engine.dispatch.pools import LocalWorkers, ThisProcess

        if self.dask:
            from simstudy._engine.dispatch.cluster import Cluster

            return Cluster(self.dask, study)
        return ThisProcess() if self.jobs == 1 else LocalWorkers(self.jobs)


def default_folder(config: str | PathLike[str]) -> Path:
    return Path("runs", locate(config).stem)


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
    with request.study() as study, ExitStack() as stack:
        # NumPy and the engine are imported only now, so that a bad config is reported at once.
        from simstudy._analysis.tables import analyse
        from simstudy._api.manifest import Manifest, refuse_foreign
        from simstudy._engine.plan.ledger import Ledger
        from simstudy._engine.plan.routes import Options
        from simstudy._engine.rounds import Engine, Progress
        from simstudy._engine.store.database import FILE_NAME, locked
        from simstudy._engine.store.replicates import open_store
        from simstudy._report.progress import ProgressDisplay

        refuse_foreign(folder)
        stack.enter_context(locked(folder))
        store = stack.enter_context(open_store(folder / FILE_NAME, create=True))
        store.prepare_to_write()
        pool = stack.enter_context(closing(request.pool(study)))
        ledger, before = Ledger(store, retry_failed=request.retry_failed), store.count()
        manifest = Manifest(folder, study, request.arguments())

        def notify(state: Progress) -> None:
            manifest.refresh(before + state.losses)
            if progress:
                display.update(state.losses, state.workers, state.seconds_left)

        engine = Engine(study, ledger, Options(request.shortcuts, request.exact), pool, notify)
        store.runs.begin()
        manifest.begin(before)
        try:
            with closing(ProgressDisplay()) as display:
                findings = engine.run()
        except BaseException as error:
            if isinstance(error, StudyError) and not ledger.computed:
                store.runs.withdraw()
                manifest.withdraw()
            else:
                manifest.update(losses_stored=store.count())
            raise
        manifest.update(losses_stored=store.count(), workers=engine.workers, **_reuse(ledger))
        results = analyse(study, findings)
        results.warnings = dict(store.warnings(ledger.used).most_common())
        results.manifest = manifest.fields | {"status": "finished"}
        store.runs.finish(results.to_plain(), [*ledger.used, *ledger.used_estimates])
        outputs = write_tables(results, folder)
        if report:
            from simstudy._report.publish import write_report

            manifest.update(outputs=[path.name for path in outputs])
            outputs += write_report(results, folder)
        manifest.finish(outputs)
        results.manifest = manifest.fields
        return results


def _reuse(ledger: Ledger) -> dict[str, Any]:
    reused = sum(max(0, count - ledger.computed[key]) for key, count in ledger.used.items())
    return {
        "losses_reused": reused,
        "losses_computed": ledger.computed.total(),
        "simulated_because": dict(ledger.reasons),
    }
