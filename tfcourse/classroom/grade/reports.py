"""A feedback page for each student, and the report on the class. Their text is always escaped."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt

from tfcourse import figures
from tfcourse.authoring.chapters import Section
from tfcourse.classroom.assignment import Assignment
from tfcourse.classroom.grade.verdicts import Verdicts
from tfcourse.classroom.grading_keys import GradingKeys
from tfcourse.classroom.lms.gradebook import LISTS
from tfcourse.classroom.marks import Row
from tfcourse.classroom.spreadsheet import format_mark
from tfcourse.utils.grammar import counted

MAX_MISCONCEPTIONS, BINS = 15, 10
MEANINGS = {
    "unreadable": "Nothing could be graded, so their marks are blank",
    **LISTS,
    "late": "Handed in late, with no penalty applied",
    "doubled": "Answered an exercise in two files, of which the later counts",
}

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "counted": counted,
    "mark": format_mark,
    "markdown": MarkdownIt("commonmark", {"html": False}).renderInline,
}


@dataclass
class Tally:
    """How many students passed each exercise, and how many met each mistake."""

    statuses: Counter[tuple[str, str]] = field(default_factory=Counter)
    met: Counter[tuple[str, str]] = field(default_factory=Counter)
    handed_in: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, marked: Verdicts) -> None:
        """Count one student, at most once for each mistake."""
        final = {
            (name, id)
            for name, each in marked.results.items()
            for id in [each["mistake"], *each.get("mistakes", [])]
            if id
        }
        self.statuses.update((name, each["status"]) for name, each in marked.results.items())
        self.handed_in.update(final)
        self.met.update(final | {(name, id) for name, ids in marked.met.items() for id in ids})


def feedback(
    row: Row,
    marked: Verdicts,
    assignment: Assignment,
    paper: GradingKeys,
    places: Mapping[str, Section],
) -> bytes:
    """One student's marks, and the checker's words on each answer."""
    return _render(
        "feedback.html",
        row=row,
        marks=row.marks,
        verdicts=marked,
        assignment=assignment,
        keys=paper.practice,
        sections=places,
    )


def report(
    rows: list[Row],
    pages: Mapping[str, str],
    tally: Tally,
    lists: Mapping[str, list[str]],
    assignment: Assignment,
    paper: GradingKeys,
    places: Mapping[str, Section],
    book: str,
) -> bytes:
    """What to teach next, how the class did, and who needs a look."""
    totals = [total for row in rows if (total := row.marks["total"]) is not None]
    out_of = sum(assignment.points.values())
    ranked = sorted(tally.met, key=lambda mistake: (-tally.met[mistake], mistake))
    counts = [
        [name, *(tally.statuses[name, status] for status in ("passed", "wrong"))]
        for name in assignment.points
    ]
    return _render(
        "report.html",
        rows=rows,
        graded=len(totals),
        links=pages,
        tally=tally,
        misconceptions=ranked[:MAX_MISCONCEPTIONS],
        histogram=_histogram(totals, out_of) if totals and out_of else "",
        table=figures.table(["Exercise", "Passed", "Wrong"], counts).html,
        lists=lists,
        meanings=MEANINGS,
        assignment=assignment,
        keys=paper.practice,
        sections=places,
        book=book,
    )


def _render(template: str, **values: Any) -> bytes:
    # A notebook's JSON can hold half of a surrogate pair, which UTF-8 cannot.
    return _templates.get_template(template).render(values).encode(errors="replace")


def _histogram(totals: list[float], out_of: float) -> str:
    bins = Counter(max(0, min(BINS, int(BINS * total / out_of + 1e-9))) for total in totals)
    labels = [f"{10 * index} to {10 * index + 9}%" for index in range(BINS)] + ["100%"]
    bars = {labels[index]: bins[index] for index in reversed(range(BINS + 1))}
    caption = f"The mean is {sum(totals) / len(totals):.1f} of {format_mark(out_of)} points."
    return figures.bar_chart(bars, x="students", style=".0f", caption=caption)._repr_html_()
