"""Open what an instructor exported, whichever platform it came from."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tfcourse.classroom.contents import CODE
from tfcourse.classroom.lms import canvas, moodle, unsupported
from tfcourse.classroom.lms.gradebook import PlatformGradebook
from tfcourse.classroom.marks import Row
from tfcourse.classroom.spreadsheet import Sheet
from tfcourse.classroom.submissions import (
    File,
    Submission,
    files_in_folder,
    files_in_zip,
    open_zip,
    subfolders,
    subfolders_in_zip,
)
from tfcourse.utils.errors import UserError

MAX_SUBMISSIONS = 20_000
MAX_TITLE_ROWS, MAX_WRAPPING_FOLDERS = 10, 3


def open_gradebook(path: Path, title: str, column: str | None) -> PlatformGradebook:
    """An exported gradebook, whose marks go in `column`, or else the one named `title`."""
    sheet = Sheet(path)
    lines = [line for line, row in enumerate(sheet.rows) if any(row)]
    width = max(map(len, sheet.rows))
    sheet.rows = [row + [""] * (width - len(row)) for row in sheet.rows]
    for above, line in enumerate(lines[: MAX_TITLE_ROWS + 1], start=1):
        sheet.headings, sheet.body = sheet.rows[line], lines[above:]
        unsupported.refuse_gradebook(sheet.headings, path)
        if canvas.CanvasGradebook.recognises(sheet.headings):
            return canvas.CanvasGradebook(sheet, title, column)
        if moodle.MoodleGradebook.recognises(sheet.headings, [sheet.rows[n] for n in sheet.body]):
            return moodle.MoodleGradebook(sheet, column)
    raise UserError(
        f"{path} is neither Canvas's gradebook, with the headings Student and ID, nor the "
        "grading worksheet of a Moodle assignment, with Identifier, Grade and Maximum grade."
    )


@contextmanager
def open_submissions(place: Path, from_canvas: bool | None = None) -> Iterator[list[Submission]]:
    """The submissions in a folder or zip, by name. Their files can be read within the block.

    `from_canvas` says whether names in Canvas's shape are Canvas's, if that is known.
    """
    if place.is_dir():
        yield _by_student(files_in_folder(place), subfolders(place), place, from_canvas)
    elif not place.is_file():
        raise UserError(f"There is no folder or zip {place}.")
    else:
        with open_zip(place, str(place)) as archive:
            files, folders = files_in_zip(archive, str(place)), subfolders_in_zip(archive)
            if len(folders) == 1 and (inner := _unwrapped(files)) != files:
                files, folders = inner, subfolders_in_zip(archive, folders[0])
            yield _by_student(files, folders, place, from_canvas)


def _by_folder(files: list[File]) -> dict[str, list[File]]:
    """The files in each top folder, by their paths from it. Those in none are under no name."""
    folders = defaultdict(list)
    for file in files:
        top, _, rest = file.name.partition("/")
        folders[top if rest else ""].append(replace(file, name=rest or top))
    return folders


def _unwrapped(files: list[File]) -> list[File]:
    """Zipping a folder puts everything inside one more, which is not a student."""
    folders = _by_folder(files)
    if len(folders) != 1 or moodle.identify(files[0]):
        return files
    return next(iter(folders.values()))


def _with_downloads_lifted(
    files: list[File], from_canvas: bool | None, depth: int = 0
) -> list[File]:
    """A folder that holds a platform's download, such as one section's, is not a student either."""
    folders = _by_folder(files)
    lifted = folders.pop("", [])
    for folder, inside in folders.items():
        may_wrap = depth < MAX_WRAPPING_FOLDERS and not moodle.FILE_NAME.fullmatch(folder)
        inner = _with_downloads_lifted(inside, from_canvas, depth + 1) if may_wrap else []
        if _is_download(inner, from_canvas):
            lifted += inner
        else:
            lifted += [replace(file, name=f"{folder}/{file.name}") for file in inside]
    return lifted


def _is_download(files: list[File], from_canvas: bool | None) -> bool:
    parts = _identify(files, from_canvas)
    strays = [file for file, part in zip(files, parts, strict=True) if not part.platform]
    students = {(part.student, part.id) for part in parts if part.platform}
    return len(students) > 1 and not any(CODE.fullmatch(file.name) for file in strays)


def _identify(files: list[File], from_canvas: bool | None) -> list[Submission]:
    """For each file, a submission of that file alone."""
    parts = []
    for file, in_canvas in zip(files, canvas.identify(files, from_canvas), strict=True):
        # A platform puts its name first. A later one is only what the student called the file.
        found = sorted(filter(None, [moodle.identify(file), in_canvas]), key=lambda s: s.student)
        parts.append(found[0] if found else _named_by_path(file))
    return parts


def _by_student(
    files: list[File], folders: list[str], source: Path, from_canvas: bool | None
) -> list[Submission]:
    empty = sorted(set(folders) - set(_by_folder(files)))  # each still gets its row
    files = _with_downloads_lifted(files, from_canvas)
    parts = _identify(files, from_canvas)
    parts += [moodle.identify(File(name, bytes)) or Submission(name) for name in empty]
    unwrapped = _identify(_unwrapped(files), from_canvas)
    names = [part.student for part in [*parts, *unwrapped] if not part.platform]
    unsupported.refuse_download(set(names), source)
    students: dict[str, Submission] = {}
    for part in parts:
        whole = students.setdefault(Row(part.student, part.id).key, replace(part, files=[]))
        if _identity(whole) != _identity(part):
            first, second = (f"{each.student} {each.id}".strip() for each in (whole, part))
            raise UserError(
                f"In {source}, {first!r} and {second!r} would share one row of marks: rename one, "
                "or grade them apart."
            )
        whole.files += part.files
        whole.late |= part.late
    if not students:
        raise UserError(f"There are no submissions in {source}.")
    if len(students) > MAX_SUBMISSIONS:
        raise UserError(f"{source} is over the limit of {MAX_SUBMISSIONS:,} submissions.")
    return sorted(students.values(), key=lambda each: (each.student.casefold(), each.id))


def _identity(part: Submission) -> tuple[str, str]:
    """People are loose about capitals, but Canvas's anonymous ids differ by them."""
    return part.id, part.student if part.platform and not part.id else part.student.casefold()


def _named_by_path(file: File) -> Submission:
    top, _, rest = file.name.partition("/")
    student = top if rest else PurePosixPath(top).stem
    return Submission(student.strip() or student, files=[replace(file, name=rest or top)])
