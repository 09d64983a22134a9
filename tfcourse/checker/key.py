"""An exercise's answer key: its inputs, and what the solution and each mistake return for them."""

import json
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tfcourse.utils.errors import UserError

FORMAT = 1
KEYS = Path(__file__).with_name("keys")
UNCHANGED = "unchanged"
"""The id under which a key records how a starter with a bug in it behaves."""


@dataclass(frozen=True)
class Case:
    """One call of an answer. `inputs` hold numbers, strings, None, arrays, and dicts of them."""

    label: str
    inputs: dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """What an answer did on one case, as plain data.

    Attributes:
        value: What it returned, as an array.
        error: The type of the exception that it raised.
        complaint: The exception's message, or why the returned value is unusable.
        where: The learner's own lines of the traceback.
        changed: The inputs that it modified.
        unfinished: Whether it stopped at the starter's `raise NotImplementedError`.
    """

    value: np.ndarray | None = None
    error: str = ""
    complaint: str = ""
    where: str = ""
    changed: tuple[str, ...] = ()
    unfinished: bool = False

    @property
    def traceback(self) -> str:
        """The exception, under the learner's lines that led to it."""
        return f"{self.where}\n{self.error}: {self.complaint}".strip(": \n")


@dataclass(frozen=True)
class Attempt:
    """All that an answer did, as plain data.

    Attributes:
        outcomes: One for each of the key's cases.
        probed: One for each of the key's probes.
        shortcut: A ready-made thing that it called in place of its own work.
        uses: The other exercises whose answers it called.
        edited: Whether its code differs from the starter's.
    """

    outcomes: list[Outcome]
    probed: list[Outcome]
    shortcut: str = ""
    uses: tuple[str, ...] = ()
    edited: bool = True


@dataclass(frozen=True)
class Probe:
    """A case, by number, with one of its inputs disturbed.

    With no `axis`, the result should change. With one, only the last slice along it is disturbed,
    and the result's first slice should not change. `causal` says that the axis is time.
    """

    case: int
    input: str
    axis: int | None = None
    causal: bool = False


@dataclass(frozen=True)
class Mistake:
    """A known wrong answer, recognised by its outcome on every case."""

    id: str
    explanation: str
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Key:
    """All that is needed to pose and check one exercise. Cases run from small to large."""

    name: str
    chapter: str
    title: str
    statement: str
    starter: str
    library: str
    kind: str
    difficulty: int
    minutes: int
    points: float
    hints: list[str]
    driver: str
    ready_made: list[str]
    may_use: list[str]
    rtol: float
    atol: float
    cases: list[Case]
    expected: list[np.ndarray]
    mistakes: list[Mistake]
    probes: list[Probe]

    def to_json(self) -> str:
        """The key as a file's text, one field to a line."""
        fields = {"format": FORMAT, **asdict(self)}
        for mistake in fields["mistakes"]:
            mistake["outcomes"] = [
                {"error": outcome["error"]} if outcome["error"] else {"value": outcome["value"]}
                for outcome in mistake["outcomes"]
            ]
        lines = (
            f'"{name}": {json.dumps(value, default=encode_array, separators=(",", ":"))}'
            for name, value in fields.items()
        )
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_json(cls, text: str) -> "Key":
        """The key that `to_json` wrote."""
        fields = json.loads(text, object_hook=decode_array)
        if (found := fields.pop("format", None)) != FORMAT:
            raise UserError(f"This key has format {found}, and tfcourse reads format {FORMAT}.")
        fields["cases"] = [Case(**case) for case in fields["cases"]]
        fields["probes"] = [Probe(**probe) for probe in fields["probes"]]
        fields["mistakes"] = [
            Mistake(**{**mistake, "outcomes": [Outcome(**each) for each in mistake["outcomes"]]})
            for mistake in fields["mistakes"]
        ]
        return cls(**fields)


def encode_array(value: np.ndarray | np.generic, short: bool = True) -> Any:
    """An array as JSON. Seven digits are far inside every tolerance, and keep the files small."""
    if isinstance(value, np.generic):
        return value.item()
    numbers = value.ravel().tolist()
    if short and value.dtype.kind == "f":
        numbers = [float(f"{number:.7g}") for number in numbers]
    return {"dtype": value.dtype.name, "shape": value.shape, "array": numbers}


def decode_array(fields: dict[str, Any]) -> Any:
    """The array that `encode_array` described, or else the fields as they are."""
    if fields.keys() != {"dtype", "shape", "array"}:
        return fields
    return np.array(fields["array"], dtype=fields["dtype"]).reshape(fields["shape"])


_files = {path.stem: path for path in sorted(KEYS.glob("*.json"))}


def use_keys(folder: str | Path) -> None:
    """Check with the keys in a folder too, such as those of a class's own exercises."""
    if not (found := {path.stem: path for path in Path(folder).resolve().glob("*.json")}):
        raise UserError(
            f"There are no keys in {Path(folder).resolve()}: keep the worksheet beside the keys "
            "folder that it came with."
        )
    _files.update(found)


def exercise_names() -> list[str]:
    """The name of every exercise, in alphabetical order."""
    return sorted(_files)


def load_key(name: str) -> Key:
    """The key of the named exercise."""
    if name not in _files:
        names = {known.lower(): known for known in _files}
        nearest = get_close_matches(name.lower(), names, n=1, cutoff=0)[0]
        raise UserError(f"There is no exercise named {name!r}: the nearest is {names[nearest]!r}.")
    return _read_key(_files[name])


@cache
def _read_key(path: Path) -> Key:
    try:
        return Key.from_json(path.read_text(encoding="utf-8-sig"))
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged, or is no key: fetch it again.") from None
