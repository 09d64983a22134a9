"""Run one cell of the website. This is the Python that the page's worker calls."""

import ast
import io
import json
import linecache
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import tfcourse
from tfcourse.checker.advice.names import misspelt_module
from tfcourse.checker.blame import blame
from tfcourse.checker.extraction import Program, unreadable_answer
from tfcourse.checker.files import SECTION, parse_cells, quotable
from tfcourse.checker.result import Hint, Result
from tfcourse.checker.running import Unusable, failure
from tfcourse.figures.svg import Figure
from tfcourse.figures.text import Shown

MAX_CHARACTERS = 20_000
CELL = "<cell>"


class Stopped(BaseException):
    """Ends a cell with a plain message. `except Exception` in the cell does not catch it."""


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        remaining = MAX_CHARACTERS - self.tell()
        super().write(text[:remaining])
        if len(text) > remaining:
            raise Stopped(f"Stopped after printing {MAX_CHARACTERS:,} characters.")
        return len(text)


class _Broken:
    """Stands in for a saved answer that cannot be loaded, and says so if it is ever called."""

    def __init__(self, name: str, error: Exception) -> None:
        outcome = failure(error, name)
        place = "".join(f" at `{line}`" for line in outcome.where.splitlines()[-1:])
        self.message = blame(name, f"It stops with `{outcome.error}`{place}. {outcome.advice}")

    def __call__(self, *_arguments: Any, **_keywords: Any) -> None:
        raise Unusable(self.message.strip())


def _no_input(_prompt: str = "") -> str:
    raise Stopped("input() cannot ask questions here. Put the value in the code instead.")


def run_cell(code: str, exercise: str = "", answers: str = "{}") -> str:
    """Run a cell in a fresh namespace, and return what to show as JSON.

    `answers` maps exercises to the learner's saved code, as JSON: the cell may call those.
    In the reply, `printed`, `text` and `error` are plain text. Only our own objects give `html`.
    """
    namespace: dict[str, Any] = {"__name__": "__main__", "tfcourse": tfcourse, "input": _no_input}
    printed, reply = _Printed(), {}
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            others = {name: text for name, text in json.loads(answers).items() if name != exercise}
            namespace |= _earlier_answers(code, others) if exercise else {}
            value = _execute(code, namespace)
            if exercise and not (isinstance(value, Result) and value.exercise == exercise):
                reply = _show(value)
                if not callable(namespace.get(exercise)):
                    raise Stopped(f"There is nothing to check: keep the name {exercise}.")
                value = tfcourse.check(namespace[exercise], exercise=exercise)
            shown = _show(value)
            reply |= shown | {"html": reply.get("html", "") + shown.get("html", "")}
            if exercise:
                reply |= {"status": value.status, "mistake": value.mistake}
                reply["mistakes"] = value.mistakes
    except BaseException as error:
        reply = {"error": _explain(error), "restart": isinstance(error, MemoryError)}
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


def _earlier_answers(code: str, saved: dict[str, str]) -> dict[str, Any]:
    """The saved answers that `code` names without defining, read as their download would be."""
    found: dict[str, Any] = {}
    if wanted := Program(parse_cells([code], CELL)).undefined() & set(saved):
        cells = [f"{SECTION}answer-{name} \n{text}" for name, text in saved.items()]
        program = Program(quotable(parse_cells(["import tfcourse", *cells], "<saved>")))
        for name in sorted(wanted):
            try:
                found |= {name: program.load(name)} if program.defines(name) else {}
            except Exception as error:
                found[name] = _Broken(unreadable_answer(error) or name, error)
    return found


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
