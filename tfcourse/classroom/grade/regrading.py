"""What becomes of an instructor's corrections when the work, its marks or the points change."""

from collections.abc import Mapping
from dataclasses import replace

from tfcourse.classroom.grade.edits import Edited
from tfcourse.classroom.grade.record import Version
from tfcourse.classroom.marks import Marks, Row, add_up, same, signed, spell
from tfcourse.classroom.spreadsheet import format_mark

KEPT = "Not among the latest submissions: kept as it was."


def rescale(edited: Edited, old: Mapping[str, float], new: Mapping[str, float]) -> None:
    """Put a row on today's points. A mark keeps its share, unless it has only just been typed."""

    def scaled(marks: Marks) -> Marks:
        return {
            name: round(mark * new[name] / old[name], 10)
            if mark and name in new and old.get(name, 0) not in (0, new[name])
            else mark
            for name, mark in marks.items()
        }

    row = edited.row
    row.extra |= {
        name: format_mark(row.corrections[name]) for name in row.corrected if name not in new
    }
    typed = {name: mark for name, mark in row.corrections.items() if name in edited.typed}
    row.corrections = scaled(row.corrections) | typed
    row.automatic = scaled({name: row.automatic.get(name) for name in new})


def first_version(row: Row, points: Mapping[str, float]) -> Version:
    """A row that has no past."""
    return Version(row, dict(points), row.marks)


def next_version(
    last: Version, old: Row, graded: Row | None, points: Mapping[str, float], extra_credit: float
) -> Version:
    """Join `old`, which is the last version as edited and rescaled, with what was just graded."""
    row = replace(graded) if graded else replace(old, note=KEPT, doubled=False)
    row.corrections, row.extra = dict(old.corrections), old.extra
    row.adjustment, row.review = old.adjustment, old.review
    regraded = any(not same(row.automatic[name], old.automatic[name]) for name in points)
    resubmitted = old.submission not in ("", row.submission)
    row.lateness_waived = old.lateness_waived and not resubmitted
    row.late &= not row.lateness_waived

    reasons = []
    if resubmitted:
        reasons.append("resubmitted since your correction")
    elif last.points != points:
        reasons.append("the points have changed since your correction")
    elif regraded and (row.adjustment or "total" in row.corrections or _disputed(row, old)):
        reasons.append("the grader's marks have changed since your correction")
    if row.adjustment and row.subtotal is None:
        row.corrections.setdefault("total", old.marks["total"])
        row.adjustment = 0
    elif row.adjustment and not resubmitted and last.points == points:
        # The total may have been typed to make up for a fault that is now mended.
        row.adjustment = round(row.adjustment + (old.subtotal or 0) - (row.subtotal or 0), 4)
    reasons *= row.overridden

    subtotal = row.subtotal or 0
    room = max(0, sum(points.values()) + extra_credit - subtotal)
    if not same(fitted := max(-subtotal, min(room, row.adjustment)), row.adjustment):
        reasons.append(
            f"your adjustment of {signed(row.adjustment)} was cut to {signed(fitted)}, "
            "to keep the total in range"
        )
        row.adjustment = fitted
    if reasons:
        row.review = f"Check: {', and '.join(reasons)}."

    count, sentence = last.regrades, last.last_regrade
    if regraded or last.points != points:
        before, after = (spell(add_up(each.automatic.values())) for each in (last.row, row))
        count += 1
        sentence = f"Regrade {count}: the grader's total went from {before} to {after}."
    changes = [*filter(None, [sentence]), *row.describe_corrections()]
    return Version(row, dict(points), row.marks, changes, count, sentence)


def _disputed(row: Row, old: Row) -> bool:
    return any(not same(row.automatic[name], old.automatic[name]) for name in row.corrected)
