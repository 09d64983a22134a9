"""Writing a file so that a crash cannot leave half of it."""

import os
from pathlib import Path

from tfcourse.utils.errors import UserError


def replace_file(path: Path, data: bytes) -> None:
    """Write a file all at once, or not at all."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write in {path.parent}: {error.strerror}.") from None
