"""Writing a file so that it is either whole or absent."""

from pathlib import Path

from simstudy._core.errors import StudyError


def write_atomically(path: Path, content: bytes | str) -> Path:
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        return partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise StudyError(path, f"cannot write this file: {error.strerror}.") from None
