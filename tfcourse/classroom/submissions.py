"""Handed-in files, read from a folder or a zip. Nothing is unpacked, and nothing is changed."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from tfcourse.utils.errors import UserError

MAX_FILES, MAX_BYTES, MAX_FILE_BYTES = 20_000, 2_000_000_000, 20_000_000
# What comes along when someone hands in a whole folder.
IGNORED_NAMES = {
    "__MACOSX",
    "__pycache__",
    "Thumbs.db",
    "desktop.ini",
    "checker",
    "venv",
    "site-packages",
}


@dataclass(frozen=True)
class File:
    """One file that was handed in. Of two, the one with the higher `order` is the later."""

    name: str
    read: Callable[[], bytes]
    order: float = 0


@dataclass
class Submission:
    """All that one student handed in. `id` is their number in Canvas or Moodle."""

    student: str
    id: str = ""
    late: bool = False
    files: list[File] = field(default_factory=list)


def folder_submission(folder: Path) -> Submission:
    """Everything in a folder, as one student's."""
    return Submission(folder.name, files=files_in_folder(folder))


def unpacked(file: File) -> list[File]:
    """The files in a student's own zip, or else the file itself."""
    if not file.name.lower().endswith(".zip"):
        return [file]
    archive = open_zip(io.BytesIO(file.read()), file.name)
    inside = files_in_zip(archive, file.name, 5 * MAX_FILE_BYTES)
    return [File(f"{file.name}/{each.name}", each.read, file.order) for each in inside]


def _wanted(name: str) -> bool:
    return not any(
        part in IGNORED_NAMES or part.startswith(".") for part in PurePosixPath(name).parts
    )


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB for one file.")


def subfolders(folder: Path) -> list[str]:
    """The names of the folders directly inside one."""
    names = [each.name for each in folder.iterdir() if each.is_dir()]
    return [_readable(name) for name in names if _wanted(name)]


def files_in_folder(folder: Path) -> list[File]:
    """Every file at any depth, under its path from the folder."""

    def read(path: Path) -> bytes:
        # A link could point at the solutions, or at a classmate's work.
        if path.is_symlink() or not path.is_file():
            raise UserError(f"{path.name} is a link or a device, and only real files are read.")
        _check_size(path.name, path.stat().st_size)
        try:
            return path.read_bytes()
        except OSError as error:
            raise UserError(f"Cannot read {path.name}: {error.strerror}.") from None

    names = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    return [
        File(_readable(name), partial(read, path), path.lstat().st_mtime)
        for name, path in names.items()
        if _wanted(name) and (path.is_symlink() or not path.is_dir())
    ]


def _readable(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def open_zip(source: Path | io.BytesIO, name: str) -> zipfile.ZipFile:
    """An archive, which a refusal calls `name`."""
    try:
        return zipfile.ZipFile(source)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        raise UserError(f"{name} is not a zip, or is cut short.") from None


def files_in_zip(archive: zipfile.ZipFile, label: str, max_bytes: int = MAX_BYTES) -> list[File]:
    """Every file in an archive. They can be read while it is open."""
    entries = archive.infolist()
    if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > max_bytes:
        raise UserError(
            f"{label} is over the limit of {MAX_FILES:,} files, "
            f"or {max_bytes // 10**6:,} MB unpacked."
        )

    def read(entry: zipfile.ZipInfo, name: str) -> bytes:
        _check_size(name, entry.file_size)
        try:
            with archive.open(entry) as file:
                return file.read(entry.file_size + 1)  # a bound, in case the stated size is a lie
        except (zipfile.BadZipFile, RuntimeError, zlib.error, EOFError, OSError, ValueError):
            raise UserError(f"{name} is damaged, or locked with a password.") from None

    files = []
    for entry in entries:
        name = entry.filename.replace("\\", "/")
        with suppress(UnicodeError):  # macOS writes UTF-8 names without saying so
            name = name if entry.flag_bits & 0x800 else name.encode("cp437").decode()
        if re.match(r"/|[A-Za-z]:/", name) or ".." in name.split("/"):
            raise UserError(f"{label} has an entry that points outside its folder: {name!r}.")
        name = _readable(name.removeprefix("./"))
        if name and not name.endswith("/") and _wanted(name):
            when = float("{:04}{:02}{:02}{:02}{:02}{:02}".format(*entry.date_time))
            files.append(File(name, partial(read, entry, PurePosixPath(name).name), when))
    return files
