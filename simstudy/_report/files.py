"""Writing a file so that it is either whole or absent."""

import time
from pathlib import Path

from simstudy._core.errors import StudyError

_PAUSES = 0.02, 0.1, 0.3, 0.6  # In seconds.


def write_atomically(path: Path, content: bytes | str) -> Path:
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        for pause in _PAUSES:
            try:
                return partial.replace(path)
            except PermissionError:  # On Windows, while a reader or a virus scanner has it open.
                time.sleep(pause)
        return partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise StudyError(path, f"cannot write this file: {error.strerror}.") from None
