"""Why an answer gave no result."""

import ast
from contextlib import suppress
from types import CodeType
from typing import Any

import numpy as np

from tfcourse.checker.advice.source import definition, last_name, own_nodes, quote, tree_of
from tfcourse.checker.advice.tracing import Tracer
from tfcourse.checker.advice.values import is_class, is_function, is_layer, is_many

_IN_PLACE = ("append", "extend", "sort", "reverse", "insert", "update", "fill", "resize", "shuffle")


def missing_result(answer: Any, tracer: Tracer, returned_none: bool) -> str:
    """Why the answer returned None, if it is known to have done so."""
    with suppress(Exception):
        code = getattr(answer, "forward", answer).__code__
        lines = [line for each, line, nested in tracer.none_returns if each is code and not nested]
        if lines or returned_none:
            line = lines[-1] if lines else 0
            passed_on = _returned_on(definition(code), line)
            for helper, last, nested in tracer.none_returns[::-1]:
                if (
                    nested
                    and isinstance(passed_on, ast.Call)
                    and last_name(passed_on) == helper.co_name
                ):
                    return why_none(helper, last)
            return why_none(code, line)
    return ""


def _returned_on(function: ast.FunctionDef | None, line: int) -> ast.expr | None:
    for node in own_nodes(function) if function else ():
        if isinstance(node, ast.Return) and node.lineno <= line <= (node.end_lineno or 0):
            return node.value or ast.Constant(None)
    return None


def without_result(node: ast.AST | None) -> str:
    """If this is a call that is known to return None, a sentence that says so."""
    if not isinstance(node, ast.Call):
        return ""
    name = last_name(node)
    if name == "print":
        return "`print` only shows a value, and returns None. Use the value itself."
    if name in ("backward", "step", "zero_grad"):
        return f"`{name}` returns None, so call it on a line of its own, and do not assign it."
    owner = last_name(getattr(node.func, "value", None))
    if name in _IN_PLACE and isinstance(node.func, ast.Attribute) and owner not in ("np", "numpy"):
        return (
            f"`{name}` changes {quote(node.func.value)} in place and returns None, so call it on a "
            "line of its own, and do not use its result."
        )
    return ""


def why_none(code: CodeType, line: int) -> str:
    """Why a function returned None, having last been on this line. 0 is an unknown line."""
    function, name = definition(code), f"`{code.co_name}`"
    if function is None:
        return ""
    nodes = list(own_nodes(function))
    if not any(isinstance(each, ast.Return) for each in nodes):
        return f"{name} has no `return`{_in_place_of_return(code, function)}"
    if not line:
        return ""
    if (returned := _returned_on(function, line)) is None:
        return (
            f"For this input, {name} came to its end without reaching a `return`. Every path "
            "through your `if`s and loops must meet one: check their conditions and indentation."
        )
    if isinstance(returned, ast.Constant):
        return f"The `return` on line {line} has nothing after it but None. Put your result there."
    sources = [
        each.value
        for each in nodes
        if isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) == ast.unparse(returned)
    ]
    reason = next(filter(None, map(without_result, [returned, *sources])), "")
    return f"Line {line} returns {quote(returned)}, which is None. {reason}".strip()


def _in_place_of_return(code: CodeType, function: ast.FunctionDef) -> str:
    outside = getattr(tree_of(code).parents[function], "body", [function])
    if any(isinstance(each, ast.Return) for each in outside[outside.index(function) + 1 :][:1]):
        return " of its own: the one below it is not indented far enough to belong to it."
    match function.body[-1]:
        case ast.Expr(ast.Call(ast.Name("print"))):
            return ": `print` only shows a value. Write `return` to hand it back to the caller."
        case ast.Assign([ast.Name(name)]) | ast.AugAssign(ast.Name(name)):
            return f", so `{name}` is worked out and then lost. End by returning your result."
        case ast.FunctionDef(name):
            return f": it defines `{name}` inside itself, but never calls it."
        case ast.Expr(ast.Constant()) | ast.Pass():
            return ". Write your code in it, and end by returning the result."
    return ", so it hands nothing back. End it with `return` and your result."


def not_numbers(value: Any) -> str:
    """Why a returned value is not the numbers that it was meant to be."""
    if type(value) is np.ndarray and value.dtype == object:
        value = value.ravel().tolist()
    items = list(value) if type(value) in (list, tuple) else [value]
    where = "The result holds" if type(value) in (list, tuple) else "It returns"
    for each in items:
        if is_function(each) or is_class(each):
            if (name := each.__name__) == "<lambda>":
                return f"{where} a function itself, without calling it. Call it, with brackets."
            return (
                f"{where} `{name}` itself, without calling it. Add brackets, as in `{name}(...)`."
            )
        if is_layer(each):
            return f"{where} a layer, and not its output. Call the layer on a tensor."
        if each is None and value is not None:
            return f"{where} None, which is what a function gives when it has no `return`."
        if type(each).__name__ in ("generator", "map", "zip", "filter"):
            return f"{where} a recipe for values, and not the values. Collect them with `list`."
        if type(each) is str:
            return f"{where} text. Return the numbers themselves, without quotes or formatting."
        if type(each) is set:
            return f"{where} a set, which curly brackets make. Use round or square ones."
    if type(value) is tuple and len(value) > 1 and all(map(is_many, value)):
        return "A comma after `return` hands back several values. Return only those asked for."
    if len({type(each) in (list, tuple) or getattr(each, "ndim", 0) > 0 for each in items}) > 1:
        return "The result mixes single numbers with lists or arrays, so it makes no one array."
    return ""
