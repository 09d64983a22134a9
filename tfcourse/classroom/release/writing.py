"""Put a release on the disk, so that one which is cut short cannot be taken for a whole one.

The files are written into a folder named UNFINISHED-RELEASE, and moved up once all are there.
Moving takes several steps, so their digests are saved first: by those, a later run can tell what
a killed one left from what somebody has added or edited since.
"""

import hashlib
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from tfcourse.classroom.assignment import FILE, UNFINISHED
from tfcourse.utils.atomic import replace_file
from tfcourse.utils.errors import UserError

DIGESTS = "digests.txt"


def autograder_path(folder: Path) -> Path:
    """Beside the folder and never in it, since the folder is published."""
    return folder.resolve().parent / f"{folder.resolve().name}-autograder.zip"


def make_room(folder: Path, for_autograder: bool) -> None:
    """Clear away an interrupted release, and refuse to replace anything else."""
    if folder.is_file():
        raise UserError(f"{folder} is not an empty folder, and a release replaces nothing.")
    try:
        _discard_unfinished(folder)
        others = sorted(each.name for each in folder.glob("*") if each.name != ".git")
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}.") from None
    if others:
        raise UserError(
            f"{folder} is not an empty folder (it has {others[0]}), and a release replaces nothing."
        )
    if for_autograder and autograder_path(folder).exists():
        raise UserError(
            f"{autograder_path(folder)} is there already, and a release replaces nothing."
        )


def write_release(
    folder: Path, files: Mapping[str, bytes], scripts: Collection[str], autograder: bytes | None
) -> None:
    """Write all of the files and the autograder, or none. `scripts` are made executable."""
    unfinished, is_new = folder / UNFINISHED, not folder.exists()
    staged = unfinished / "files"
    try:
        for name, data in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(data)
        for name in scripts:
            (staged / name).chmod(0o755)
        written = [*files.values(), *([autograder] if autograder else [])]
        (unfinished / DIGESTS).write_bytes("\n".join(map(_digest, written)).encode())
        if autograder:
            replace_file(autograder_path(folder), autograder)
        for each in sorted(staged.iterdir(), key=lambda each: each.name == FILE):
            each.rename(folder / each.name)
        shutil.rmtree(unfinished)
    except BaseException as error:
        with suppress(OSError):
            _discard_unfinished(folder)
            if is_new:
                folder.rmdir()
        if isinstance(error, OSError):
            raise UserError(
                f"Cannot write in {folder}, so nothing was released: {error.strerror}."
            ) from None
        raise


def _discard_unfinished(folder: Path) -> None:
    unfinished = folder / UNFINISHED
    if not unfinished.is_dir():
        return
    if (unfinished / DIGESTS).exists():
        ours = set((unfinished / DIGESTS).read_bytes().decode(errors="replace").split())
        moved = [each for each in folder.iterdir() if each.name not in (".git", UNFINISHED)]
        paths = [path for each in moved for path in (each, *each.rglob("*"))]
        for path in [*sorted(paths, reverse=True), autograder_path(folder)]:  # deepest first
            if path.is_file() and _digest(path.read_bytes()) in ours:
                path.unlink()
            elif path.is_dir() and not any(path.iterdir()):
                path.rmdir()
    shutil.rmtree(unfinished)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
