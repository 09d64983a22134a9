"""Open what an instructor exported, whichever platform it came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from tfcourse.classroom.lms import canvas, moodle
from tfcourse.classroom.lms.gradebook import PlatformGradebook
from tfcourse.classroom.spreadsheet import Sheet
from tfcourse.classroom.submissions import (
    File,
    Submission,
    files_in_folder,
    files_in_zip,
    open_zip,
    subfolders,
)
from tfcourse.utils.errors import UserError


def open_gradebook(path: Path, title: str, column: str | None) -> PlatformGradebook:
    """An exported gradebook, whose marks go in `column`, or else the one named `title`."""
    sheet = Sheet(path)
    if canvas.CanvasGradebook.recognises(sheet):
        return canvas.CanvasGradebook(sheet, title, column)
    if moodle.MoodleGradebook.recognises(sheet):
        return moodle.MoodleGradebook(sheet, column)
    raise UserError(
        f"{path} is neither Canvas's gradebook, which begins with Student and ID, nor "
        "Moodle's grading worksheet, whose rows begin with a participant's number."
    )


@contextmanager
def open_submissions(place: Path) -> Iterator[list[Submission]]:
    """The submissions in a folder or zip, by name. Their files can be read within the block."""
    if place.is_dir():
        yield _by_student(files_in_folder(place), subfolders(place), place)
    elif not place.is_file():
        raise UserError(f"There is no folder or zip {place}.")
    else:
        with open_zip(place, str(place)) as archive:
            yield _by_student(_unwrapped(files_in_zip(archive, str(place))), [], place)


def _unwrapped(files: list[File]) -> list[File]:
    """Zipping a folder puts everything inside one more, which is not a student."""
    tops = {file.name.partition("/")[0] for file in files}
    if len(tops) != 1 or moodle.identify(files[0]) or not all("/" in file.name for file in files):
        return files
    return [File(file.name.partition("/")[2], file.read, file.order) for file in files]


def _by_student(files: list[File], folders: list[str], source: Path) -> list[Submission]:
    parts = [
        moodle.identify(file) or from_canvas or _named_by_path(file)
        for file, from_canvas in zip(files, canvas.identify(files), strict=True)
    ]
    for name in folders:  # an empty folder still gets its row
        found = moodle.FILE_NAME.fullmatch(name)
        parts.append(Submission(found["name"], found["id"]) if found else Submission(name))
    students: dict[str, Submission] = {}
    for part in parts:
        key = part.id or part.student.casefold()
        whole = students.setdefault(key, Submission(part.student, part.id))
        whole.files += part.files
        whole.late |= part.late
    if not students:
        raise UserError(f"There are no submissions in {source}.")
    return sorted(students.values(), key=lambda each: (each.student.casefold(), each.id))


def _named_by_path(file: File) -> Submission:
    top, _, rest = file.name.partition("/")
    student = top if rest else PurePosixPath(top).stem
    return Submission(student, files=[File(rest or top, file.read, file.order)])
