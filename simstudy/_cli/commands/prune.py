from argparse import Namespace

from simstudy._api.running import folder_of
from simstudy._engine.store.database import FILE_NAME, locked
from simstudy._engine.store.replicates import open_store


def execute(arguments: Namespace) -> int:
    folder = folder_of(arguments.run)
    with open_store(folder / FILE_NAME) as store, locked(folder):
        store.prepare_to_write()
        deleted = store.prune()
        print(f"Deleted {deleted:,} losses and the replaced runs; {store.count():,} are left.")
    return 0
