"""One module per command, each with `execute(arguments) -> exit status`."""

from __future__ import annotations

from argparse import Namespace

from simstudy._api.running import Request


def request_of(arguments: Namespace) -> Request:
    return Request(
        arguments.config,
        arguments.set,
        arguments.only,
        shortcuts=not arguments.no_shortcuts,
        exact=not arguments.no_exact,
        jobs=getattr(arguments, "jobs", None),
        dask=getattr(arguments, "dask", None),
        retry_failed=getattr(arguments, "retry_failed", False),
        budget=getattr(arguments, "budget", None),
    )
