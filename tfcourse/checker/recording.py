"""Record the values that an answer gives its variables, line by line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np

from tfcourse.checker.fingerprints import fingerprint
from tfcourse.checker.key import Step

MAX_LINES = 120
"""Of one case. Past this the answer is in a loop, whose values say nothing, and cost time."""
MAX_SIZE = 20_000
UNKNOWN = "unknown"


class Recorder:
    """Follows the answer's own function, or its `forward`, and keeps its last call."""

    def __init__(self, answer: Any) -> None:
        self.code = getattr(getattr(answer, "forward", answer), "__code__", None)
        self.values: dict[tuple[int, str], np.ndarray | None] = {}
        self.locals: dict[str, Any] = {}
        self.line = self.lines = 0

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record within a `with` block, unless a debugger is already following the code."""
        self.values, self.lines = {}, 0
        if self.code is None or sys.gettrace() is not None:
            yield
            return
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(None)

    def steps(self) -> tuple[Step, ...]:
        """Each assignment, in order."""
        return tuple(
            Step(line, name, UNKNOWN if value is None else step_fingerprint(value))
            for (line, name), value in self.values.items()
        )

    def _on_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        if frame.f_code is not self.code or self.lines > MAX_LINES:
            return None
        self.values, self.locals = {}, dict(frame.f_locals)
        return self._on_line

    def _on_line(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        now = dict(frame.f_locals)
        for name, value in now.items():
            if value is not self.locals.get(name) and not callable(value):
                again = (self.line, name) in self.values
                self.values[self.line, name] = None if again else _copy(value)
        self.locals, self.line, self.lines = now, frame.f_lineno, self.lines + 1
        if self.lines > MAX_LINES:
            sys.settrace(None)
        return self._on_line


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
