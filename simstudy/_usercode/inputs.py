"""What a result rests on besides code: files, folders and environment variables.

An input is named as "kind:name". Its signature changes when it does.
"""

from __future__ import annotations

import hashlib
import os
from itertools import islice
from pathlib import Path

from simstudy._core.study import digest

NO_FILE = "no file"

_MOST_HASHED = 2**28  # Bytes. A larger file counts by its size and time.
_MOST_IN_A_TREE = 2000


def stamp_of(key: str) -> tuple[int, ...] | str:
    """Return something cheap that changes at least when the input does."""
    kind, _, name = key.partition(":")
    if kind != "file":
        return signature_of(key)
    try:
        status = os.stat(name)
    except (OSError, ValueError):
        return ()
    return status.st_mtime_ns, status.st_size


def signature_of(key: str) -> str:
    kind, _, name = key.partition(":")
    try:
        if kind == "variable":  # Its value may be a secret.
            return digest(os.environ.get(name))
        if kind == "folder":
            return digest(sorted(set(os.listdir(name)) - {"__pycache__"}))
        if kind == "tree":
            files = islice(
                (path for path in Path(name).rglob("*") if path.is_file()), _MOST_IN_A_TREE
            )
            return digest(sorted((path.name, stamp_of(f"file:{path}")) for path in files))
        if not os.path.isfile(name):  # Reading a pipe would take its content away.
            return NO_FILE
        if os.path.getsize(name) > _MOST_HASHED:
            return digest(stamp_of(key))
        with open(name, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, ValueError):
        return "unreadable"


def described(key: str) -> str:
    kind, _, name = key.partition(":")
    return f"the {'folder' if kind == 'tree' else kind} {name}"
