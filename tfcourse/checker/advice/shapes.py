"""Shapes that do not fit: which shapes, of which expressions, and what the operation needs."""

import ast
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from tfcourse.checker.advice.array_slips import (
    DOT,
    TRANSPOSE,
    fit_product,
    not_joined,
    reversed_axes,
)
from tfcourse.checker.advice.calls import JOINERS, receiver
from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.source import last_name, own_nodes, quote
from tfcourse.checker.advice.values import (
    UNKNOWN,
    axes,
    is_array,
    is_layer,
    is_many,
    is_number,
    is_tensor,
)

_REDUCTIONS = ("sum", "mean", "max", "min", "amax", "var", "std", "norm", "logsumexp")
_PRODUCTS = ("matmul", "dot", "mm", "bmm")
_BROADCASTING = (
    "Element by element, shapes are lined up from the right, and each pair of lengths must be "
    "equal or include a 1."
)
_INNER = "The left's last axis must be as long as the right's second to last."


def _shaped(context: ErrorContext) -> list[tuple[ast.expr, Any]]:
    parts = [*filter(None, [receiver(context)]), *context.operands()]
    return [(part, value) for part in parts if is_many(value := context.value(part))]


def _facts(pairs: list[tuple[ast.expr, Any]]) -> str:
    return ", and ".join(f"{quote(part)} has shape {tuple(value.shape)}" for part, value in pairs)


def _broadcast(*shapes: Any) -> bool:
    with suppress(ValueError):
        np.broadcast_shapes(*map(tuple, shapes))
        return True
    return False


def _history(context: ErrorContext, part: ast.expr) -> list[ast.AST]:
    """The nodes of an operand, and of the one assignment that made each name in it."""
    nodes = list(ast.walk(part))
    assignments = [
        each
        for each in (own_nodes(context.function) if context.function else ())
        if isinstance(each, ast.Assign) and each.lineno < part.lineno
    ]
    for name in [each.id for each in nodes if isinstance(each, ast.Name)]:
        sources = [each.value for each in assignments if ast.unparse(each.targets[0]) == name]
        nodes += ast.walk(sources[0]) if len(sources) == 1 else ()
    return nodes


def product(context: ErrorContext) -> str:
    """A matrix product whose sides do not fit."""
    name, pairs = last_name(context.call), _shaped(context)
    is_product = name in _PRODUCTS or isinstance(getattr(context.node, "op", None), ast.MatMult)
    if not is_product or len(pairs) != 2 or not context.raised(ValueError, RuntimeError):
        return ""
    (_, left), (_, right) = pairs
    if name in ("mm", "dot") and is_tensor(left) and fit_product(left, right):
        return f"{_facts(pairs)}. PyTorch's `{name}` takes no batches: use `@`."
    if fit_product(left, right) and _broadcast(left.shape[:-2], right.shape[:-2]):
        return ""
    lead = f"The matrix product does not fit: {_facts(pairs)}."
    for part, value in pairs:
        for node in [part, *(_history(context, part) if isinstance(part, ast.Name) else ())][:3]:
            if isinstance(node, ast.expr) and (cause := _transposed(context, node, value)):
                return f"{lead} {cause}"
    if fit_product(left, right):
        return f"{lead} The axes before the last two must match, or have length 1."
    if name == "dot" and right.ndim > 2:
        return f"{lead} {_INNER} Also, {DOT}"
    return f"{lead} {_INNER if right.ndim > 1 else 'Their last axes must be equally long.'}"


def _transposed(context: ErrorContext, node: ast.expr, result: Any) -> str:
    match node:
        case ast.Attribute(owner, "T") | ast.Call(ast.Attribute(owner, "transpose"), [], []):
            array = context.value(owner)
        case ast.Call(ast.Attribute(_, "transpose"), [owner], []):
            array = context.value(owner)
        case ast.Call(ast.Attribute(_, "transpose"), [first, second], []):
            order = [context.value(first), context.value(second)]
            unmoved = type(result) is np.ndarray and order in ([-2, -1], [0, 1])
            return TRANSPOSE if unmoved else ""
        case _:
            return ""
    return reversed_axes(node, array) if is_array(array) and array.ndim > 2 else ""


def elementwise(context: ErrorContext) -> str:
    """Operands that cannot be broadcast together."""
    if not context.says("broadcast", "must match the size", "expanded size"):
        return ""
    op, parts, pairs = getattr(context.node, "op", None), context.operands(), _shaped(context)
    lists = [part for part in parts if type(context.value(part)) is list]
    if isinstance(op, ast.Add) and lists and len(pairs) == 1:
        return not_joined(pairs[0][0])
    if len(pairs) < 2 or context.inside or last_name(context.call) in (*_PRODUCTS, "einsum"):
        return ""
    lead, shapes = f"The shapes do not fit: {_facts(pairs)}.", [v.shape for _, v in pairs]
    if _broadcast(*shapes):
        if isinstance(context.node, ast.AugAssign):
            return f"{lead} This operator writes into the left side, which cannot grow to fit."
        return ""
    for (part, value), (_, other) in [pairs[:2], pairs[1::-1]]:
        if (
            value.ndim < other.ndim
            and _broadcast((*value.shape, 1), other.shape)
            and (reduction := next(filter(_drops_an_axis, _history(context, part)), None))
        ):
            keep = "keepdim" if is_tensor(value) else "keepdims"
            return (
                f"{lead} `{last_name(reduction)}` removes the axis that it works along, "
                f"unless you give it `{keep}=True`."
            )
    for part, value in pairs:
        if cause := _transposed(context, part, value):
            lead = f"{lead} {cause}"
    (_, left), (_, right) = pairs[:2]
    if isinstance(op, ast.Mult) and right.ndim > 1 and fit_product(left, right):
        return (
            f"{lead} `*` multiplies element by element. If you meant a matrix product, write `@`."
        )
    flat = len({len(shape) for shape in shapes}) > 1 or left.ndim == 1
    return f"{lead} {_BROADCASTING}" + " `None` in an index adds an axis of length 1." * flat


def _drops_an_axis(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or last_name(node) not in _REDUCTIONS:
        return False
    keeps = any(str(each.arg).startswith("keepdim") for each in node.keywords)
    return bool(node.args or node.keywords) and not keeps


def reshaping(context: ErrorContext) -> str:
    """A new shape that holds a different count of numbers."""
    pairs = _shaped(context)
    if last_name(context.call) not in ("reshape", "view") or not pairs:
        return ""
    part, array = pairs[0]
    sizes = [context.value(each) for each in context.operands() if each is not part]
    sizes = list(sizes[0]) if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes
    if not context.raised(ValueError, RuntimeError) or not all(map(is_number, sizes)):
        return ""
    if sizes.count(-1) > 1:
        return "Only one length in a new shape may be -1, because it is worked out from the rest."
    count, asked = math.prod(array.shape), abs(math.prod(sizes))
    if asked and (count % asked == 0 if -1 in sizes else count == asked):
        return ""
    return (
        f"{_facts(pairs[:1])}, which is {count} numbers, and they cannot fill shape "
        f"{tuple(map(int, sizes))}. The new lengths must multiply to the same count."
    )


def joining(context: ErrorContext) -> str:
    """Arrays that cannot be joined."""
    name = last_name(context.call)
    if name not in (*JOINERS, "array", "append") or not context.raised(ValueError, RuntimeError):
        return ""
    items = [context.value(each) for each in context.operands()[:2]]
    items = items if name == "append" else items[0]
    if type(items) not in (list, tuple) or any(each is UNKNOWN for each in items):
        return ""
    if not items:
        return f"The list that `{name}` was given is empty, so there is nothing to join."
    shapes = [tuple(each.shape) if is_array(each) else np.shape(each) for each in items]
    if () in shapes and name in ("concatenate", "cat"):
        return (
            f"`{name}` joins arrays, and one item is a single number. Put it in a list of its own."
        )
    if len(set(shapes)) == 1:
        return ""
    rule = "the same shape"
    if name not in ("stack", "array"):
        rule = "the same number of axes, and the same lengths except along the joining axis"
    listed = " and ".join(map(str, list(dict.fromkeys(shapes))[:4]))
    return f"`{name}` was given shapes {listed}. They must all have {rule}."


def axis(context: ErrorContext) -> str:
    """An axis that the array does not have."""
    pairs = _shaped(context)
    if isinstance(context.error, np.exceptions.AxisError) and context.frame:
        count, asked = context.error.ndim or 0, f"no axis {context.error.axis}"
    elif context.says("Dimension out of range") and pairs:
        count, asked = pairs[0][1].ndim, "not the one that this line asks for"
    else:
        return ""
    if last_name(context.call) in ("expand_dims", "stack", "unsqueeze"):
        return "The new axis is asked for beyond the end of the shape. -1 puts it last."
    if last_name(context.call) in ("max", "min") and len(context.operands()) == 2 and not count:
        return (
            f"The second argument is an axis. To compare, use `np.{last_name(context.call)}imum`."
        )
    fits = pairs and pairs[0][1].ndim == count
    subject = f"{_facts(pairs[:1])}, so it has" if fits else "For this input, the array has"
    return (
        f"{subject} {axes(count)}, and {asked}. Axes are counted from 0, "
        "and -1 is the last, however many there are."
    )


def layer(context: ErrorContext) -> str:
    """A tensor that is not the shape that a PyTorch layer or loss takes."""
    pairs = _shaped(context)
    if not context.call or not context.raised(RuntimeError, ValueError, IndexError):
        return ""
    for frame in context.inside[::-1]:
        names = frame.f_locals
        given, inner = names.get("input", UNKNOWN), names.get("self")
        if not is_many(given):
            continue
        if frame.f_code.co_name in ("cross_entropy", "nll_loss") and is_array(names["target"]):
            have, want = tuple(given.shape), tuple(names["target"].shape)
            if len(have) > 1 and want != have[:1] + have[2:]:
                return (
                    f"`{frame.f_code.co_name}` was given scores of shape {have} and targets of "
                    f"shape {want}. It looks for the classes on axis 1, and takes scores of shape "
                    "(n, classes) with targets of shape (n,)."
                )
        if is_layer(inner):
            width = vars(inner).get("in_features") or vars(inner).get("normalized_shape", [0])[-1]
            if width and width != given.shape[-1]:
                return (
                    f"Your `nn.{type(inner).__name__}` was built for a last axis of {width}, "
                    f"and was given shape {tuple(given.shape)}. Check the sizes it was built with."
                )
    if last_name(context.call) == "einsum" and pairs:
        return f"The letters must match the axes one for one, and here {_facts(pairs)}."
    return ""


def any_shapes(context: ErrorContext) -> str:
    """The bare facts, when a library complains of shapes and no other rule can say why."""
    about_shapes = context.says("shape", "size", "dimension", "broadcast", "axes", "split", "-d")
    if (
        not context.raised(ValueError, RuntimeError, IndexError)
        or not about_shapes
        or not context.frame
    ):
        return ""
    for part in context.operands() if isinstance(context.node, ast.BinOp) else ():
        if type(value := context.value(part)) is tuple and value and all(map(is_array, value)):
            return f"{quote(part)} is a tuple of {len(value)} arrays. Unpack it, or pick one."
    if pairs := _shaped(context):
        return f"This operation cannot work on what it was given: {_facts(pairs)}."
    if context.says("could not be broadcast together") and re.search(r"\(\d", context.message):
        return f"The shapes on this line do not fit. {_BROADCASTING}"
    if context.says("matmul"):
        return f"The matrix product on this line does not fit. {_INNER}"
    return ""
