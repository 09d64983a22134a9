"""Find the probes that an exercise's solution justifies."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tfcourse.checker.diagnosis import disturbed, moved
from tfcourse.checker.key import Case, Key, Probe

CASES_PER_INPUT = 2
MAX_LENGTH = 200
"""A case with a longer axis is too slow to run again, for an answer that uses loops."""


def find_probes(key: Key, solve: Callable[[Case], np.ndarray | None]) -> list[Probe]:
    """Probes for each input that matters, and each axis along which the solution keeps apart."""

    def changes(probe: Probe, disturb: int = -1, look: int = 0) -> bool | None:
        after = solve(disturbed(key.cases[probe.case], probe, disturb))
        return moved(key, probe, key.expected[probe.case], after, look)

    def is_causal(probe: Probe) -> bool:
        """Whether each token depends on every earlier one, and on no later one."""
        tokens = range(key.expected[probe.case].shape[probe.axis or 0])
        return len(tokens) > 1 and all(
            changes(probe, disturb, look) == (disturb <= look)
            for disturb in tokens
            for look in tokens
        )

    found: dict[tuple[str, int | None], list[Probe]] = {}
    for probe in _candidates(key):
        kept = found.setdefault((probe.input, probe.axis), [])
        if probe.axis is None:
            if len(kept) < CASES_PER_INPUT and changes(probe):
                kept.append(probe)
        elif not kept and changes(probe) is False and changes(probe, look=-1):
            kept.append(replace(probe, causal=is_causal(probe)))
    probes = [probe for kept in found.values() for probe in kept]
    # The control comes first: an answer that is random would fail every other probe.
    return [Probe(number, "") for number in sorted({each.case for each in probes})[-1:]] + probes


def _candidates(key: Key) -> Iterator[Probe]:
    """The largest cases first, since small ones are often too special to show anything."""
    for number in reversed(range(len(key.cases))):
        result, inputs = key.expected[number], key.cases[number].inputs
        arrays = [each for each in inputs.values() if isinstance(each, np.ndarray)]
        if any(length > MAX_LENGTH for each in arrays for length in each.shape):
            continue
        for name, value in inputs.items():
            if name[0] == "_" or not isinstance(value, np.ndarray | int | float):
                continue
            yield Probe(number, name)
            if isinstance(value, np.ndarray) and value.dtype.kind == "f":
                for axis in (0, -2)[: max(0, min(value.ndim, result.ndim) - 1)]:
                    if value.shape[axis] == result.shape[axis] > 1:
                        yield Probe(number, name, axis)
