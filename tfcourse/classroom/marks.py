"""One student's marks: the grader's, and the instructor's corrections."""

from dataclasses import dataclass, field

from tfcourse.utils.textfiles import tidy

Marks = dict[str, float | None]


@dataclass
class Row:
    """One student's line. A mark of None is blank: nothing could be graded.

    Attributes:
        automatic: The grader's marks, by exercise.
        corrections: The instructor's, by exercise or for "total".
        extra: Their cells in any columns of their own.
    """

    student: str
    id: str = ""
    late: bool = False
    doubled: bool = False
    note: str = ""
    automatic: Marks = field(default_factory=dict)
    corrections: Marks = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """What finds this student again after a spreadsheet has tidied the file."""
        return tidy(self.id or self.student).strip().lstrip("'0").casefold()

    @property
    def marks(self) -> Marks:
        """The marks that count, with the total."""
        marks = {name: self.corrections.get(name, mark) for name, mark in self.automatic.items()}
        given = [mark for mark in marks.values() if mark is not None]
        return {**marks, "total": self.corrections.get("total", sum(given) if given else None)}
