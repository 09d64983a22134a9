"""Run an answer on cases. Nothing here knows the right outputs."""

import ast
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import partial
from types import CodeType, FrameType
from typing import Any

import numpy as np

from tfcourse.checker.diagnosis import disturbed
from tfcourse.checker.key import Attempt, Case, Key, Outcome
from tfcourse.checker.recording import Recorder
from tfcourse.checker.watching import DRIVER_FILE, Watch, is_learners

MAX_NUMBERS = 20_000


class Unusable(Exception):
    """The answer is not in the form that the exercise asks for. The message says how.

    A mistake is recognised by its `fault`, if it makes a driver raise this with one.
    """

    def __init__(self, message: str = "", fault: str = "") -> None:
        super().__init__(message)
        self.fault = fault


def run_answer(answer: Callable[..., Any], key: Key) -> Attempt:
    """Run an answer on a key's cases and probes. Its expected values are never read."""
    run, watch = runner(answer, key.name, key.driver), Watch(key, answer)
    outcomes, recorder = [], Recorder(answer)
    for case in key.cases:
        # Watching slows an answer down, so only the smallest case and the largest are watched.
        watched = case is key.cases[0] or case is key.cases[-1]
        with watch.watching() if watched else nullcontext(), recorder.recording():
            outcome = run(case)
        outcomes.append(replace(outcome, steps=recorder.steps()))
    probed = [run(disturbed(key.cases[probe.case], probe)) for probe in key.probes]
    return Attempt(
        outcomes,
        probed,
        watch.shortcut,
        tuple(watch.uses),
        key.kind != "find the bug" or _edited(answer, key),
    )


def _edited(answer: Callable[..., Any], key: Key) -> bool:
    def essence(code: Any) -> list[Any]:
        if not isinstance(code, CodeType):
            return [code]
        return [code.co_code, code.co_names, *map(essence, code.co_consts)]

    # A notebook compiles each statement alone, and a script all together, to different bytecode.
    whole = ast.parse(key.starter)
    modules = [
        compile(each, "<starter>", "exec") for each in (whole, ast.Module(whole.body[-1:], []))
    ]
    starters = [essence(each) for module in modules for each in module.co_consts]
    return essence(getattr(answer, "__code__", answer)) not in starters


def runner(answer: Callable[..., Any], name: str, driver: str) -> Callable[[Case], Outcome]:
    """A way to run one case. `driver` is the source of `drive(answer, **inputs)`, if any."""
    namespace: dict[str, Any] = {"drive": _call_directly}
    exec(compile(driver, DRIVER_FILE, "exec"), namespace)
    return partial(_run_case, answer, name, namespace["drive"])


def _call_directly(answer: Callable[..., Any], /, **inputs: Any) -> Any:
    return answer(*inputs.values())  # by position, so a renamed parameter costs nothing


@contextmanager
def _own_random_stream() -> Iterator[None]:
    """Building a module draws random weights, which must not shift the notebook's later cells."""
    if torch := sys.modules.get("torch"):
        with torch.random.fork_rng(devices=[]):
            yield
    else:
        yield


def _run_case(
    answer: Callable[..., Any], name: str, drive: Callable[..., Any], case: Case
) -> Outcome:
    inputs = deepcopy(case.inputs)
    try:
        # The verdict speaks of NaN better than a warning does.
        with np.errstate(all="ignore"), _own_random_stream():
            value = _as_array(drive(answer, **inputs))
    except Unusable as problem:
        return Outcome(complaint=str(problem), fault=problem.fault)
    except (Exception, SystemExit) as error:
        return failure(error, getattr(answer, "__qualname__", name))
    changed = tuple(key for key in inputs if not _same(inputs[key], case.inputs[key]))
    return Outcome(value=value, changed=changed)


def failure(error: BaseException, answer_name: str) -> Outcome:
    """An exception as an outcome, with only the learner's own lines of its traceback."""
    if isinstance(error, SyntaxError):
        place = f"line {error.lineno}: {(error.text or '').strip()}"
        return Outcome(error=type(error).__name__, complaint=error.msg or "", where=place)
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [(frame, line) for frame, line in frames if is_learners(frame)]
    where = dict.fromkeys(_show_frame(frame, line) for frame, line in own[-3:])
    raised_in = frames[-1][0].f_code.co_qualname if frames else ""
    return Outcome(
        error=type(error).__name__,
        complaint=str(error)[:500],
        where="\n".join(where),
        unfinished=isinstance(error, NotImplementedError)
        and f"{raised_in}.".startswith(f"{answer_name}."),
    )


def _show_frame(frame: FrameType, line: int) -> str:
    code = frame.f_code
    place = f"line {line}" + ("" if code.co_name == "<module>" else f", in {code.co_name}")
    text = linecache.getline(code.co_filename, line).strip()
    return f"{place}: {text}" if text else place


def _as_array(value: Any) -> np.ndarray:
    if value is None:
        raise Unusable("It returned None. Is a `return` missing?")
    if hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    try:
        array = np.array(value)
    except (ValueError, TypeError, RuntimeError):
        array = np.array(None)
    if array.dtype == object and isinstance(value, tuple | list) and len(value) < 9:
        shapes = [str(tuple(each.shape)) for each in value if hasattr(each, "shape")]
        if len(shapes) == len(value):
            raise Unusable(f"It returned arrays of different shapes: {' and '.join(shapes)}.")
    if array.size > MAX_NUMBERS:
        raise Unusable(f"It returned shape {array.shape}: far more numbers than are expected.")
    if array.dtype.kind == "c":
        raise Unusable("It returned complex numbers, where real ones are expected.")
    if array.dtype.kind not in "biuf":
        raise Unusable(
            f"It returned a value of type `{type(value).__name__}`, "
            "where one number or one array of numbers is expected."
        )
    return array


def _same(after: Any, before: Any) -> bool:
    if isinstance(before, dict):
        return after.keys() == before.keys() and all(_same(after[k], before[k]) for k in before)
    return bool(np.array_equal(after, before))
