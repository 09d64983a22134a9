"""An assignment: which exercises count, and for how many points."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from importlib.metadata import version
from pathlib import Path

from tfcourse.authoring.exercise import Exercise, load_exercises
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json

FORMAT = 1
FILE = "assignment.json"
BUILT_IN = Path(__file__).with_name("assignments")
CHECKOUT_EXERCISES = Path(__file__).parents[2] / "exercises"


@dataclass(frozen=True)
class Assignment:
    """What was handed out.

    Attributes:
        title: Its name, which is also how its column is found in a gradebook.
        points: Each exercise's worth, in the order that they are posed.
        checker: The version of tfcourse that released it.
        book: The address of the course's website, if there is one to link to.
    """

    title: str
    points: dict[str, float]
    checker: str = ""
    book: str = ""

    def to_json(self) -> str:
        """The text of its file."""
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n"


def read_assignment(name: str | Path) -> Assignment:
    """A ready assignment by name, an assignment's file, or a released folder."""
    path, ready = Path(name), {each.stem: each for each in sorted(BUILT_IN.glob("*.json"))}
    path = path / FILE if path.is_dir() else path
    if not path.is_file() and str(name) not in ready:
        raise UserError(
            f"There is no assignment {str(name)!r}: give a released folder, or one of "
            f"{', '.join(ready)}."
        )
    fields = read_json(path if path.is_file() else ready[str(name)])
    if fields.get("format") != FORMAT:
        raise UserError(f"{path} has format {fields.get('format')!r}, and tfcourse reads {FORMAT}.")
    points = fields.get("points")
    if not isinstance(points, dict) or not points:
        raise UserError(f'{path} should list its exercises under "points".')
    for exercise, worth in points.items():
        if type(worth) not in (int, float) or not 0 <= worth < float("inf"):
            raise UserError(f"In {path}, {exercise} should be worth a number, not {worth!r}.")
    return Assignment(
        points=points, **{key: str(fields.get(key, "")) for key in ("title", "checker", "book")}
    )


def find_exercises(folders: Sequence[Path]) -> dict[str, Exercise]:
    """The exercises in these folders, or in the checkout's, in the order of the book."""
    if not folders and not any(CHECKOUT_EXERCISES.glob("*/*.py")):
        raise UserError(
            "An installed tfcourse has no solutions. Clone the course's repository, and add "
            "--exercises with the path of its exercises folder."
        )
    found: dict[str, Exercise] = {}
    for folder in folders or [CHECKOUT_EXERCISES]:
        if not (loaded := load_exercises(folder)):
            raise UserError(f"There are no exercise files in {folder}.")
        if twice := set(loaded) & set(found):
            raise UserError(f"{folder} repeats the exercise name {min(twice)!r}.")
        found |= loaded
    return dict(sorted(found.items(), key=lambda item: item[1].place.order))


def choose(
    exercises: Mapping[str, Exercise], assignment: str | None, only: Sequence[str] = ()
) -> Assignment:
    """An existing assignment, plus any chapters or exercises named. With neither, everything."""
    base = read_assignment(assignment) if assignment else Assignment("tfcourse", {})
    points = dict(base.points)
    for name in [part.strip() for names in only for part in names.split(",")]:
        # "attention" is the chapter, and "exercise:attention" the one exercise.
        whole = [n for n, each in exercises.items() if each.chapter == name]
        chosen = whole or [name.removeprefix("exercise:")]
        points |= {
            n: exercises[n].points if n in exercises else 0 for n in chosen if n not in points
        }
    for name in points:
        if name not in exercises:
            nearest = get_close_matches(name, exercises, n=1)
            advice = f"did you mean {nearest[0]!r}?" if nearest else "is its folder in --exercises?"
            raise UserError(f"There is no exercise or chapter {name!r}: {advice}")
    points = points or {name: each.points for name, each in exercises.items()}
    return Assignment(base.title, points, base.checker or version("tfcourse"), base.book)
