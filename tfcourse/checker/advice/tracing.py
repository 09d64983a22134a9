"""Trace an answer as it runs, so that feedback never has to run any of it again."""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import CodeType, FrameType
from typing import Any, NamedTuple

from tfcourse.checker.advice.silent_errors import ON_ENTRY, LineCheck, line_checks
from tfcourse.checker.key import Case
from tfcourse.checker.recording import MAX_LINES, Assignments
from tfcourse.checker.watching import DRIVER_FILE, is_learners

_GIVE_NO_RESULT = ("__init__", "<genexpr>", "<module>")


class NoneReturn(NamedTuple):
    """A function of the learner's that returned None. `nested` if their own code had called it."""

    code: CodeType
    line: int
    nested: bool


def _texts(cases: Sequence[Case]) -> list[set[str]]:
    """For each input that is text, the values that it has in these cases."""
    found: dict[str, set[str]] = {}
    for case in cases:
        for name, value in case.inputs.items():
            if type(value) is str:
                found.setdefault(name, set()).add(value)
    return list(found.values())


class Tracer:
    """What was seen while an answer ran. All but `remarks` are of the latest case.

    Attributes:
        remarks: A sentence on each silent error that was seen to happen.
        assignments: The values that the answer's own function, or its `forward`, gave to names.
        results: What the learner's code returned to the checker.
        none_returns: The learner's functions that returned None, in order.
    """

    def __init__(self, answer: Any = None, cases: Sequence[Case] = ()) -> None:
        self.remarks: dict[LineCheck, str] = {}
        self.assignments = Assignments()
        self.results: list[Any] = []
        self.none_returns: list[NoneReturn] = []
        function = getattr(answer, "forward", answer)
        self._answer = getattr(function, "__code__", None)
        self._globals = getattr(function, "__globals__", None)
        self._texts = _texts(cases)
        self._calls: list[tuple[Any, Assignments]] = []
        self._returned: dict[tuple[FrameType, int], Any] = {}
        self._checks: dict[CodeType, dict[int, list[LineCheck]]] = {}
        self._checked: set[tuple[CodeType, int]] = set()
        self._last_event = ""
        self._lines = 0
        self._on_giving_up: Callable[[], None] | None = None

    @contextmanager
    def tracing(self, on_giving_up: Callable[[], None] | None = None) -> Iterator[None]:
        """Trace one case within a `with` block, unless a debugger is tracing it already.

        A long loop ends the tracing early, and `on_giving_up` is then called.
        """
        self._on_giving_up = on_giving_up
        self.assignments, self._calls, self._checked, self._lines = Assignments(), [], set(), 0
        if sys.gettrace() is not None:
            yield
            return
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            self._stop()

    def returned_to(self, frame: FrameType) -> list[tuple[int, Any]]:
        """The last result of each call that a frame made, by the call's instruction."""
        # Python drops a tracer that raises, as at the recursion limit, and the rest is then stale.
        items = list(self._returned.items()) if sys.gettrace() == self._on_call else []
        return [(offset, value) for (caller, offset), value in items if caller is frame]

    def select_call(self, result: Any) -> None:
        """Keep the assignments of the call that gave this result: a driver may make later ones."""
        matching = (assignments for value, assignments in self._calls if value is result)
        self.assignments = next(matching, self.assignments)

    def _stop(self) -> None:
        sys.settrace(None)
        self.results, self.none_returns, self._returned = [], [], {}

    def _on_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        # The methods of dataclasses and named tuples have no file, and an import runs hundreds.
        generated = code.co_filename == "<string>" and frame.f_globals is not self._globals
        if is_learners(frame) and not generated:
            if code is self._answer:
                self.assignments = Assignments(frame)
            self._check(frame, ON_ENTRY)
            return self._on_learners_event
        if code.co_filename == DRIVER_FILE or code.co_name == "_wrapped_call_impl":
            frame.f_trace_lines = False  # only what it returns to the learner matters
            return self._on_event
        return None

    def _on_event(self, frame: FrameType, event: str, value: Any) -> Any:
        if self._has_returned(event) and (caller := frame.f_back):
            self._returned[caller, caller.f_lasti] = value
        self._last_event = event
        return frame.f_trace

    def _has_returned(self, event: str) -> bool:
        """A frame that an exception leaves has a "return" event too."""
        return event == "return" and self._last_event != "exception"

    def _on_learners_event(self, frame: FrameType, event: str, value: Any) -> Any:
        code = frame.f_code
        if code is self._answer:
            self.assignments.update(frame)
        self._lines += 1
        if self._lines > MAX_LINES:
            self._stop()
            if self._on_giving_up:
                self._on_giving_up()
            return None
        if event == "line":
            self._check(frame, frame.f_lineno)
        elif self._has_returned(event) and code.co_name not in _GIVE_NO_RESULT:
            self._note_result(frame, value)
        return self._on_event(frame, event, value)

    def _note_result(self, frame: FrameType, result: Any) -> None:
        if frame.f_code is self._answer:
            self._calls.append((result, self.assignments))
        nested = False
        for caller, _ in traceback.walk_stack(frame.f_back):
            if caller.f_code.co_name == "_run_case":
                break
            nested = nested or is_learners(caller)
        if not nested:
            self.results.append(result)
        if result is None:
            self.none_returns.append(NoneReturn(frame.f_code, frame.f_lineno, nested))

    def _check(self, frame: FrameType, line: int) -> None:
        """Look for silent errors on a line, the first time in each case that it is reached."""
        if ((code := frame.f_code), line) in self._checked:
            return
        self._checked.add((code, line))
        with suppress(Exception):  # advice must never change a verdict
            if code not in self._checks:
                self._checks[code] = {}
                self._checks[code] = line_checks(code, self._texts)
            for check in self._checks[code].get(line, []):
                if check not in self.remarks and (remark := check(frame)):
                    self.remarks[check] = remark
