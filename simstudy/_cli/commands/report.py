from argparse import Namespace

from simstudy._api import manifest
from simstudy._api.publishing import publish
from simstudy._api.running import folder_of
from simstudy._core.records import RunRecords
from simstudy._engine.store.database import FILE_NAME, locked
from simstudy._engine.store.replicates import open_store
from simstudy._report.terminal import print_results


def execute(arguments: Namespace) -> int:
    folder = folder_of(arguments.run)
    with open_store(folder / FILE_NAME) as store, locked(folder):
        results = RunRecords.from_plain(store.runs.results(arguments.number))
        manifest.list_outputs(folder, written := publish(results, folder))
    # Nothing was simulated or reused just now, whatever the run did.
    results.checked = ""
    results.manifest |= {"losses_computed": 0, "losses_reused": 0}
    results.manifest["outputs"] = [path.name for path in written]
    print_results(results, folder)
    return 0
