from argparse import Namespace
from contextlib import ExitStack

from simstudy._api.running import folder_of
from simstudy._engine.store import STORE_NAME
from simstudy._engine.store.locks import locked
from simstudy._engine.store.pruning import shrink
from simstudy._engine.store.replicates import open_store


def execute(arguments: Namespace) -> int:
    folder = folder_of(arguments.run)
    with ExitStack() as lock:
        with open_store(folder / STORE_NAME) as store:
            lock.enter_context(locked(folder))
            store.prepare_to_write()
            deleted = store.prune()
            print(f"Deleted {deleted:,} losses and the replaced runs; {store.count():,} are left.")
        if not shrink(folder / STORE_NAME):
            print("There is no room to shrink the file now. Later runs will use its free space.")
    return 0
