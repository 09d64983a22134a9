"""Follow an answer as it runs, so that advice never has to run any of it again."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType
from typing import Any

from tfcourse.checker.advice.remarks import Suspect, suspects
from tfcourse.checker.watching import DRIVER_FILE, is_learners

MAX_EVENTS = 600
"""Of one case. Past this the answer is in a long loop, and following it would cost time."""


class Witness:
    """What was seen while an answer ran.

    Attributes:
        remarks: A sentence on each accident that was seen to happen.
        results: What the learner's code returned to the checker in this case.
        gave_none: The learner's functions that returned None in this case, the last one last,
            each with its last line, and whether the learner's own code had called it.
    """

    def __init__(self) -> None:
        self.results: list[Any] = []
        self.remarks: dict[Suspect, str] = {}
        self.gave_none: list[tuple[CodeType, int, bool]] = []
        self._returned: dict[tuple[FrameType, int], Any] = {}
        self._suspects: dict[CodeType, dict[int, list[Suspect]]] = {}
        self._seen: set[tuple[CodeType, int]] = set()
        self._other: Callable[..., Any] | None = None
        self._events = 0

    @contextmanager
    def following(self, beside: object) -> Iterator[None]:
        """Follow one case. Python has one tracer, which is shared with `beside` and no other."""
        self.gave_none, self._returned, self._seen, self._events = [], {}, set(), 0
        self.results, self._other = [], sys.gettrace()
        if self._other is not None and getattr(self._other, "__self__", None) is not beside:
            yield
            return
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(None)
            self._returned = {}

    @property
    def saw_all(self) -> bool:
        """Whether it has followed this case all the way, so that what it holds is up to date."""
        return bool(sys.gettrace() == self._on_call) and self._events <= MAX_EVENTS

    def returned_to(self, frame: FrameType) -> list[tuple[int, Any]]:
        """The last result of each call that a frame made, by the call's instruction."""
        items = list(self._returned.items()) if self.saw_all else []
        return [(offset, value) for (caller, offset), value in items if caller is frame]

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        other = self._other and self._other(frame, event, argument)
        if self._events > MAX_EVENTS:
            return other
        code, caller = frame.f_code, frame.f_back
        own = is_learners(frame)
        if not (own or code.co_filename == DRIVER_FILE or code.co_name == "_wrapped_call_impl"):
            return other
        raising = False

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal other, raising
            other = other and other(frame, event, argument)
            self._events += own
            if self._events > MAX_EVENTS:
                frame.f_trace = other
                return other
            if event == "line" and own:
                self._inspect(frame)
            elif event == "return" and caller and not raising:
                self._returned[caller, caller.f_lasti] = argument
                if own and code.co_name not in ("__init__", "<genexpr>", "<module>"):
                    self._note_result(frame, argument)
            raising = event == "exception"  # a frame that an error leaves also "returns" None
            return on_event

        return on_event

    def _note_result(self, frame: FrameType, result: Any) -> None:
        inner = False
        for caller, _ in traceback.walk_stack(frame.f_back):
            if caller.f_code.co_name == "_run_case":
                break
            inner = inner or is_learners(caller)
        if not inner:
            self.results.append(result)
        if result is None:
            self.gave_none.append((frame.f_code, frame.f_lineno, inner))

    def _inspect(self, frame: FrameType) -> None:
        code, line = frame.f_code, frame.f_lineno
        with suppress(Exception):  # advice must never change a verdict
            if code not in self._suspects:
                self._suspects[code] = {}
                self._suspects[code] = suspects(code)
            if (code, line) not in self._seen:
                self._seen.add((code, line))
                for suspect in self._suspects[code].get(line, []):
                    if suspect not in self.remarks and (remark := suspect(frame)):
                        self.remarks[suspect] = f"On line {line}, {remark}"
