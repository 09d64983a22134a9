"""An assignment: which exercises count, and for how many points."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tfcourse.authoring.exercise import Exercise, load_exercises
from tfcourse.utils.errors import UserError
from tfcourse.utils.grammar import counted
from tfcourse.utils.textfiles import read_json

FORMAT = 1
FILE = "assignment.json"
UNFINISHED = "UNFINISHED-RELEASE"
"""A folder that lies inside a release until all of it has been written."""

TEXT_KEYS = ("title", "checker", "book")
KEYS = ("format", "points", *TEXT_KEYS)
MAX_POINTS = 1_000_000
DEFAULT_TITLE = "tfcourse"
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
    path = _locate(name)
    repeated: list[str] = []

    def as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        repeated.extend(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        return dict(pairs)

    fields = read_json(path, as_dict)
    if repeated:
        raise UserError(f"{path} has {repeated[0]!r} more than once: keep the one that you mean.")
    # First, since a later format may have other keys.
    if (found := fields.get("format", FORMAT)) != FORMAT:
        raise UserError(f"{path} has format {found!r}, and tfcourse reads the number {FORMAT}.")
    if unknown := [key for key in fields if key not in KEYS]:
        advice = _did_you_mean(unknown[0].lower(), KEYS) or f"it may have only {', '.join(KEYS)}."
        listed = ", ".join(map(repr, unknown))
        raise UserError(f"{path} has {counted(len(unknown), 'unknown key')}, {listed}: {advice}")
    if "format" not in fields:
        raise UserError(f'{path} should have "format": {FORMAT}.')
    texts = {key: _text(path, key, fields.get(key, "")) for key in TEXT_KEYS}
    return Assignment(points=_points(path, fields.get("points")), **texts)


def _locate(name: str | Path) -> Path:
    path, ready = Path(name), {each.stem: each for each in sorted(BUILT_IN.glob("*.json"))}
    file = path / FILE if path.is_dir() else path
    if (file.parent / UNFINISHED).is_dir() and file.name == FILE:
        raise UserError(f"The release into {file.parent} was interrupted: run it again.")
    if file.is_file():
        return file
    if str(name) in ready:
        return ready[str(name)]
    problem = f"{path} has no {FILE}" if path.is_dir() else f"There is no assignment {str(name)!r}"
    raise UserError(f"{problem}: give a released folder, or one of {', '.join(ready)}.")


def _text(path: Path, key: str, value: object) -> str:
    if type(value) not in (str, int):
        raise UserError(f'In {path}, "{key}" should be text in quotes, not {_as_typed(value)}.')
    return str(value)


def _points(path: Path, points: object) -> dict[str, float]:
    if not isinstance(points, dict) or not points:
        raise UserError(f'{path} should list its exercises, as in "points": {{"softmax": 1}}.')
    for exercise, worth in points.items():
        if type(worth) not in (int, float) or not 0 <= worth <= MAX_POINTS:
            raise UserError(
                f"In {path}, {exercise} should be worth a number from 0 to {MAX_POINTS:,}, "
                f"without quotes, not {_as_typed(worth)}."
            )
    return points


def _as_typed(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)[:40]


def _did_you_mean(name: str, names: Iterable[str]) -> str:
    nearest = get_close_matches(name, names, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else ""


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
    base = read_assignment(assignment) if assignment else Assignment(DEFAULT_TITLE, {})
    chapters: dict[str, list[str]] = {}
    for name, each in exercises.items():
        chapters.setdefault(each.chapter, []).append(name)
    elsewhere = "is its folder in --exercises?"
    for name in base.points:
        if name not in exercises:
            advice = _did_you_mean(name, exercises) or elsewhere
            if name in chapters:
                advice = f"it is a chapter, whose exercises are {', '.join(chapters[name])}."
            raise UserError(
                f"{assignment} gives points to {name!r}, which is no exercise: {advice}"
            )
    points = dict(base.points)
    for name in [part.strip() for names in only for part in names.split(",")]:
        # "attention" is the chapter, and "exercise:attention" the one exercise.
        for chosen in chapters.get(name, [name.removeprefix("exercise:")]):
            if chosen not in exercises:
                advice = _did_you_mean(chosen, [*exercises, *chapters]) or elsewhere
                raise UserError(f"There is no exercise or chapter {chosen!r}: {advice}")
            points.setdefault(chosen, exercises[chosen].points)
    points = points or {name: each.points for name, each in exercises.items()}
    return Assignment(base.title, points, base.checker or version("tfcourse"), base.book)
