"""grades.csv, which the instructor may edit, and the record that tells their edits from ours."""

import json
import secrets
from pathlib import Path
from typing import Any

from tfcourse.classroom.assignment import Assignment
from tfcourse.classroom.marks import Row
from tfcourse.classroom.spreadsheet import Sheet, escape_formula, format_mark, parse_number, to_csv
from tfcourse.utils.atomic import replace_file
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json

FORMAT = 1
GRADES, RECORD = "grades.csv", "grading.json"
FIRST_COLUMNS, LAST_COLUMNS = ["student"], ["total", "id", "late", "note"]
INSTRUCTOR_NOTE = "your note"


class GradeStore:
    """The grades in an output folder.

    Attributes:
        seed: Decides the fresh inputs. It is drawn once, and used again by each regrade.
    """

    def __init__(self, out: Path, seed: int | None, assignment: Assignment) -> None:
        self.out = out
        record = read_json(out / RECORD) if (out / RECORD).exists() else None
        if record is None and (out / GRADES).exists():
            raise UserError(f"{out} has a {GRADES} but no {RECORD}: choose another folder.")
        if record is not None and record.get("format") != FORMAT:
            raise UserError(f"{out / RECORD} has format {record.get('format')}, not {FORMAT}.")
        self.record: dict[str, Any] = record or {"format": FORMAT, "written": []}
        self.seed = self.record.get("seed", secrets.randbits(32)) if seed is None else seed
        if type(self.seed) is not int or self.seed < 0:
            raise UserError(f"The seed in {out / RECORD} should be a whole number, 0 or more.")
        self._existing()  # a fault in the file should stop the run before it starts
        self._require_same_assignment(assignment)
        self._save_record(seed=self.seed, title=assignment.title)

    @property
    def _columns(self) -> set[str]:
        """The columns of marks that we have written."""
        return {name for rows in self.record["written"] for row in rows.values() for name in row}

    def _require_same_assignment(self, assignment: Assignment) -> None:
        """One assignment may be renamed, gain exercises or lose some. Two of those make another."""
        old, new = self._columns - {"total"}, set(assignment.points)
        title = self.record.get("title", assignment.title)
        if old and bool(old - new) + bool(new - old) + (title != assignment.title) > 1:
            raise UserError(
                f"{self.out} holds the marks of another assignment, {title!r}, which these would "
                "replace: check --assignment, or choose another folder."
            )

    def _save_record(self, **changes: Any) -> None:
        self.record |= changes
        replace_file(self.out / RECORD, json.dumps(self.record, indent=1).encode())

    def _existing(self) -> dict[str, Row]:
        """The rows in the file now, each with whatever the instructor changed as corrections."""
        if not (self.out / GRADES).exists():
            return {}
        sheet, rows = Sheet(self.out / GRADES), dict[str, Row]()
        ours = self._columns
        headings = _restore_headings(sheet.headings, {*ours, *FIRST_COLUMNS, *LAST_COLUMNS})
        if "student" not in headings:
            raise UserError(
                f"{sheet.path} has lost its student column: put it back, or delete the file."
            )
        for line in sheet.body:
            cells = dict(zip(headings, sheet.rows[line], strict=False))
            row = Row(cells["student"], cells.get("id", ""), cells.get("late") == "late")
            row.note = cells.get("note", "")
            row.extra = {
                h: c
                for h, c in cells.items()
                if h and h not in {*ours, *FIRST_COLUMNS, *LAST_COLUMNS}
            }
            if remark := self._instructor_note(row.note):
                row.extra[INSTRUCTOR_NOTE] = (
                    f"{row.extra.get(INSTRUCTOR_NOTE, '')} {remark}".strip()
                )
            for name in filter(cells.__contains__, sorted(ours)):
                mark = parse_number(cells[name])
                if mark is None and cells[name]:
                    raise UserError(
                        f"In {sheet.path}, {row.student}'s {name} is {cells[name]!r}: make it a "
                        "number, or leave it blank."
                    )
                self._read_mark(row, name, mark)
            if rows.setdefault(row.key, row) is not row:
                raise UserError(f"{sheet.path} has two rows for {row.student}: remove one.")
        return rows

    def _instructor_note(self, note: str) -> str:
        """What the instructor typed into a note, which is ours to rewrite."""
        note = note.lstrip("'")
        ours = [each for each in self.record.get("notes", [note]) if each in note]
        return escape_formula(note.replace(max(ours, key=len, default=""), "", 1).strip())

    def _read_mark(self, row: Row, name: str, mark: float | None) -> None:
        written = [
            version[row.key].get(name) for version in self.record["written"] if row.key in version
        ]
        if name != "total":
            row.automatic[name] = written[-1] if written else None
        if format_mark(mark) not in [*map(format_mark, written), *[""] * (not written)]:
            row.corrections[name] = mark

    def write(self, rows: list[Row], exercises: list[str]) -> list[Row]:
        """Merge new marks with the instructor's edits, save them, and return every row."""
        existing = self._existing()  # again, in case it was edited during the run
        before = [row.note.lstrip("'") for row in existing.values()]
        for row in rows:
            if old := existing.pop(row.key, None):
                row.corrections, row.extra = old.corrections, old.extra
        for row in existing.values():
            row.note = "Not among the latest submissions: kept as it was."
        rows = [*rows, *existing.values()]
        for row in rows:
            dropped = set(row.corrections) - {*exercises, "total"}
            row.extra |= {name: format_mark(row.corrections.pop(name)) for name in sorted(dropped)}
            row.automatic = {name: row.automatic.get(name) for name in exercises}
        extra = list(dict.fromkeys(heading for row in rows for heading in row.extra))
        table, notes = [[*FIRST_COLUMNS, *exercises, *LAST_COLUMNS, *extra]], set[str]()
        for row in rows:
            marks = [format_mark(row.marks.get(name)) for name in [*exercises, "total"]]
            note = row.note + f" Corrected: {', '.join(row.corrections)}." * bool(row.corrections)
            notes.add(note.strip().lstrip("'"))
            others = [row.id, "late" * row.late, escape_formula(note.strip())]
            table.append(
                [
                    escape_formula(row.student),
                    *marks,
                    *others,
                    *(row.extra.get(h, "") for h in extra),
                ]
            )

        # Until the swap is done, a cell from either version is ours, and no correction.
        ours = {row.key: {**row.automatic, "total": _uncorrected_total(row)} for row in rows}
        old_notes = self.record.get("notes", before)
        self._save_record(written=[*self.record["written"], ours], notes=[*old_notes, *notes])
        replace_file(self.out / GRADES, to_csv(table))
        self._save_record(written=[ours], notes=sorted(notes))
        return rows


def _restore_headings(headings: list[str], ours: set[str]) -> list[str]:
    """The headings, with any of ours that was tidied into the likes of "Causal Mask" put back."""
    lost = {name.casefold(): name for name in ours - set(headings)}
    return [lost.pop(each.casefold().replace(" ", "_"), each) for each in headings]


def _uncorrected_total(row: Row) -> float | None:
    by_exercise = {name: mark for name, mark in row.corrections.items() if name != "total"}
    return Row("", automatic=row.automatic, corrections=by_exercise).marks["total"]
