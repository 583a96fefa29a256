"""Sparing Python's garbage collector from scanning objects that are there to stay."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rarely_collecting(objects: int = 200_000) -> Iterator[None]:
    """Collect after so many new objects, or never for 0. It suits work whose objects last."""
    usual = gc.get_threshold()
    gc.set_threshold(objects)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def collect_for_the_last_time() -> None:
    """Python would scan everything several times on its way out. Open files are still closed."""
    gc.collect()  # The user's own modules, which are unloaded.
    # Python empties the modules that outlive `sys.modules`, which needs no collector.
    modules: list[object] = [*sys.modules.values()]
    modules.append(modules)
    gc.freeze()
