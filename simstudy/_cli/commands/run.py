from argparse import Namespace
from contextlib import nullcontext

from simstudy._api import running
from simstudy._api.painter import painter_ahead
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
    with nullcontext() if arguments.no_report else painter_ahead() as painter:
        results = running.run(request, folder, painter, progress=True)

    from simstudy._report.terminal import print_results

    print_results(results, folder)
    return int(results.has_failed or (arguments.strict and not results.as_expected))
