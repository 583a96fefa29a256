from argparse import Namespace

from simstudy.config.schema import schema_text


def execute(arguments: Namespace) -> int:
    print(schema_text(), end="")
    return 0
