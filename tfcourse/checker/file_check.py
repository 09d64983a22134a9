"""Check every answer in a saved file."""

import _thread
import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path

from tfcourse.checker.blame import blame
from tfcourse.checker.checking import check
from tfcourse.checker.extraction import Program, unreadable_answer
from tfcourse.checker.files import read_statements
from tfcourse.checker.key import exercise_names, load_key, use_keys
from tfcourse.checker.result import Result
from tfcourse.checker.running import failure
from tfcourse.utils.errors import UserError

TOO_SLOW = "Stopped after {:g} seconds. Does a loop never end?"
UNLOADABLE = "A line that this answer needs failed to run."


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


def check_file(path: Path, seconds: float = 20) -> list[Result]:
    """A result for each exercise that a notebook or script defines, in the file's order.

    This runs the file's code in this process, so it is for files that you trust.
    """
    if (
        path.parent / "assignment.json"
    ).exists():  # a class's folder, perhaps with its own exercises
        use_keys(path.parent / "keys")
    program = Program(read_statements(path))
    names = [name for name in program.binders if name in exercise_names() and program.defines(name)]
    if not names:
        raise UserError(
            f"{path} has no answers: an answer is a function or class named after its exercise "
            f"(such as {', '.join(exercise_names()[-3:])})."
        )
    if any(load_key(name).library == "PyTorch" for name in names):
        import_module("torch")  # slow the first time, and not the answer's fault
    with _as_quiet_script(path):
        return [_check_in_time(program, name, seconds) for name in names]


@contextmanager
def _as_quiet_script(path: Path) -> Iterator[None]:
    """Let the code import its neighbours, but not print over the report or wait for input."""
    folder, stdin = str(path.resolve().parent), sys.stdin
    sys.path.append(folder)
    sys.stdin = io.StringIO()
    try:
        with redirect_stdout(_Discard()), redirect_stderr(_Discard()):
            yield
    finally:
        sys.stdin = stdin
        sys.path.remove(folder)


def _check_in_time(program: Program, name: str, seconds: float) -> Result:
    expired = threading.Event()

    def stop() -> None:
        expired.set()
        _thread.interrupt_main()  # works on Windows too, unlike an alarm

    # A process started in the background ignores interrupts, this one included.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(seconds, stop)
    timer.start()
    try:
        return _check(program, name)
    except KeyboardInterrupt:
        if not expired.is_set():
            raise
        return Result(name, "wrong", TOO_SLOW.format(seconds))
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)


def unloadable(name: str, error: BaseException) -> Result:
    """The verdict on an answer whose definition could not even be run."""
    outcome, summary = failure(error, name), UNLOADABLE
    if (broken := unreadable_answer(error)) not in ("", name):
        summary = blame(broken, "Python cannot read it.")
    elif isinstance(error, SyntaxError):
        summary = "Python cannot read this answer, or code it uses."
    return Result(name, "wrong", f"{summary} {outcome.advice}".strip(), outcome.traceback)


def _check(program: Program, name: str) -> Result:
    try:
        answer = program.load(name)
    except (Exception, SystemExit) as error:
        return unloadable(name, error)
    if not callable(answer):
        return Result(name, "wrong", f"`{name}` should be a function or a class.")
    return check(answer, exercise=name)
