from argparse import Namespace

from simstudy._api.entry import merge
from simstudy._report.terminal import say


def execute(arguments: Namespace) -> int:
    say(str(merge(arguments.destination, *arguments.sources)))
    say("`simstudy run` computes whatever is left, and writes the tables.")
    return 0
