"""Run one cell of the website. This is the Python that the page's worker calls."""

import ast
import io
import json
import linecache
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from types import CodeType
from typing import Any

import tfcourse
from tfcourse.checker.advice.names import misspelt_module
from tfcourse.checker.checking import with_history
from tfcourse.checker.execution import Setting
from tfcourse.checker.files import Statement
from tfcourse.checker.kernel import LocalKernel, OnCheck, new_namespace
from tfcourse.checker.key import Key, Outcome, load_key
from tfcourse.checker.marking import Marking
from tfcourse.checker.result import Hint, Result
from tfcourse.checker.running import Unusable, failure
from tfcourse.checker.sections import Sections
from tfcourse.figures.svg import Figure
from tfcourse.figures.text import Shown

MAX_CHARACTERS = 20_000
MAX_PRINTED = 2_000_000
CELL = "<cell>"


class Stopped(BaseException):
    """Ends a cell with a plain message. `except Exception` in the cell does not catch it."""


class _Printed(io.StringIO):
    """Keeps the start of what is printed. An answer that prints much can still pass."""

    count = 0

    def write(self, text: str) -> int:
        super().write(text[: MAX_CHARACTERS - self.tell()])
        self.count += len(text)
        if self.count > MAX_PRINTED:
            raise Stopped(f"Stopped after printing {MAX_PRINTED:,} characters.")
        return len(text)


class _PageKernel(LocalKernel):
    """Remembers the error that ended the cell."""

    first_error: BaseException | None = None

    def run(self, code: CodeType, on_check: OnCheck, seconds: float = 0) -> Outcome | None:
        outcome = super().run(code, on_check)
        self.first_error = self.first_error or self.error
        return outcome


def _no_input(_prompt: str = "") -> str:
    raise Stopped("input() cannot ask questions here. Put the value in the code instead.")


def _namespace() -> dict[str, Any]:
    return {**new_namespace(), "tfcourse": tfcourse, "input": _no_input}


def run_cell(code: str, exercise: str = "", answers: str = "{}") -> str:
    """Run a cell in a fresh namespace, and return what to show as JSON.

    `answers` maps exercises to the learner's saved code, as JSON: the cell may call those.
    In the reply, `printed`, `text` and `error` are plain text. Only our own objects give `html`.
    `used` lists the saved answers that this one borrows from, and `dependents` the reverse.
    """
    printed = _Printed()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            if exercise:
                reply = _answer(Sections(json.loads(answers) | {exercise: code}), exercise)
            else:
                reply = {"html": ""} | _show(_execute(code, _namespace()))
    except BaseException as error:
        reply = _failed(error)
    if printed.count > MAX_CHARACTERS:
        note = f"Only the first {MAX_CHARACTERS:,} printed characters are shown."
        reply["text"] = f"{note}\n{reply.get('text', '')}".strip()
    return json.dumps({"printed": printed.getvalue(), **reply})


def _execute(code: str, namespace: dict[str, Any]) -> Any:
    """The value of the last line, if that is an expression, as in a notebook."""
    linecache.cache[CELL] = (len(code), None, code.splitlines(keepends=True), CELL)
    body = ast.parse(code, CELL).body
    last = body.pop() if body and isinstance(body[-1], ast.Expr) else None
    exec(compile(ast.Module(body, []), CELL, "exec"), namespace)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), CELL, "eval"), namespace)
    return None


def _answer(sections: Sections, exercise: str) -> dict[str, Any]:
    """What the cell itself showed, and the verdict that its download will get."""
    kernels: list[_PageKernel] = []

    @contextmanager
    def start(_statements: Sequence[Statement], _keys: Sequence[Key]) -> Iterator[_PageKernel]:
        kernels.append(_PageKernel(_namespace(), [exercise]))
        if len(kernels) == 1:
            yield kernels[0]
            return
        with redirect_stdout(unseen := _Printed()), redirect_stderr(unseen):
            yield kernels[-1]

    program = sections.program(exercise)
    marking = Marking(program, Setting(start, {exercise: load_key(exercise)}), [exercise])
    result, value = marking.results.get(exercise), kernels[0].value
    reply = {} if isinstance(value, Result) and value.exercise == exercise else _show(value)
    if error := kernels[0].first_error:
        reply |= _failed(error)
    elif marking.failures:
        outcome = marking.failures[min(marking.failures)]
        reply["error"] = f"{outcome.traceback}\n\n{outcome.advice}".strip()
    if result is None or not (result or exercise in program.binders):
        reply.setdefault("error", f"There is nothing to check: keep the name {exercise}.")
    elif exercise not in marking.causes:  # or the error has said it all
        reply["html"] = reply.get("html", "") + with_history(result)._repr_html_()
        reply |= {"status": result.status, "mistake": result.mistake, "mistakes": result.mistakes}
    dependents = [other for other in sections.code if exercise in sections.used_by(other)]
    return reply | {"used": sections.used_by(exercise), "dependents": dependents}


def _failed(error: BaseException) -> dict[str, Any]:
    return {"error": _explain(error), "restart": isinstance(error, MemoryError)}


def _show(value: Any) -> dict[str, Any]:
    if type(value) in (Figure, Shown, Result, Hint):
        return {"html": value._repr_html_()}
    return {} if value is None else {"text": repr(value)[:MAX_CHARACTERS]}


def _explain(error: BaseException) -> str:
    if isinstance(error, Stopped | Unusable):
        return str(error)
    if isinstance(error, SystemExit):
        return "The code called exit(), so it stopped there."
    if isinstance(error, MemoryError):
        return "That needs more memory than a web page has. Try a smaller size."
    outcome = failure(error, "")
    if isinstance(error, ModuleNotFoundError) and not misspelt_module(error.name or ""):
        return (
            f"There is no {error.name} in the page, which has NumPy and tfcourse's figures. "
            "For PyTorch or anything else, open this chapter as a notebook."
        )
    return f"{outcome.traceback}\n\n{outcome.advice}".strip()
