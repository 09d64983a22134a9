"""One student's marks: the grader's, and the instructor's corrections."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tfcourse.classroom.spreadsheet import format_mark
from tfcourse.utils.textfiles import tidy

Marks = dict[str, float | None]


@dataclass
class Row:
    """One student's line. A mark of None is blank: nothing could be graded.

    Attributes:
        automatic: The grader's marks, by exercise.
        corrections: The instructor's, by exercise. One for "total" stands whatever the exercises
            add up to: it is blank, or was typed when they had no marks.
        extra: Their cells in any columns of their own.
        adjustment: What they added to the sum of the exercises, by typing a total.
        submission: A digest of the work that was graded, if it is known.
        review: Why their corrections may be out of date, until they have looked.
        lateness_waived: Whether they have cleared the word "late" for this submission.
    """

    student: str
    id: str = ""
    late: bool = False
    doubled: bool = False
    note: str = ""
    automatic: Marks = field(default_factory=dict)
    corrections: Marks = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)
    adjustment: float = 0
    submission: str = ""
    review: str = ""
    lateness_waived: bool = False

    @property
    def key(self) -> str:
        """What tells this student from every other."""
        return f"id/{self.id}" if self.id else tidy(self.student).casefold()

    @property
    def subtotal(self) -> float | None:
        """The sum of the exercises' marks, as corrected."""
        return add_up(self.corrections.get(name, mark) for name, mark in self.automatic.items())

    @property
    def marks(self) -> Marks:
        """The marks that count, with the total."""
        marks = {name: self.corrections.get(name, mark) for name, mark in self.automatic.items()}
        total = None if self.subtotal is None else self.subtotal + self.adjustment
        return {**marks, "total": self.corrections.get("total", total)}

    @property
    def corrected(self) -> list[str]:
        """The exercises in which the instructor's mark differs from the grader's."""
        return [
            n for n, mark in self.automatic.items() if not same(self.corrections.get(n, mark), mark)
        ]

    @property
    def overridden(self) -> bool:
        """Whether any mark that counts is the instructor's."""
        return bool(self.corrected or self.adjustment or "total" in self.corrections)

    def describe_corrections(self) -> list[str]:
        """A sentence for each kind of change that the instructor made."""
        changes = [
            f"{name} from {spell(self.automatic[name])} to {spell(self.corrections[name])}"
            for name in self.corrected
        ]
        sentences = [f"Corrected: {', '.join(changes)}."] if changes else []
        if "total" in self.corrections:
            sentences.append(f"Total set to {spell(self.corrections['total'])}.")
        elif self.adjustment:
            sentences.append(f"Total adjusted by {signed(self.adjustment)}.")
        return sentences


def add_up(marks: Iterable[float | None]) -> float | None:
    """The sum, which is blank if all of the marks are."""
    given = [mark for mark in marks if mark is not None]
    return sum(given) if given else None


def same(one: float | None, other: float | None) -> bool:
    """Whether two marks look alike in a sheet."""
    return format_mark(one) == format_mark(other)


def spell(mark: float | None) -> str:
    """A mark, for use in a sentence."""
    return format_mark(mark) or "blank"


def signed(points: float) -> str:
    """Such as "+1.5" or "-2"."""
    return "+" * (points > 0) + format_mark(points)
