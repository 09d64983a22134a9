"""Put marks into the file that a platform exported, and change nothing else in it."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

from tfcourse.classroom.marks import Row
from tfcourse.classroom.spreadsheet import Sheet, format_mark, parse_number
from tfcourse.utils.errors import UserError


@dataclass
class FilledGradebook:
    """The gradebook with marks in it, and those who need a look, under the reason why."""

    data: bytes
    lists: dict[str, list[str]] = field(default_factory=dict)


def _normalised(name: str) -> str:
    """Canvas writes "Núñez, Ana" as "nunezana" in file names."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


class PlatformGradebook:
    """A platform's export. Each platform's subclass finds the attributes in the sheet.

    Attributes:
        ids: Each student's number on the platform, by row.
        name_columns: Where a student may be named, with their full name first.
        column: Where the marks go.
        out_of: What the platform thinks that the assignment is worth, if it says.
    """

    sheet: Sheet
    ids: dict[int, str]
    name_columns: list[int]
    column: int
    out_of: str

    def _find_column(self, wanted: str, columns: dict[int, str], exact: bool) -> int:
        bare = {n: re.sub(r" \(\d+\)$", "", h) for n, h in columns.items()}
        found = [
            n for n, h in columns.items() if wanted.casefold() in (h.casefold(), bare[n].casefold())
        ]
        # A lone assignment is ours, unless it has marks already and so may be last week's.
        if not found and not exact and len(columns) == 1:
            found = [n for n in columns if not any(self.sheet.rows[line][n] for line in self.ids)]
        if len(found) != 1:
            listed = ", ".join(map(repr, columns.values())) or "none: make the assignment first"
            advice = f"Use --column to say where in {self.sheet.path} the marks go."
            if exact and wanted:
                advice = f"No one column of {self.sheet.path} is {wanted!r}: change --column, "
                advice += "or for Moodle leave it out."
            raise UserError(f"{advice} It has {listed}.")
        return found[0]

    def fill(self, rows: list[Row], points: float) -> FilledGradebook:
        """Enter each total, on the platform's scale. Doubtful matches are left out."""
        matches = [(row, self._lines_for(row)) for row in rows]
        claims = Counter(line for _, lines in matches for line in lines)
        lists: dict[str, list[str]] = {"unmatched": [], "ambiguous": []}
        scale = (parse_number(self.out_of) or points) / points if points else 1
        for row, lines in matches:
            total = row.marks["total"]
            if len(lines) != 1 or claims[lines[0]] > 1:
                lists["ambiguous" if lines else "unmatched"].append(row.student)
            elif total is not None:
                mark = format_mark(round(total * scale, 2))
                self.sheet.set(
                    lines[0], self.column, mark.replace(".", ",") if "," in self.out_of else mark
                )
        lists["missing"] = [self._name(line) for line in self.ids if line not in claims]
        return FilledGradebook(self.sheet.to_bytes(), lists)

    def says_late(self, row: Row) -> bool:
        """Whether the export says that a student was late. Not every platform's does."""
        return False

    def _name(self, line: int) -> str:
        return self.sheet.rows[line][self.name_columns[0]]

    def _lines_for(self, row: Row) -> list[int]:
        if row.id:
            return [line for line, id in self.ids.items() if id == row.id]
        name = _normalised(row.student)
        return [line for line in self.ids if name and name in self._spellings(line)]

    def _spellings(self, line: int) -> set[str]:
        names = [self.sheet.rows[line][column] for column in self.name_columns]
        names += [name.partition("@")[0] for name in names]
        names.append(" ".join(reversed(self._name(line).split(","))))
        return {_normalised(name) for name in [*names, self.ids[line]]}
