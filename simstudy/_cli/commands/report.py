from argparse import Namespace

from simstudy._api.publishing import report
from simstudy._api.running import stored_folder
from simstudy._report.terminal import print_results


def execute(arguments: Namespace) -> int:
    results = report(folder := stored_folder(arguments.run), arguments.number)
    # Nothing was simulated or reused just now, whatever the run did.
    results.checked = ""
    results.manifest |= {"losses_computed": 0, "losses_reused": 0}
    print_results(results, folder)
    return 0
