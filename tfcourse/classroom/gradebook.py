"""Put marks into the file that Canvas or Moodle exported, and change nothing else in it."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tfcourse.classroom.grades import Row
from tfcourse.classroom.sheets import Sheet, number, shown
from tfcourse.utils.errors import UserError

CANVAS_NAMES = ("student", "sis user id", "sis login id")


@dataclass
class Filled:
    """The gradebook with marks in it, and those who need a look, under the reason why."""

    data: bytes
    lists: dict[str, list[str]] = field(default_factory=dict)


def _squashed(name: str) -> str:
    """Canvas writes "Núñez, Ana" as "nunezana" in file names."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


class Gradebook:
    """A Canvas gradebook or a Moodle grading worksheet.

    Attributes:
        column: Where the marks go.
        out_of: What the platform thinks that the assignment is worth, if it says.
    """

    def __init__(self, path: Path, title: str, column: str | None) -> None:
        self.sheet = sheet = Sheet(path)
        self.ids: dict[int, str] = {}
        if [heading.casefold() for heading in sheet.headings[:2]] == ["student", "id"]:
            self._read_canvas(title, column)
        elif sheet.body and all(re.fullmatch(r"\D+\d+", sheet.rows[n][0]) for n in sheet.body):
            self._read_moodle(column)
        else:
            raise UserError(
                f"{path} is neither Canvas's gradebook, which begins with Student and ID, nor "
                "Moodle's grading worksheet, whose rows begin with a participant's number."
            )

    def _read_canvas(self, title: str, wanted: str | None) -> None:
        sheet = self.sheet
        self.ids = {n: sheet.rows[n][1].removesuffix(".0") for n in sheet.body if sheet.rows[n][1]}
        self.name_columns = [
            n for n, h in enumerate(sheet.headings) if h.casefold() in CANVAS_NAMES
        ]
        assignments = {n: h for n, h in enumerate(sheet.headings) if re.search(r" \(\d+\)$", h)}
        self.column = self._find(wanted or title, assignments, sure=wanted is not None)
        # The maximum is in the last of the rows above the students, whatever it is called.
        above = [sheet.rows[n][self.column] for n in sheet.body if n < min(self.ids, default=0)]
        self.out_of = above[-1] if above else ""
        if self.out_of and number(self.out_of) is None:
            raise UserError(
                f"In {sheet.path}, the points possible for {sheet.headings[self.column]} "
                f"should be a plain number, not {self.out_of!r}."
            )

    def _read_moodle(self, wanted: str | None) -> None:
        """Its headings follow the interface's language, so its columns are known by content."""
        sheet = self.sheet
        self.ids = {line: re.sub(r"\D", "", sheet.rows[line][0]) for line in sheet.body}
        self.name_columns = [1, 2, 3][: len(sheet.headings) - 1]
        columns = [{sheet.rows[line][n] for line in sheet.body} for n in range(len(sheet.headings))]
        # The maximum is one number in every row, and stands just after the grade.
        maxima = [
            n for n, cells in enumerate(columns) if n > 2 and len(cells) == 1 and number(*cells)
        ]
        if wanted is None and maxima:
            self.column = maxima[-1] - 1
        else:
            self.column = self._find(wanted or "", dict(enumerate(sheet.headings)), sure=True)
        self.out_of = min(columns[self.column + 1]) if self.column + 1 in maxima else ""

    def _find(self, wanted: str, columns: dict[int, str], sure: bool) -> int:
        bare = {n: re.sub(r" \(\d+\)$", "", h) for n, h in columns.items()}
        found = [
            n for n, h in columns.items() if wanted.casefold() in (h.casefold(), bare[n].casefold())
        ]
        # A lone assignment is ours, unless it has marks already and so may be last week's.
        if not found and not sure and len(columns) == 1:
            found = [n for n in columns if not any(self.sheet.rows[line][n] for line in self.ids)]
        if len(found) != 1:
            listed = ", ".join(map(repr, columns.values())) or "none: make the assignment first"
            advice = f"Use --column to say where in {self.sheet.path} the marks go."
            if sure and wanted:
                advice = f"No one column of {self.sheet.path} is {wanted!r}: change --column, "
                advice += "or for Moodle leave it out."
            raise UserError(f"{advice} It has {listed}.")
        return found[0]

    def fill(self, rows: list[Row], points: float) -> Filled:
        """Enter each total, on the platform's scale. Doubtful matches are left out."""
        matches = [(row, self._lines_for(row)) for row in rows]
        claims = Counter(line for _, lines in matches for line in lines)
        lists: dict[str, list[str]] = {"unmatched": [], "ambiguous": []}
        scale = (number(self.out_of) or points) / points if points else 1
        for row, lines in matches:
            total = row.marks["total"]
            if len(lines) != 1 or claims[lines[0]] > 1:
                lists["ambiguous" if lines else "unmatched"].append(row.student)
            elif total is not None:
                mark = shown(round(total * scale, 2))
                self.sheet.set(
                    lines[0], self.column, mark.replace(".", ",") if "," in self.out_of else mark
                )
        lists["missing"] = [self._name(line) for line in self.ids if line not in claims]
        return Filled(self.sheet.to_bytes(), lists)

    def says_late(self, row: Row) -> bool:
        """Moodle says who was late only here, and in words, which are understood in English."""
        lines = self._lines_for(row)
        cells = self.sheet.rows[lines[0]] if len(lines) == 1 else []  # a namesake may be the one
        return any(re.search(r" - .* late\b", cell) for cell in cells)

    def _name(self, line: int) -> str:
        return self.sheet.rows[line][self.name_columns[0]]

    def _lines_for(self, row: Row) -> list[int]:
        if row.id:
            return [line for line, id in self.ids.items() if id == row.id]
        name = _squashed(row.student)
        return [line for line in self.ids if name and name in self._spellings(line)]

    def _spellings(self, line: int) -> set[str]:
        names = [self.sheet.rows[line][column] for column in self.name_columns]
        names += [name.partition("@")[0] for name in names]
        names.append(" ".join(reversed(self._name(line).split(","))))
        return {_squashed(name) for name in [*names, self.ids[line]]}
