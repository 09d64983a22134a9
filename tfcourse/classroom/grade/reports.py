"""A feedback page for each student, and the report on the class. Their text is always escaped."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape

from markdown_it import MarkdownIt

from tfcourse import figures
from tfcourse.authoring.chapters import Section
from tfcourse.classroom.assignment import Assignment
from tfcourse.classroom.grade.verdicts import Verdicts
from tfcourse.classroom.grading_keys import GradingKeys
from tfcourse.classroom.marks import Row
from tfcourse.classroom.spreadsheet import format_mark
from tfcourse.utils.grammar import counted

MAX_MISCONCEPTIONS, BANDS = 15, 10
STYLE = """
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 46em; margin: 2em auto; padding: 0 1em;
  overflow-wrap: anywhere }
h2 { margin-top: 1.8em; font-size: 1.2em } li { margin: .6em 0 }
table { border-collapse: collapse; overflow-wrap: normal }
td, th { padding: .2em .7em; border-bottom: 1px solid #8884 }
"""
MEANINGS = {
    "unreadable": "Nothing could be graded, so their marks are blank",
    "unmatched": "Handed in, but not found in the gradebook",
    "ambiguous": "Left out of the gradebook, because names clash",
    "missing": "In the gradebook, but handed nothing in",
    "late": "Handed in late, with no penalty applied",
    "doubled": "Answered an exercise in two files, of which the later counts",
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
            (name, each["mistake"]) for name, each in marked.results.items() if each["mistake"]
        }
        self.statuses.update((name, each["status"]) for name, each in marked.results.items())
        self.handed_in.update(final)
        self.met.update(final | {(name, id) for name, ids in marked.met.items() for id in ids})


def _page(title: str, body: str) -> bytes:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; style-src '
        "'unsafe-inline'\">"
        f"<title>{escape(title)}</title><style>{STYLE}</style></head>"
        f"<body><main><h1>{escape(title)}</h1>{body}</main></body></html>"
    ).encode()


def _link(place: Section, book: str) -> str:
    if not place.section:
        return ""
    return f'<a href="{escape(place.address(book))}">{escape(place.label)}</a>'


def feedback(
    row: Row,
    marked: Verdicts,
    assignment: Assignment,
    paper: GradingKeys,
    places: Mapping[str, Section],
) -> bytes:
    """One student's marks, and the checker's words on each answer."""
    marks, out_of = row.marks, format_mark(sum(assignment.points.values()))
    score = (
        "Not graded"
        if marks["total"] is None
        else f"{format_mark(marks['total'])} of {out_of} points"
    )
    body = f"<p><strong>{score}.</strong></p>" + "".join(
        f"<p>{escape(n)}</p>" for n in marked.notes
    )
    for name, points in assignment.points.items() if marks["total"] is not None else ():
        result = marked.result(name)
        mark = f"{format_mark(marks[name]) or 0} of {format_mark(points)}"
        mark += ", set by your instructor" * (name in row.corrections)
        body += f"<h2>{escape(paper.practice[name].title)}: {mark}</h2>{result._repr_html_()}"
        if not result.passed and (place := places[name]).section:
            again = _link(place, assignment.book) if assignment.book else escape(place.label)
            body += f"<p>To read again: {again}.</p>"
    return _page(f"{assignment.title}: {row.student}", body)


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
    body = f"<p>{len(totals)} of {len(rows)} submissions have a mark.</p>"
    body += f"<h2>The most common misconceptions</h2>{_misconceptions(tally, paper, places, book)}"
    if totals and (out_of := sum(assignment.points.values())):
        body += f"<h2>Scores</h2>{_scores(totals, out_of)}"
    counts = [
        [name, *(tally.statuses[name, status] for status in ("passed", "wrong"))]
        for name in assignment.points
    ]
    table = figures.table(["Exercise", "Passed", "Wrong"], counts)
    body += f"<h2>Exercises</h2>{table.html}"
    for kind, names in lists.items():
        body += f"<h2>{kind.title()}</h2><p>{MEANINGS[kind]}: {escape('; '.join(names))}.</p>"
    body += "<h2>Students</h2><ul>"
    for row in filter(lambda each: each.key in pages, rows):
        link = f'<a href="{escape(pages[row.key])}">{escape(row.student)}</a>'
        body += (
            f"<li>{link}: {format_mark(row.marks['total']) or 'no mark'}. {escape(row.note)}</li>"
        )
    return _page(f"{assignment.title}: the class", f"{body}</ul>")


def _misconceptions(
    tally: Tally, paper: GradingKeys, places: Mapping[str, Section], book: str
) -> str:
    ranked = sorted(tally.met.items(), key=lambda item: (-item[1], item[0]))[:MAX_MISCONCEPTIONS]
    if not ranked:
        return "<p>No answer, and no saved check result, matched a known mistake.</p>"
    items = ""
    for (name, id), count in ranked:
        why = next(each.explanation for each in paper.practice[name].mistakes if each.id == id)
        items += (
            f"<li><strong>{escape(name)}, {escape(id)}: {counted(count, 'student')}</strong>, "
            f"of whom {tally.handed_in[name, id]} handed it in.<br>"
            f"{MarkdownIt('commonmark', {'html': False}).renderInline(why)} "
            f"{_link(places[name], book)}</li>"
        )
    return (
        "<p>These include mistakes that students met on the way, and then mended.</p>"
        f"<ol>{items}</ol>"
    )


def _scores(totals: list[float], out_of: float) -> str:
    bands = Counter(max(0, min(BANDS, int(BANDS * total / out_of + 1e-9))) for total in totals)
    labels = [f"{10 * band} to {10 * band + 9}%" for band in range(BANDS)] + ["100%"]
    bars = {labels[band]: bands[band] for band in reversed(range(BANDS + 1))}
    caption = f"The mean is {sum(totals) / len(totals):.1f} of {format_mark(out_of)} points."
    return figures.bar_chart(bars, x="students", style=".0f", caption=caption)._repr_html_()
