"""Canvas: the names in its download, and its gradebook."""

import re
from collections import Counter

from tfcourse.classroom.lms.gradebook import PlatformGradebook
from tfcourse.classroom.spreadsheet import Sheet, parse_number
from tfcourse.classroom.submissions import File, Submission
from tfcourse.utils.errors import UserError

FILE_NAME = re.compile(
    r"(?P<name>.+?)_(?P<late>late_)?(?P<id>\d+)_(?:(?P<n>\d+)_|(?=text\.|link\.))(?P<file>.+)", re.I
)
NAME_HEADINGS = ("student", "sis user id", "sis login id")


def identify(files: list[File]) -> list[Submission | None]:
    """For each file that Canvas named, a submission of that file alone."""
    matches = [FILE_NAME.fullmatch(file.name) for file in files]
    # Canvas numbers every attachment differently, which tells its names from "hw_1_2_ann.py".
    numbers = Counter(found["n"] for found in matches if found)

    def submission(file: File, found: re.Match[str] | None) -> Submission | None:
        if not found or "/" in file.name or (found["n"] and numbers[found["n"]] > 1):
            return None
        named = File(found["file"], file.read, int(found["n"] or 0))
        return Submission(found["name"], found["id"], bool(found["late"]), [named])

    return list(map(submission, files, matches))


class CanvasGradebook(PlatformGradebook):
    """The export of *Grades*, which has a column for every assignment."""

    @staticmethod
    def recognises(sheet: Sheet) -> bool:
        """Whether a sheet is one."""
        return [heading.casefold() for heading in sheet.headings[:2]] == ["student", "id"]

    def __init__(self, sheet: Sheet, title: str, column: str | None) -> None:
        self.sheet = sheet
        self.ids = {n: sheet.rows[n][1].removesuffix(".0") for n in sheet.body if sheet.rows[n][1]}
        self.name_columns = [
            n for n, h in enumerate(sheet.headings) if h.casefold() in NAME_HEADINGS
        ]
        assignments = {n: h for n, h in enumerate(sheet.headings) if re.search(r" \(\d+\)$", h)}
        self.column = self._find_column(column or title, assignments, exact=column is not None)
        # The maximum is in the last of the rows above the students, whatever it is called.
        above = [sheet.rows[n][self.column] for n in sheet.body if n < min(self.ids, default=0)]
        self.out_of = above[-1] if above else ""
        if self.out_of and parse_number(self.out_of) is None:
            raise UserError(
                f"In {sheet.path}, the points possible for {sheet.headings[self.column]} "
                f"should be a plain number, not {self.out_of!r}."
            )
