"""Writing files so that a crash cannot leave half of one."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tfcourse.utils.errors import UserError


def replace_file(path: Path, data: bytes) -> None:
    """Write a file all at once, or not at all. One that was there keeps its permissions."""
    replace_files({path: data})


def replace_files(files: Mapping[Path, bytes]) -> None:
    """Write them all, and then swap them in, in order. So a full disk leaves each as it was."""
    partials = {path: path.with_name(f".{path.name}.partial") for path in files}
    try:
        for path, partial in partials.items():
            try:
                _write_like(path, partial, files[path])
            except OSError as error:
                raise UserError(f"Cannot write in {path.parent}: {error.strerror}.") from None
        for path, partial in partials.items():
            try:
                partial.replace(path)
            except PermissionError:
                raise UserError(in_use(path)) from None
            except OSError as error:
                raise UserError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()


def in_use(path: Path) -> str:
    """What to say when a file may not be replaced, as on Windows while a program has it open."""
    return (
        f"Cannot replace {path}: close it in Excel or whichever program has it open, "
        "or check that it is not read-only."
    )


def _write_like(model: Path, path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # one left by a crash has another time's permissions
    with path.open("xb") as file:
        if model.is_file():
            _copy_access(model, path)  # first, so that private data is never readable
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _copy_access(model: Path, path: Path) -> None:
    if hasattr(os, "chown"):
        status = model.stat()
        # Apart, since a member of the group may set that, and only root the owner.
        for owners in [(-1, status.st_gid), (status.st_uid, -1)]:
            with suppress(OSError):
                os.chown(path, *owners)
    with suppress(OSError):  # memory sticks and network drives may have no permissions
        shutil.copystat(model, path)  # unlike copymode, this takes Linux's access lists
        os.utime(path)
