"""`check` and `hint`, as a learner calls them."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tfcourse.analysis.catalogue import models_with
from tfcourse.checker.judging import judge
from tfcourse.checker.key import load_key
from tfcourse.checker.result import Hint, Result
from tfcourse.checker.running import run_answer

Judge = Callable[[Callable[..., Any], str], Result]

_hints_shown: Counter[str] = Counter()
_mistakes_met: dict[str, list[str]] = {}
_judges: list[Judge] = []


def check(answer: Callable[..., Any], *, exercise: str | None = None) -> Result:
    """Run a function or class on its exercise's inputs, and report how it did.

    The exercise is found by the answer's name, unless `exercise` names it. A wrong answer is
    reported in the result, and never raises.
    """
    if not callable(answer) or not (exercise or hasattr(answer, "__name__")):
        raise TypeError(
            "check takes your function or class itself, without quotes or brackets, "
            f"as in check(softmax), not a value of type {type(answer).__name__}."
        )
    return with_history((_judges[-1] if _judges else verdict)(answer, exercise or answer.__name__))


@contextmanager
def judged_by(judge: Judge) -> Iterator[None]:
    """Within a `with` block, `check` hands each answer and its exercise's name to `judge`."""
    _judges.append(judge)
    try:
        yield
    finally:
        _judges.pop()


def with_history(result: Result) -> Result:
    """Running a cell again erases its last result, so each result carries the earlier mistakes."""
    met = _mistakes_met.setdefault(result.exercise, [])
    met += [id for id in result.mistakes if id not in met]
    return replace(result, met=tuple(met), part_of=models_with(result.exercise))


def verdict(answer: Callable[..., Any], name: str, callers: tuple[str, ...] = ()) -> Result:
    """The result of an answer, run here and now."""

    def earlier(other: str) -> Result | None:
        helper = None if other in callers else neighbour(answer, other)
        return None if helper is None else verdict(helper, other, (*callers, name))

    key = load_key(name)
    return judge(key, run_answer(answer, key), earlier)


def neighbour(answer: Any, name: str) -> Callable[..., Any] | None:
    """The function or class that a name means in an answer's code."""
    found = getattr(getattr(answer, "forward", answer), "__globals__", {}).get(name)
    return found if callable(found) else None


def hint(exercise: str | Callable[..., Any]) -> Hint:
    """The next hint for an exercise. After the last one, they start again."""
    key = load_key(exercise if isinstance(exercise, str) else getattr(exercise, "__name__", ""))
    number = _hints_shown[key.name] % len(key.hints)
    _hints_shown[key.name] += 1
    return Hint(f"Hint {number + 1} of {len(key.hints)}: {key.hints[number]}")
