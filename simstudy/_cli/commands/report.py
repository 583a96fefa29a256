from argparse import Namespace
from contextlib import suppress

from simstudy._api import manifest
from simstudy._api.running import folder_of
from simstudy._core.records import RunRecords
from simstudy._engine.store.database import FILE_NAME, locked
from simstudy._engine.store.replicates import open_store
from simstudy._report.csv_tables import write_tables
from simstudy._report.terminal import print_results


def execute(arguments: Namespace) -> int:
    folder = folder_of(arguments.run)
    with open_store(folder / FILE_NAME) as store, locked(folder):
        results = RunRecords.from_plain(store.runs.results(arguments.number))
        # matplotlib is imported only now, so that a wrong folder is reported at once.
        from simstudy._report.publish import write_report

        written = [*write_tables(results, folder), *write_report(results, folder)]
        # Another run may have had figures that this one lacks.
        for stale in set(manifest.written_by_last_run(folder)) - set(written):
            with suppress(OSError):
                stale.unlink()
        manifest.add_outputs(folder, written)
    # Nothing was simulated or reused just now, whatever the run did.
    results.manifest |= {"losses_computed": 0, "losses_reused": 0}
    results.manifest["outputs"] = [path.name for path in written]
    print_results(results, folder)
    return 0
