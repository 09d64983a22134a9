"""Find a simple relation between an answer's results and the expected ones, in any exercise.

A relation is reported only if it holds on every case in which the answer gave finite numbers.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tfcourse.checker.key import Case, Key, Outcome
from tfcourse.checker.recognition import agree, close, has_result

AXES = (-1, -2, -3, -4)
MIN_NUMBERS = 3
"""Fewer wrong numbers than this could fit a relation by chance."""
Change = Callable[[np.ndarray], np.ndarray]
FACTORS: dict[str, Callable[[float], float]] = {
    "n": lambda n: n,
    "1 / n": lambda n: 1 / n,
    "√n": np.sqrt,
    "1 / √n": lambda n: n**-0.5,
    "n / (n - 1)": lambda n: n / (n - 1),
    "(n - 1) / n": lambda n: (n - 1) / n,
    "n / (n + 1)": lambda n: n / (n + 1),
    "(n + 1) / n": lambda n: (n + 1) / n,
}


@dataclass(frozen=True)
class Pair:
    """One case, with the answer's result and the expected one."""

    case: Case
    value: np.ndarray
    expected: np.ndarray


def relation(key: Key, outcomes: list[Outcome]) -> str:
    """A sentence on how the results differ from the right ones, or nothing."""
    pairs = [
        Pair(case, outcome.value, expected)
        for case, outcome, expected in zip(key.cases, outcomes, key.expected, strict=True)
        if outcome.value is not None and has_result(outcome)
    ]
    wrong = [pair.value for pair in pairs if not agree(key, pair.value, pair.expected)]
    if sum(each.size for each in wrong) < MIN_NUMBERS or len(pairs) < 2:
        return ""
    with np.errstate(all="ignore"):
        for find in (_arithmetic, _rearranged, _partly_right):
            if sentence := next(find(key, pairs), ""):
                where = "" if len(pairs) == len(outcomes) else "Where it gives a result: "
                return where + (sentence[0].lower() + sentence[1:] if where else sentence)
    return ""


def _holds(key: Key, pairs: list[Pair], ours: Change, theirs: Change) -> bool:
    """Whether two changes make every pair equal. A pair without the axes must be right as it is."""
    compared = 0
    for pair in pairs:
        try:
            value, expected = ours(pair.value), theirs(pair.expected)
        except (IndexError, ValueError):
            value, expected = pair.value, pair.expected
        else:
            compared += len(np.unique(expected)) - 1
        if not agree(key, value, expected):
            return False
    return compared >= MIN_NUMBERS - 1


def _arithmetic(key: Key, pairs: list[Pair]) -> Iterator[str]:
    if any(pair.value.shape != pair.expected.shape for pair in pairs):
        return
    if all(pair.expected.dtype == bool for pair in pairs):
        if all((pair.value.astype(bool) != pair.expected).all() for pair in pairs):
            yield "True and False are exchanged, everywhere."
        return
    values, expected = (
        np.concatenate([getattr(pair, side).ravel() for pair in pairs]).astype(float)
        for side in ("value", "expected")
    )
    exact = key.expected[0].dtype.kind != "f"

    def fits(predicted: np.ndarray) -> bool:
        rtol, atol = (1e-12, 0) if exact else (key.rtol, key.atol)
        return bool(np.allclose(values, predicted, rtol, atol))

    if len(np.unique(expected)) < MIN_NUMBERS or len(np.unique(values)) < 2:
        return
    if fits(-expected):
        yield "Every number has the right size and the wrong sign."
    # The largest number gives the most exact factor, and the smallest the most exact offset.
    large, small = np.abs(expected).argmax(), np.abs(expected).argmin()
    if fits(expected * (factor := values[large] / expected[large])):
        yield f"Every number is {factor:.5g} times the right one. Look for a constant factor."
    if fits(expected + (offset := values[small] - expected[small])):
        side = "large" if offset > 0 else "small"
        yield f"Every number is too {side} by {abs(offset):,.6g}."
    counts = [pair.value.size for pair in pairs]
    for name, sizes in _sizes(pairs).items():
        for formula, factor_for in FACTORS.items():
            if fits(expected * np.repeat(factor_for(sizes), counts)):  # type: ignore[arg-type]
                yield f"Every number is the right one times {formula}, where n is {name}."
        times = round((values[0] - expected[0]) / sizes[0])
        if exact and fits(expected + times * np.repeat(sizes, counts)):
            multiple = f"{abs(times)} times {name}" if abs(times) > 1 else name
            yield f"The result is always too {'large' if times > 0 else 'small'} by {multiple}."


def _sizes(pairs: list[Pair]) -> dict[str, np.ndarray]:
    """Each whole-number input, and each input's length along each axis, that every case has."""
    found: dict[str, list[int]] = {}
    for pair in pairs:
        for name, value in pair.case.inputs.items():
            if name[0] != "_" and type(value) is int:
                found.setdefault(f"`{name}`", []).append(value)
            elif name[0] != "_" and isinstance(value, np.ndarray):
                for axis in AXES[: value.ndim]:
                    found.setdefault(f"`{name}.shape[{axis}]`", []).append(value.shape[axis])
    whole = {name: sizes for name, sizes in found.items() if len(sizes) == len(pairs)}
    return {n: np.array(s, float) for n, s in whole.items() if min(s) > 0 and len(set(s)) > 1}


def _rearranged(key: Key, pairs: list[Pair]) -> Iterator[str]:
    def holds(ours: Change, theirs: Change = np.asarray) -> bool:
        return _holds(key, pairs, ours, theirs)

    def part(axis: int, start: int | None, stop: int | None) -> Change:
        return lambda x: np.moveaxis(np.moveaxis(x, axis, 0)[start:stop], 0, axis)

    if holds(np.ravel, np.ravel):
        yield "The numbers are right, and in the right order: only the shape differs."
    for first, second in combinations(AXES, 2):
        if holds(lambda x: x.swapaxes(first, second)):  # noqa: B023
            swapped = f"{_axis(key, second)} and {_axis(key, first)}"
            yield f"The numbers are right, but {swapped} are swapped."
    for axis in AXES:
        name, rest, most = _axis(key, axis), part(axis, 1, None), part(axis, None, -1)
        options: list[tuple[str, Change, Change]] = [
            ("The numbers are right, but in reverse order along {}.", _flip(axis), np.asarray),
            ("The numbers are right, but come one place too late along {}.", rest, most),
            ("The numbers are right, but come one place too early along {}.", most, rest),
            ("It is right, but lacks the last entry along {}.", np.asarray, most),
            ("It is right, but lacks the first entry along {}.", np.asarray, rest),
            ("It is right, but has one entry too many at the end of {}.", most, np.asarray),
            ("It is right, but has one entry too many at the start of {}.", rest, np.asarray),
        ]
        for sentence, ours, theirs in options:
            if holds(ours, theirs):
                yield sentence.format(name)
    masks = all(pair.expected.dtype == bool for pair in pairs)
    if not masks and holds(lambda x: np.sort(x, None), lambda x: np.sort(x, None)):
        yield "All the right numbers are there, but in the wrong places."


def _partly_right(key: Key, pairs: list[Pair]) -> Iterator[str]:
    for axis in (0, *AXES):
        name = _axis(key, axis)
        for place, word in ((0, "first"), (-1, "last")):
            one = _take(place, axis)
            if _holds(key, pairs, np.asarray, one):
                yield f"It returns only the {word} entry along {name}, which is right."
            if _only_one_is_right(key, pairs, axis, place) and _holds(key, pairs, one, one):
                yield f"It is right for the {word} entry along {name}, and wrong for the others."


def _only_one_is_right(key: Key, pairs: list[Pair], axis: int, place: int) -> bool:
    """Whether, in the largest case that has the axis, every other entry along it is wrong."""
    if any(pair.value.shape != pair.expected.shape for pair in pairs):
        return False
    having = [p for p in pairs if p.value.ndim >= max(2, -axis) and p.value.shape[axis] > 1]
    if not having:
        return False
    pair = max(having, key=lambda each: each.value.size)
    right = np.moveaxis(close(key, pair.value, pair.expected), axis, 0)
    return not np.delete(right.reshape(len(right), -1).all(axis=1), place).any()


def _flip(axis: int) -> Change:
    return lambda x: np.flip(x, axis)


def _take(place: int, axis: int) -> Change:
    return lambda x: np.asarray(np.moveaxis(x, axis, 0)[place])


def _axis(key: Key, axis: int) -> str:
    """An axis of the result, with its name if the starter's docstring gives one."""
    shape = re.search(r'(?:Returns|\) to) \(([\w., /]+)\)\."""', key.starter)
    names = re.findall(r"[^, ][^,]*", shape[1]) if shape else []
    name = names[axis] if -len(names) <= axis < len(names) else "..."
    return f"axis {axis}" if name == "..." else f"axis {axis} ({name})"
