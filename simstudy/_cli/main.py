"""The command line: arguments in, an exit status out. `commands` does the work.

Whatever this file imports at its top is imported twice, as `start` may start Python again.
"""

import importlib
import io
import os
import sys

from simstudy._core import HASH_SEED

_RUN_USERS_CODE = {"run", "plan", "replay", "gallery"}


class _Stopped(BaseException):
    pass


def start() -> int:
    """Run as a program. Python fixes the order of sets when it starts, so it is started again."""
    needs_seed = os.name == "posix" and not _RUN_USERS_CODE.isdisjoint(sys.argv[1:2])
    if needs_seed and not HASH_SEED.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | HASH_SEED)
    from simstudy._core.collector import collect_for_the_last_time

    status = main()
    collect_for_the_last_time()
    return status


def main(argv: list[str] | None = None) -> int:
    import signal

    from simstudy._cli.parser import new_parser
    from simstudy._core.errors import StudyError

    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may hold what the terminal cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = new_parser().parse_args(argv)
    previous = signal.signal(signal.SIGTERM, _stop)
    try:
        command = importlib.import_module(f"simstudy._cli.commands.{arguments.command}")
        status: int = command.execute(arguments)
        sys.stdout.flush()
        return status
    except StudyError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except (KeyboardInterrupt, _Stopped) as stop:
        print(
            "\nInterrupted. What was computed is stored; the same command carries on.",
            *getattr(stop, "__notes__", ()),  # Where each worker was.
            sep="\n",
            file=sys.stderr,
        )
        return 130
    except BrokenPipeError:  # As with `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    finally:
        signal.signal(signal.SIGTERM, previous)


def _stop(*_: object) -> None:
    raise _Stopped
