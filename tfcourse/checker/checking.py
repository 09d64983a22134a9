"""`check` and `hint`, as a learner calls them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tfcourse.checker.judging import judge
from tfcourse.checker.key import Key, load_key
from tfcourse.checker.result import Hint, Result
from tfcourse.checker.running import run_answer

_hints_shown: Counter[str] = Counter()
_mistakes_met: dict[str, list[str]] = {}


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
    result = _check(answer, load_key(exercise or answer.__name__), ())
    # Running a cell again erases its last result, so each result carries the earlier mistakes.
    met = _mistakes_met.setdefault(result.exercise, [])
    met += [id for id in result.mistakes if id not in met]
    return replace(result, met=tuple(met))


def _check(answer: Callable[..., Any], key: Key, callers: tuple[str, ...]) -> Result:
    neighbours = getattr(getattr(answer, "forward", answer), "__globals__", {})

    def earlier(name: str) -> Result | None:
        if name in callers or not callable(neighbours.get(name)):
            return None
        return _check(neighbours[name], load_key(name), (*callers, key.name))

    return judge(key, run_answer(answer, key), earlier)


def hint(exercise: str | Callable[..., Any]) -> Hint:
    """The next hint for an exercise. After the last one, they start again."""
    key = load_key(exercise if isinstance(exercise, str) else getattr(exercise, "__name__", ""))
    number = _hints_shown[key.name] % len(key.hints)
    _hints_shown[key.name] += 1
    return Hint(f"Hint {number + 1} of {len(key.hints)}: {key.hints[number]}")
