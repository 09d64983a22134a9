"""When no known mistake fits, find the property that an answer breaks.

A probe is a case with one input disturbed. Comparing the answer's two results says what they
depend on, and that needs no knowledge of the right values.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from tfcourse.checker.key import Attempt, Case, Key, Probe

LARGE = 30
"""An input this large can overflow an exponential once it is multiplied by another."""
ONLY_LARGE = "It fails only on inputs with large numbers."


def disturbed(case: Case, probe: Probe, place: int = -1) -> Case:
    """The case with one input changed: all of it, or only one slice along the probe's axis."""
    if not probe.input:
        return case
    value = case.inputs[probe.input]
    if probe.axis is not None:
        value = value.copy()
        part = np.moveaxis(value, probe.axis, 0)
        part[place] = 1 + 2 * np.flip(part[place])
    elif isinstance(value, np.ndarray):
        value = np.flip(value).copy()
    elif isinstance(value, bool):
        value = not value
    else:
        value = value * 2 if isinstance(value, int) else value / 2
    return Case(case.label, {**case.inputs, probe.input: value})


def moved(key: Key, probe: Probe, before: Any, after: Any, place: int = 0) -> bool | None:
    """Whether the part of a result that a probe looks at has changed. None if we cannot tell."""
    if (
        before is None
        or after is None
        or not (np.isfinite(before).all() and np.isfinite(after).all())
    ):
        return None
    if probe.axis is not None:
        if before.shape != after.shape or before.ndim < 2 or not before.size:
            return None
        before, after = before.take(place, probe.axis), after.take(place, probe.axis)
    return before.shape != after.shape or not np.allclose(before, after, key.rtol, key.atol)


def broken_property(key: Key, attempt: Attempt, failed: list[bool]) -> str:
    """A sentence on what is wrong with an answer's behaviour as a whole, or nothing."""
    ignored: dict[str, bool] = {}
    for probe, outcome in zip(key.probes, attempt.probed, strict=True):
        before = attempt.outcomes[probe.case].value
        change, name = moved(key, probe, before, outcome.value), f"`{probe.input}`"
        if not probe.input:
            if change:  # so no other probe proves anything
                return "It gives different results for the same input. Is something in it random?"
        elif probe.axis is None:
            ignored[name] = ignored.get(name, True) and change is False
        elif change and before is not None and before.shape == key.expected[probe.case].shape:
            return _leak(probe, name)
    if names := [name for name, always in ignored.items() if always]:
        return f"It seems to ignore {' and '.join(names)}: changing that made no difference."
    if all(failed):
        return ""
    wrong = [
        pair
        for pair, bad in zip(zip(key.cases, attempt.outcomes, strict=True), failed, strict=True)
        if bad
    ]
    large = all(_is_large(case) for case, _ in wrong)
    if large and all(_overflowed(outcome.value) for _, outcome in wrong):
        return f"{ONLY_LARGE} Look for something that overflows."
    for trait, holds in _traits(key.cases):
        if holds == failed and sum(holds) > 1:
            return f"It fails only when {trait}."
    if large and all(outcome.value is not None for _, outcome in wrong):
        return f"{ONLY_LARGE} Do they go beyond some fixed limit in your code?"
    return ""


def _leak(probe: Probe, name: str) -> str:
    if probe.causal:
        return f"It reads the future: changing the last token of {name} changed the first's result."
    return (
        f"It mixes rows that should stay apart: changing the last row of {name}, along axis "
        f"{probe.axis}, changed the result for the first, which should not depend on it."
    )


def _is_large(case: Case) -> bool:
    arrays = [each for each in case.inputs.values() if isinstance(each, np.ndarray)]
    return any(each.dtype.kind == "f" and np.abs(each).max(initial=0) > LARGE for each in arrays)


def _overflowed(value: np.ndarray | None) -> bool:
    return value is not None and not np.isfinite(value).all()


def _traits(cases: list[Case]) -> Iterator[tuple[str, list[bool]]]:
    """Ways of dividing the cases in two, each with the cases of which it is true."""
    names = dict.fromkeys(name for case in cases for name in case.inputs if name[0] != "_")
    columns: dict[str, list[Any]] = {
        name: [case.inputs.get(name) for case in cases] for name in names
    }
    for name, values in columns.items():
        yield f"`{name}` is given", [value is not None for value in values]
    for (a, first), (b, second) in combinations(columns.items(), 2):
        if all(np.ndim(value) > 1 for value in first + second):
            differ = [
                np.shape(x)[-2] != np.shape(y)[-2] for x, y in zip(first, second, strict=True)
            ]
            yield f"`{a}` and `{b}` have different lengths", differ
    for name, values in columns.items():
        if all(isinstance(value, np.ndarray) for value in values):
            axes = [np.ndim(value) for value in values]
            for most in sorted(set(axes)):
                yield f"`{name}` has {most + 1} or more axes", [count > most for count in axes]
