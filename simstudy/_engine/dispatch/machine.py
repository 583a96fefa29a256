"""How much memory there is, and how many workers it can hold."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

WORKER_BYTES = 150 * 2**20
_FILES_PER_WORKER = 16  # Pipes, its beacon and its output.
BYTES_PER_NUMBER = 24  # The data, a copy for the estimator, and an estimate as large.

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _limit_files() -> Iterator[Path]:
    """A Slurm job's limit is on a control group above that of its process."""
    own = {"": "/", "memory": "/"}  # In versions 2 and 1. A container sees its own as the root.
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            own |= dict.fromkeys(controllers.split(","), group)
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        inner = Path(own[controller].lstrip("/"))
        yield from (_GROUPS / controller / each / name for each in (inner, *inner.parents))


@cache
def total_memory() -> int:
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _limit_files():
        with suppress(OSError, ValueError):  # No such limit, or the word "max".
            limits.append(int(path.read_text()))
    return min(limits)


def default_workers(bytes_per_replicate: float) -> int:
    """joblib's count of cores respects CPU affinity and a container's quota."""
    import joblib
    import psutil

    free = min(total_memory(), psutil.virtual_memory().available)
    return max(1, min(joblib.cpu_count(), int(free / (WORKER_BYTES + bytes_per_replicate))))


def allow_files_for(workers: int) -> None:
    """The usual limit of 1,024 open files would not serve the workers of a large node."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < (wanted := _FILES_PER_WORKER * (workers + 10)):
            with suppress(ValueError, OSError):
                limit = min(wanted, hard) if hard >= 0 else wanted
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))


def show_bytes(count: float) -> str:
    return f"{count / 1e9:.3g} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
