"""Take one definition out of a program, into a notebook or a cell that is running."""

import codeop
from collections.abc import Sequence
from types import CodeType
from typing import Any

from tfcourse.checker.checking import verdict
from tfcourse.checker.extraction import Program
from tfcourse.checker.kernel import LocalKernel, compile_statement, new_namespace
from tfcourse.checker.result import Result


def load(program: Program, name: str) -> Any:
    """What a name means at the end of a program, or at its last check if it passes there.

    Only what the name depends on is run. If that leaves it undefined, the error is raised.
    """
    needed = sorted(program.needed_by([name]))
    checks = [index for index in program.checks.get(name, []) if index not in program.starters]
    if checks and needed and checks[-1] < needed[-1]:
        answer = _run(program, [i for i in needed if i < checks[-1]], name)[0].answers[name]
        if answer is not None and verdict(answer, name):
            return answer
    kernel, errors = _run(program, needed, name)
    last = max(set(program.answers(name)).intersection(needed), default=None)
    answer = kernel.answers[name]
    if last in errors and not (answer and name in program.keys and verdict(answer, name)):
        raise errors[last] if program.statements[last].node is None else errors[min(errors)]
    if answer is None and name not in kernel.namespace:
        raise errors[min(errors)] if errors else NameError(f"name {name!r} is not defined")
    return kernel.namespace[name] if answer is None else answer


def compiled(program: Program, name: str) -> list[CodeType]:
    """The statements that a name depends on, ready to be run in order."""
    statements = [program.statements[index] for index in sorted(program.needed_by([name]))]
    compiler = codeop.Compile()
    return [compile_statement(statement, compiler) for statement in statements]


def _run(
    program: Program, indices: Sequence[int], name: str
) -> tuple[LocalKernel, dict[int, BaseException]]:
    kernel, compiler = LocalKernel(new_namespace(), [name]), codeop.Compile()
    errors: dict[int, BaseException] = {}
    for index in indices:
        try:
            code = compile_statement(program.statements[index], compiler)
        except SyntaxError as error:
            errors[index] = error
            continue
        kernel.run(code, lambda exercise: Result(exercise, "passed", "Not checked here."))
        if isinstance(kernel.error, KeyboardInterrupt):
            raise kernel.error
        if kernel.error:
            errors[index] = kernel.error
    return kernel, errors
