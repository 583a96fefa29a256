from argparse import Namespace
from contextlib import closing

from simstudy._api import running
from simstudy._api.painter import PainterAhead
from simstudy._api.parts import run_part
from simstudy._api.running import default_folder
from simstudy._cli.commands import request_of


def execute(arguments: Namespace) -> int:
    request = request_of(arguments)
    folder = arguments.out or default_folder(arguments.config)
    if arguments.part:
        part = run_part(request, folder, *arguments.part, progress=True)

        from simstudy._report.terminal import say

        say(str(part))
        return int(bool(part.alarms) or (arguments.strict and not part.as_expected))
    with closing(PainterAhead()) as ahead:
        painter = None if arguments.no_report else ahead
        results = running.run(request, folder, painter, progress=True)

    from simstudy._report.terminal import print_results

    print_results(results, folder)
    return int(results.has_failed or (arguments.strict and not results.as_expected))
