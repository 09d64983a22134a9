"""Methods that `Program` had. Their imports wait, since they lead back to its module."""

import codeop
from types import CodeType
from typing import Any


def load(program: Any, name: str) -> Any:
    """The named answer."""
    from tfcourse.checker import loading

    return loading.load(program, name)


def compiled(program: Any, name: str) -> list[CodeType]:
    """The statements that a name depends on, ready to be run in order."""
    from tfcourse.checker.kernel import compile_statement

    indices, compiler = sorted(program.needed_by([name])), codeop.Compile()
    return [compile_statement(program.statements[index], compiler) for index in indices]
