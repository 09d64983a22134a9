"""Tell an untouched starter from an attempt that still holds the starter's `raise`."""

import ast
from types import CodeType

from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.source import last_name

_STARTERS_NAMES = {"NotImplementedError", "super", "__init__", "print"}


def is_blank(node: ast.AST | None, starter: str = "") -> bool:
    """Whether a definition has the starter's `raise`, and no code of the learner's."""
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        return False
    lines = _statements(node)
    if not any(map(_is_placeholder, lines)):
        return False
    given = [line for each in ast.parse(starter).body for line in _statements(each)]
    known = set(map(ast.dump, given))
    return not any(_is_work(line) and ast.dump(line) not in known for line in lines)


def _statements(node: ast.AST) -> list[ast.stmt]:
    if isinstance(node, ast.ClassDef):
        return [line for method in node.body for line in _statements(method)]
    return node.body if isinstance(node, ast.FunctionDef) else []


def _is_placeholder(line: ast.AST | None) -> bool:
    return isinstance(line, ast.Raise) and last_name(line.exc) == "NotImplementedError"


def _is_work(line: ast.stmt) -> bool:
    """A docstring, or a `print` to look at the inputs, is not yet an attempt."""
    if isinstance(line, ast.Expr):
        calls = [last_name(each) for each in ast.walk(line) if isinstance(each, ast.Call)]
        sums = any(isinstance(each, ast.BinOp) for each in ast.walk(line))
        return sums or not set(calls) <= _STARTERS_NAMES
    return not (isinstance(line, ast.Pass) or _is_placeholder(line))


def is_starter(context: ErrorContext, name: str, starter: str) -> bool:
    """Whether the exception is that of the named answer's starter, with nothing added."""
    if not context.raised(NotImplementedError) or not context.frames:
        return False
    code = context.frames[-1].f_code
    if not f"{code.co_qualname}.".startswith(f"{name}."):
        return False
    for outer in context.tree.around(context.node):
        if getattr(outer, "name", "") == name.rpartition(".")[2]:
            return is_blank(outer, starter)
    return not _shows_work(code, starter)


def _shows_work(code: CodeType, starter: str) -> bool:
    """Without source. Code that is never reached still leaves its names behind."""
    given = {last_name(node) for node in ast.walk(ast.parse(starter))}
    names = {*code.co_names, *code.co_varnames[code.co_argcount :]}
    return bool(names - given - _STARTERS_NAMES)


def leftover(context: ErrorContext) -> str:
    """The starter's `raise NotImplementedError` was reached."""
    if not context.raised(NotImplementedError) or not context.frame or context.inside:
        return ""
    code, function = context.frame.f_code, context.function
    unwritten = f"`{code.co_name}` is not written yet: replace its `raise` with your code."
    delete = "The starter's `raise NotImplementedError` is still there"
    if function is None:
        return f"{delete}. Delete that line." if _shows_work(code, "") else unwritten
    if context.node not in function.body:
        return ""  # under an `if`, it may well be meant
    if is_blank(function):
        return unwritten
    if any(_is_work(line) for line in function.body if line.lineno > context.frame.f_lineno):
        return f"{delete}, so the code below it never runs. Delete that line."
    returns = any(isinstance(each, ast.Return) for each in ast.walk(function))
    if function.name == "__init__":
        return f"{delete}, below your code. Delete that line."
    if returns:
        return (
            f"{delete}, and this input reached it without meeting a `return`. Delete that line, "
            "and make sure that every path returns a result."
        )
    return f"{delete}, below your code. Delete that line, and `return` your result."
