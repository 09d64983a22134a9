"""Silent errors in the use of arrays. Each rule gives a clause to follow "On line 3,"."""

import ast
import builtins
from typing import Any

import numpy as np

from tfcourse.checker.advice.evaluating import Value
from tfcourse.checker.advice.source import last_name, quote
from tfcourse.checker.advice.values import (
    describe,
    is_array,
    is_float,
    is_many,
    is_tensor,
)

TRANSPOSE = (
    "NumPy's `transpose` takes the new order of all the axes, unlike PyTorch's, which swaps two. "
    "To swap two, use `swapaxes`."
)
DOT = "`dot` does not pair up the leading axes of two batches, as `@` does. Use `@`."


def list_plus_array(node: ast.BinOp | ast.AugAssign, value: Value) -> str:
    """`+` to join a list to an array."""
    pair = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
    left, right = map(value, pair)
    appends = isinstance(node, ast.AugAssign) and type(left) is list
    if appends or {type(left), type(right)} != {list, np.ndarray}:
        return ""
    return not_joined(pair[0] if type(left) is np.ndarray else pair[1])


def not_joined(array: ast.expr) -> str:
    """The clause on `+` between an array and a list, whether or not their shapes fit."""
    return (
        f"{quote(array)} is an array, so `+` adds the list's numbers to its own, and does not join "
        "the two as it would two lists. To join them, use `np.append` or `np.concatenate`."
    )


def star(node: ast.BinOp, value: Value) -> str:
    """`*` for a matrix product, or on a list."""
    if last_name(node.right) in ("T", "mT", "swapaxes", "transpose"):
        left, right = value(node.left), value(node.right)
        if is_many(left) and is_array(right) and right.ndim > 1 and fit_product(left, right):
            return (
                f"`*` in {quote(node)} multiplies element by element. "
                "If you meant a matrix product, write `@`."
            )
    for side, other in [(node.left, node.right), (node.right, node.left)]:
        named = isinstance(side, ast.Name) and type(value(side)) is list
        if named and type(value(other)) is int:
            return (
                f"{quote(side)} is a list, so `*` repeats it, and does not multiply its numbers. "
                "For arithmetic, make it an array with `np.array`."
            )
        rows = isinstance(side, ast.List) and len(side.elts) == 1
        if rows and type(value(side)[0]) is list and type(value(other)) is int:
            return (
                f"{quote(node)} holds one list many times over, so writing into one row changes "
                "them all. Start from an array, such as `np.zeros` makes."
            )
    return ""


def fit_product(left: Any, right: Any) -> bool:
    """Whether the inner lengths of a matrix product agree."""
    return bool(left.shape[-1] == right.shape[-min(2, right.ndim)])


def batch_transposed(node: ast.Attribute, value: Value) -> str:
    """`.T` on more than two axes."""
    array = value(node.value)
    return reversed_axes(node, array) if is_array(array) and array.ndim > 2 else ""


def reversed_axes(node: ast.expr, array: Any) -> str:
    """The clause on transposing a batch, whether or not that led to an error."""
    shape = tuple(array.shape)
    swap = "transpose" if is_tensor(array) else "swapaxes"
    return (
        f"{quote(node)} reverses all {len(shape)} axes, turning shape {shape} into {shape[::-1]}. "
        f"To swap only the last two, use `.{swap}(-2, -1)`."
    )


def first_axis(node: ast.Call, value: Value) -> str:
    """Python's own `max`, `min` or `sum` on a table."""
    name, array = last_name(node), value(node.args[0])
    if value(node.func) is not getattr(builtins, name) or not is_array(array) or array.ndim < 2:
        return ""
    return (
        f"Python's own `{name}` works along the first axis only, and {quote(node.args[0])} is "
        f"{describe(array)}. Use the array's `.{name}` method, which lets you choose the axis."
    )


def unmoved_axes(node: ast.Call, value: Value) -> str:
    """NumPy's `transpose`, called as PyTorch's is."""
    array = value(node.func.value) if isinstance(node.func, ast.Attribute) else None
    if type(array) is not np.ndarray or array.ndim != 2:
        return ""
    if [value(each) for each in node.args] not in ([-2, -1], [0, 1]):
        return ""
    return f"{quote(node)} moves nothing: {TRANSPOSE}"


def dot(node: ast.Call, value: Value) -> str:
    """`dot` on a batch."""
    right = value(node.args[-1])
    return DOT if type(right) is np.ndarray and right.ndim > 2 else ""


def flattened(node: ast.Call, value: Value) -> str:
    """`np.append` on a table, with no axis."""
    arrays = [each for each in map(value, node.args) if is_array(each) and each.ndim > 1]
    if value(node.func) is not np.append or not arrays:
        return ""
    return (
        f"`np.append` has no `axis`, so it flattens shape {arrays[0].shape} into one row of "
        "numbers. To keep the shape, say which axis to join along."
    )


def truncated(node: ast.Assign, value: Value) -> str:
    """A fraction stored in an array of whole numbers."""
    target = node.targets[0]
    array = value(target.value) if isinstance(target, ast.Subscript) else None
    if type(array) is not np.ndarray or array.dtype.kind not in "iu":
        return ""
    stored = value(node.value)
    if not is_float(stored) or np.all(stored % 1 == 0):
        return ""
    return (
        f"{quote(target)} is in an array of whole numbers, which drops the fraction of whatever "
        "is stored in it. Make that array with `dtype=float`."
    )


def square_brackets(node: ast.BinOp, value: Value) -> str:
    """Square brackets to group terms, as in mathematics."""
    if not is_array(value(node.left)):
        return ""
    return (
        f"the square brackets in {quote(node.right)} make a list, which adds an axis. To group "
        "terms, use round ones."
    )


def compared_with_nan(_node: ast.Compare, _value: Value) -> str:
    """`== np.nan`."""
    return "NaN equals nothing, not even itself, so a comparison cannot find it. Use `isnan`."


def shape_for_array(node: ast.Call, value: Value) -> str:
    """A shape, given to a function that works on an array."""
    given = value(node.args[0])
    if not isinstance(given, tuple) or any(type(each) is not int for each in given):
        return ""
    if last_name(node) == "sqrt":
        return f"{quote(node.args[0])} holds every axis's length. Pick one, as in `[-1]`."
    return (
        f"`{last_name(node)}` works on an array, and takes {quote(node.args[0])} for one of "
        f"{len(given)} numbers. It does not take a shape."
    )


def none_as_condition(node: ast.Call, value: Value) -> str:
    """`np.where(None, ...)`."""
    if value(node.func) is not np.where or value(node.args[0]) is not None:
        return ""
    return (
        f"{quote(node.args[0])} is None, which `np.where` takes for False everywhere. Use it only "
        f"under `if {ast.unparse(node.args[0])} is not None:`."
    )
