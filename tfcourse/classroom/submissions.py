"""Find each student's files in a folder or a zip. Nothing is unpacked, and nothing is changed."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from tfcourse.utils.errors import UserError

MOST_FILES, MAX_BYTES, MOST_IN_A_FILE = 20_000, 2_000_000_000, 20_000_000
CANVAS = re.compile(
    r"(?P<name>.+?)_(?P<late>late_)?(?P<id>\d+)_(?:(?P<n>\d+)_|(?=text\.|link\.))(?P<file>.+)", re.I
)
MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_(?:file|onlinetext)_?(?P<file>.*)")
# What comes along when someone hands in a whole folder.
CLUTTER = {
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


@contextmanager
def open_submissions(place: Path) -> Iterator[list[Submission]]:
    """The submissions in a folder or zip, by name. Their files can be read within the block."""
    if place.is_dir():
        found = _group(_in_folder(place), [each.name for each in place.iterdir() if each.is_dir()])
        yield _required(found, place)
    elif not place.is_file():
        raise UserError(f"There is no folder or zip {place}.")
    else:
        with _open_zip(place, str(place)) as archive:
            yield _required(_group(_unwrapped(_in_zip(archive, str(place))), []), place)


def _required(found: list[Submission], place: Path) -> list[Submission]:
    if not found:
        raise UserError(f"There are no submissions in {place}.")
    return found


def in_folder_of_one(folder: Path) -> Submission:
    """Everything in a folder, as one student's."""
    return Submission(folder.name, files=_in_folder(folder))


def unpacked(file: File) -> list[File]:
    """The files in a student's own zip, or else the file itself."""
    if not file.name.lower().endswith(".zip"):
        return [file]
    archive = _open_zip(io.BytesIO(file.read()), file.name)
    inside = _in_zip(archive, file.name, 5 * MOST_IN_A_FILE)
    return [File(f"{file.name}/{each.name}", each.read, file.order) for each in inside]


def _wanted(name: str) -> bool:
    return not any(part in CLUTTER or part.startswith(".") for part in PurePosixPath(name).parts)


def _check_size(name: str, size: int) -> None:
    if size > MOST_IN_A_FILE:
        raise UserError(f"{name} is over the limit of {MOST_IN_A_FILE // 10**6} MB for one file.")


def _in_folder(folder: Path) -> list[File]:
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


def _open_zip(source: Path | io.BytesIO, name: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(source)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        raise UserError(f"{name} is not a zip, or is cut short.") from None


def _in_zip(archive: zipfile.ZipFile, label: str, most_bytes: int = MAX_BYTES) -> list[File]:
    entries = archive.infolist()
    if len(entries) > MOST_FILES or sum(entry.file_size for entry in entries) > most_bytes:
        raise UserError(
            f"{label} is over the limit of {MOST_FILES:,} files, "
            f"or {most_bytes // 10**6:,} MB unpacked."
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


def _unwrapped(files: list[File]) -> list[File]:
    """Zipping a folder puts everything inside one more, which is not a student."""
    tops = {file.name.partition("/")[0] for file in files}
    if len(tops) != 1 or MOODLE.fullmatch(min(tops)) or not all("/" in file.name for file in files):
        return files
    return [File(file.name.partition("/")[2], file.read, file.order) for file in files]


def _group(files: list[File], folders: list[str]) -> list[Submission]:
    # Canvas numbers every attachment differently, which tells its names from "hw_1_2_ann.py".
    numbers = Counter(found["n"] for file in files if (found := CANVAS.fullmatch(file.name)))
    students: dict[str, Submission] = {}

    def student(name: str, id: str = "") -> Submission:
        return students.setdefault(id or name.casefold(), Submission(name, id))

    for file in files:
        top, _, rest = file.name.partition("/")
        canvas = None if rest else CANVAS.fullmatch(top)
        if moodle := MOODLE.fullmatch(top):
            named = File(rest or moodle["file"], file.read, file.order)
            student(moodle["name"], moodle["id"]).files.append(named)
        elif canvas and (canvas["n"] is None or numbers[canvas["n"]] == 1):
            owner = student(canvas["name"], canvas["id"])
            owner.files.append(File(canvas["file"], file.read, int(canvas["n"] or 0)))
            owner.late |= bool(canvas["late"])
        else:
            owner = student(top if rest else PurePosixPath(top).stem)
            owner.files.append(File(rest or top, file.read, file.order))
    for name in map(_readable, filter(_wanted, folders)):  # an empty folder still gets its row
        moodle = MOODLE.fullmatch(name)
        student(*((moodle["name"], moodle["id"]) if moodle else (name,)))
    return sorted(students.values(), key=lambda each: (each.student.casefold(), each.id))
