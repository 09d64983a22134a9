"""An index or a key that is not there."""

import ast
from typing import Any

import numpy as np

from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.source import last_name, quote
from tfcourse.checker.advice.values import (
    UNKNOWN,
    axes,
    describe,
    dtype,
    is_array,
    is_layer,
    is_many,
    is_number,
    nearest,
)

CHAINED = (
    "In `a[rows][columns]`, the second index picks rows again. To index two axes, write "
    "`a[rows, columns]`."
)


def subscript(context: ErrorContext) -> str:
    """Square brackets that failed."""
    if not isinstance(node := context.node, ast.Subscript):
        return ""
    owner, index, name = context.value(node.value), context.value(node.slice), quote(node.value)
    if type(owner) is dict:
        return _key(context, owner, name)
    if is_number(owner) or (is_array(owner) and not owner.ndim):
        counts = " `arange` counts up to a number." * (last_name(node.value) in ("array", "tensor"))
        return f"{context.fact(node.value)}, so there is nothing inside it to index.{counts}"
    if is_array(owner) and isinstance(node.ctx, ast.Del):
        return f"{name} is an array, whose length is fixed. Build a new list, or use `np.delete`."
    if type(owner) in (list, tuple, range):
        storing = isinstance(node.ctx, ast.Store)
        if context.raised(IndexError):
            grow = " A list does not grow by assignment: use `.append`." * storing
            return _out_of_range(name, len(owner), index) + grow
        if type(index) in (tuple, list) or is_many(index):
            return (
                f"{context.fact(node.value)}, which takes one whole number or one slice as an "
                "index. For more than that, make it an array with `np.array`."
            )
        if storing and type(owner) is tuple:
            return f"{name} is a tuple, which cannot be changed. Make it a list first."
    if is_array(owner) and context.raised(IndexError):
        advice = _in_array(context, owner, index if type(index) is tuple else (index,), name)
        return f"{advice} {_chained(context, node)}".strip()
    if is_many(owner) and isinstance(node.ctx, ast.Store):
        return _stored(context, node)
    if owner is not UNKNOWN and context.says("not subscriptable"):
        return f"{context.fact(node.value)}, which takes no index. Make a list of it first."
    return ""


def _chained(context: ErrorContext, node: ast.Subscript) -> str:
    """`a[rows][columns]`, as for lists of lists."""
    if not isinstance(inner := node.value, ast.Subscript):
        return ""
    first = context.value(inner.slice)
    return CHAINED * (type(first) is slice or is_many(first))


def _key(context: ErrorContext, owner: dict[Any, Any], name: str) -> str:
    if not context.raised(KeyError):
        return ""
    key, keys = context.error.args[0], [each for each in owner if type(each) is str]
    if not owner:
        return f"{name} is still empty at this point. Test with `in` before you read a key from it."
    if type(key) is str and (meant := nearest(key, keys)):
        return f"{name} has no key `{key!r}`. Did you mean `{meant!r}`?"
    listed = f" Its keys are {', '.join(f'`{each!r}`' for each in keys[:12])}." if keys else ""
    return f"{name} is a dict, and has no such key.{listed}"


def _out_of_range(name: str, length: int, index: Any, along: str = "") -> str:
    if not length:
        return f"{name} is empty{along}, so no index is in range."
    asked = f", and this line asks for {index}" if is_number(index) else ", and this line goes past"
    return (
        f"The indices of {name}{along} run from 0 to {length - 1}{asked}. "
        "Check where the index comes from, and where its range ends."
    )


def _in_array(context: ErrorContext, array: Any, index: tuple[Any, ...], name: str) -> str:
    shape = tuple(array.shape)
    if any(each is UNKNOWN for each in index):
        past = context.says("out of bounds")
        return f"{name} has shape {shape}, and an index on this line is past its end." * past
    widths = [_width(each) for each in index]
    if sum(widths) > len(shape):
        remedy = "Where the number of axes varies, `...` stands for the leading ones."
        if len(shape) == 1 and len(index) == 2 and all(map(is_number, index)):
            remedy = "A comma starts another axis. For a range of items, use a colon: `[a:b]`."
        return (
            f"{name} has {axes(len(shape))} here, with shape {shape}, and this line indexes "
            f"{sum(widths)}. {remedy}"
        )
    axis, picks = 0, []
    for each, width in zip(index, widths, strict=True):
        if each is Ellipsis:
            axis += len(shape) - sum(widths)
        elif is_array(each) and dtype(each) == "bool":
            if tuple(each.shape) != shape[axis : axis + width]:
                return (
                    f"The mask has shape {tuple(each.shape)}, and {name} has shape {shape}. As an "
                    "index, a mask must match exactly: it is not broadcast, as it is in `where`."
                )
        elif is_number(each) or is_array(each) or type(each) in (list, range):
            numbers = np.array(each.tolist() if is_array(each) else each)
            picks.append(numbers.shape)
            if len(bad := numbers[(numbers >= shape[axis]) | (numbers < -shape[axis])]):
                along = f" along axis {axis} of its shape {shape}" * (len(shape) > 1)
                return _out_of_range(name, shape[axis], bad[0], along)
        axis += width
    if context.says("broadcast"):
        shapes = " and ".join(map(str, picks))
        return f"Arrays of indices are paired off one by one, and these have shapes {shapes}."
    return ""


def _width(index: Any) -> int:
    """How many axes one part of an index uses up."""
    if index is None or index is Ellipsis:
        return 0
    return int(index.ndim) if is_array(index) and dtype(index) == "bool" else 1


def _stored(context: ErrorContext, target: ast.Subscript) -> str:
    source = getattr(context.tree.parents[target], "value", None)
    place, value = context.value(target), context.value(source)
    if (
        source
        and is_many(value)
        and (is_array(place) or is_number(place))
        and np.shape(place) != tuple(value.shape)
    ):
        return (
            f"{quote(target)} is {describe(place)}, and {context.fact(source)}, which does not "
            "fit into it."
        )
    return ""


def embedding(context: ErrorContext) -> str:
    """A row that an embedding table does not have."""
    if (
        context.raised(IndexError)
        and context.call
        and is_layer(layer := context.called)
        and (rows := vars(layer).get("num_embeddings"))
    ):
        return _out_of_range(f"the rows of {quote(context.call.func)}", rows, UNKNOWN)
    return ""
