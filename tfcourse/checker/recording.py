"""Record the values that an answer gives its variables, line by line."""

from types import FrameType
from typing import Any

import numpy as np

from tfcourse.checker.fingerprints import fingerprint
from tfcourse.checker.key import Step

MAX_LINES = 300
"""Of one case. Past this the answer is in a long loop, and tracing it would only cost time."""
MAX_SIZE = 20_000
UNKNOWN = "unknown"


class Assignments:
    """The numbers that one call of a function has given its variables, by line and name."""

    def __init__(self, frame: FrameType | None = None) -> None:
        self._values: dict[tuple[int, str], np.ndarray | None] = {}
        self._variables = dict(frame.f_locals) if frame else {}
        self._line = frame.f_lineno if frame else 0

    def update(self, frame: FrameType) -> None:
        """Note what the line that has just run assigned. A value in a loop counts as unknown."""
        now = dict(frame.f_locals)
        for name, value in now.items():
            if value is not self._variables.get(name) and not callable(value):
                again = (self._line, name) in self._values
                self._values[self._line, name] = None if again else _copy(value)
        self._variables, self._line = now, frame.f_lineno

    def steps(self) -> tuple[Step, ...]:
        """Each assignment, in order."""
        return tuple(
            Step(line, name, UNKNOWN if value is None else step_fingerprint(value))
            for (line, name), value in self._values.items()
        )


def step_fingerprint(value: np.ndarray) -> str:
    """Axes of length 1 are a matter of style, and a count is the same whatever its type."""
    value = value.squeeze().astype(float)
    return fingerprint(
        value, exact=bool(value.ndim == 0 and 1000 < abs(value) == abs(value.round()))
    )


def _copy(value: Any) -> np.ndarray | None:
    """The numbers as they are now, before a later line writes into them."""
    try:
        if hasattr(value, "detach"):
            value = value.detach().numpy()
        if not isinstance(value, np.ndarray | np.generic | int | float):
            return None
        array = np.asarray(value)
    except Exception:  # a kind of tensor that NumPy has no form for
        return None
    return array.copy() if array.dtype.kind in "biuf" and array.size <= MAX_SIZE else None
