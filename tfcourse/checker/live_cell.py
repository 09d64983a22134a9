"""Run one cell of the website. This is the Python that the page's worker calls."""

import ast
import io
import json
import linecache
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from types import CodeType
from typing import Any

import tfcourse
from tfcourse.checker.advice.names import misspelt_module
from tfcourse.checker.checking import hint, judged_by, with_history
from tfcourse.checker.execution import Setting
from tfcourse.checker.files import Statement
from tfcourse.checker.fresh_state import isolated
from tfcourse.checker.integer_overflow import CAUSE, OverflowSearch, is_too_wide
from tfcourse.checker.kernel import LocalKernel, OnCheck, new_namespace
from tfcourse.checker.key import Key, Outcome, load_key
from tfcourse.checker.marking import Marking
from tfcourse.checker.recognition import agree
from tfcourse.checker.result import Hint, Result
from tfcourse.checker.running import Unusable, failure
from tfcourse.checker.sections import Sections
from tfcourse.figures.svg import Figure
from tfcourse.figures.text import Shown

MAX_CHARACTERS = 20_000
MAX_PRINTED = 2_000_000
MAX_SECONDS_TO_REPEAT = 2
CELL = "<cell>"


class Stopped(BaseException):
    """Ends a cell with a plain message. `except Exception` in the cell does not catch it."""


class _Printed(io.StringIO):
    """Keeps the start of what is printed. An answer that prints much can still pass."""

    def __init__(self, on_print: Callable[[str], None] | None = None) -> None:
        super().__init__()
        self.count, self.on_print = 0, on_print

    def write(self, text: str) -> int:
        super().write(kept := text[: MAX_CHARACTERS - self.tell()])
        if kept and self.on_print:
            self.on_print(kept)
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


@contextmanager
def _hints_from(giver: Callable[[Any], Hint]) -> Iterator[None]:
    before = tfcourse.hint
    vars(tfcourse)["hint"] = giver
    try:
        yield
    finally:
        vars(tfcourse)["hint"] = before


@contextmanager
def _unseen() -> Iterator[None]:
    """For a second run, which must print nothing and use up no hint."""
    printed = _Printed()
    with redirect_stdout(printed), redirect_stderr(printed), _hints_from(lambda _: Hint()):
        yield


def run_afresh(code: str, exercise: str, answers: str, on_print: Callable[[str], None]) -> str:
    """`run_cell`, leaving nothing behind for the next run."""
    return json.dumps(isolated(lambda: _reply(code, exercise, answers, on_print)))


def run_cell(code: str, exercise: str = "", answers: str = "{}") -> str:
    """Run a cell in a fresh namespace, and return what to show as JSON.

    `answers` maps exercises to the learner's saved code, as JSON: the cell may call those.
    In the reply, `printed`, `text` and `error` are plain text. Only our own objects give `html`.
    `used` lists the saved answers that this one borrows from, and `dependents` the reverse.
    """
    return json.dumps(_reply(code, exercise, answers, None))


def _reply(
    code: str, exercise: str, answers: str, on_print: Callable[[str], None] | None
) -> dict[str, Any]:
    printed, hints = _Printed(on_print), dict[Any, Hint]()

    def one_hint(exercise: Any) -> Hint:
        """A call inside an answer is made for each input, and must not give them all away."""
        name = getattr(exercise, "__name__", exercise)
        return hints.get(name) or hints.setdefault(name, hint(exercise))

    try:
        with redirect_stdout(printed), redirect_stderr(printed), _hints_from(one_hint):
            if exercise:
                reply = _answer(Sections(json.loads(answers) | {exercise: code}), exercise)
            else:
                reply = _try_it(code)
    except BaseException as error:
        reply = _failed(error)
    if printed.count > MAX_CHARACTERS:
        note = f"Only the first {MAX_CHARACTERS:,} printed characters are shown."
        reply["text"] = f"{note}\n{reply.get('text', '')}".strip()
    # A hint shows wherever it was asked for, and not only from the last line.
    cards = [each._repr_html_() for each in hints.values() if each not in printed.getvalue()]
    html = reply.get("html", "")
    reply["html"] = "".join(card for card in cards if card not in html) + html
    return {"printed": printed.getvalue(), **reply}


def _try_it(code: str) -> dict[str, Any]:
    started = time.monotonic()
    try:
        reply = _show(_execute(code, _namespace()))
    except Exception as error:
        reply = _failed(error)
    quick = time.monotonic() - started < MAX_SECONDS_TO_REPEAT
    if quick and "numpy" in code and not reply.get("restart"):
        overflow = _first_overflow(OverflowSearch(_namespace()), code, {})
        if overflow and CAUSE not in reply.get("error", ""):
            reply["html"] = reply.get("html", "") + Hint(overflow)._repr_html_()
    return reply


def _first_overflow(search: OverflowSearch, code: str, borrowed: dict[str, str]) -> str:
    with _unseen(), judged_by(lambda _, name: Result(name, "passed", "")):
        return search.run(code, borrowed)


def _with_overflow(result: Result, sections: Sections) -> Result:
    """Where 32 bits are too few, that is the cause, and any other diagnosis is of its debris."""
    name, search = result.exercise, OverflowSearch(_namespace())
    borrowed = {each: sections.code[each] for each in reversed(sections.used_by(name))}
    if not any("numpy" in code for code in [sections.code[name], *borrowed.values()]):
        return result
    found = _first_overflow(search, sections.code[name], borrowed)
    if result.status == "wrong" and not found:
        with _unseen():
            cases = search.run_cases(key := load_key(name))
        found = next((overflow for overflow, _ in cases if overflow), "")
        others_right = all(
            overflow or (outcome and agree(key, outcome.value, expected))
            for (overflow, outcome), expected in zip(cases, key.expected, strict=True)
        )
        if found and others_right:
            return Result(name, "wrong", found, result.evidence)
    return replace(result, summary=f"{found}\n\n{result.summary}") if found else result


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
        with _unseen():
            yield kernels[-1]

    started = time.monotonic()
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
        if time.monotonic() - started < MAX_SECONDS_TO_REPEAT or _is_a_count(exercise):
            result = _with_overflow(result, sections)
        reply["html"] = reply.get("html", "") + with_history(result)._repr_html_()
        reply |= {"status": result.status, "mistake": result.mistake, "mistakes": result.mistakes}
    dependents = [other for other in sections.code if exercise in sections.used_by(other)]
    return reply | {"used": sections.used_by(exercise), "dependents": dependents}


def _is_a_count(exercise: str) -> bool:
    return load_key(exercise).expected[0].dtype.kind == "i"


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
    return f"{outcome.traceback}\n\n{CAUSE if is_too_wide(error) else outcome.advice}".strip()
