"""Moodle: the names in its download, and its grading worksheet."""

import re

from tfcourse.classroom.lms.gradebook import PlatformGradebook
from tfcourse.classroom.marks import Row
from tfcourse.classroom.spreadsheet import Sheet, parse_number
from tfcourse.classroom.submissions import File, Submission

FILE_NAME = re.compile(
    r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_(?:file|onlinetext)_?(?P<file>.*)"
)


def identify(file: File) -> Submission | None:
    """If Moodle named a file or its folder, a submission of that file alone."""
    top, _, rest = file.name.partition("/")
    if not (found := FILE_NAME.fullmatch(top)):
        return None
    named = File(rest or found["file"], file.read, file.order)
    return Submission(found["name"], found["id"], files=[named])


class MoodleGradebook(PlatformGradebook):
    """Its headings follow the interface's language, so its columns are known by content."""

    @staticmethod
    def recognises(sheet: Sheet) -> bool:
        """Whether a sheet is one."""
        first_cells = [sheet.rows[line][0] for line in sheet.body]
        return bool(first_cells) and all(re.fullmatch(r"\D+\d+", cell) for cell in first_cells)

    def __init__(self, sheet: Sheet, column: str | None) -> None:
        self.sheet = sheet
        self.ids = {line: re.sub(r"\D", "", sheet.rows[line][0]) for line in sheet.body}
        self.name_columns = [1, 2, 3][: len(sheet.headings) - 1]
        columns = [{sheet.rows[line][n] for line in sheet.body} for n in range(len(sheet.headings))]
        # The maximum is one number in every row, and stands just after the grade.
        maxima = [
            n
            for n, cells in enumerate(columns)
            if n > 2 and len(cells) == 1 and parse_number(*cells)
        ]
        if column is None and maxima:
            self.column = maxima[-1] - 1
        else:
            headings = dict(enumerate(sheet.headings))
            self.column = self._find_column(column or "", headings, exact=True)
        self.out_of = min(columns[self.column + 1]) if self.column + 1 in maxima else ""

    def says_late(self, row: Row) -> bool:
        """Moodle says who was late only here, and in words, which are read only in English."""
        lines = self._lines_for(row)
        cells = self.sheet.rows[lines[0]] if len(lines) == 1 else []  # a namesake may be the one
        return any(re.search(r" - .* late\b", cell) for cell in cells)
