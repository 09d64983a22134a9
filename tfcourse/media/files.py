"""Saying what a file is, when it is not what was wanted."""

from os import PathLike
from pathlib import Path

from tfcourse.utils.errors import UserError


def existing(path: str | Path) -> Path:
    """The path, if it is a file with something in it."""
    if not isinstance(path, str | PathLike):
        raise TypeError(f"Give a file's name, not a value of type {type(path).__name__}.")
    try:
        path = Path(path).expanduser()
        if not path.is_file():
            raise UserError(f"There is no file {path.absolute()}.")
        with path.open("rb") as file:
            empty = not file.read(1)
    except (OSError, RuntimeError) as error:  # the latter for ~ with an unknown user
        raise UserError(f"Cannot read {path} ({error}).") from None
    if empty:
        raise UserError(f"{path} is empty.")
    return path


def unreadable(path: Path, wanted: str, formats: str) -> UserError:
    """The error for a file that no decoder would take."""
    kind = f"as {path.suffix[1:].upper()}" if path.suffix else "in its format"
    return UserError(
        f"Cannot read {path} {kind}: it is damaged, or is no {wanted} that can be opened here. "
        f"{formats} all work."
    )
