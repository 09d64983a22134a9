"""Values of the wrong kind: a float for a size, a list or a tensor for an array."""

import ast

import numpy as np

from tfcourse.checker.advice.calls import library, receiver
from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.python_slips import CARET
from tfcourse.checker.advice.source import last_name, quote
from tfcourse.checker.advice.values import (
    UNKNOWN,
    dtype,
    is_array,
    is_float,
    is_layer,
    is_many,
    is_number,
    is_tensor,
)

_WANTS_WHOLE = (
    "integer",
    "of ints",
    "must be int",
    "indices",
    "non-int",
    "Long",
    "type float",
    "invalid combination",
    "Cannot cast",
    "SymInt",
)
_TAKE_SIZES = """
chunk Embedding empty expand eye full LayerNorm Linear ones rand randn repeat reshape split
unflatten view zeros
"""


def numpy_on_tensor(context: ErrorContext) -> str:
    """NumPy and PyTorch were handed each other's values."""
    values = [(part, context.value(part)) for part in context.parts()]
    name = last_name(context.call)
    tensors = [part for part, value in values if is_tensor(value)]
    arrays = [part for part, value in values if type(value) is np.ndarray]
    if (context.says("requires grad") and context.says("numpy()")) or (
        library(context) == "numpy" and tensors
    ):
        same = name if library(context) == "numpy" and name in _ALSO_IN_TORCH.split() else ""
        such = f", such as `torch.{same}`" if same else ""
        return (
            "This line hands a tensor to NumPy, which cannot carry the gradient that training "
            f"needs. Keep to tensors and PyTorch's own functions{such}."
        )
    if not context.raised(TypeError, AttributeError):
        return ""
    in_torch = library(context) == "torch" or is_layer(context.called)
    if arrays and (in_torch or tensors):
        if tensors or any(map(is_tensor, context.variables.values())):
            remedy = "Build it with PyTorch, or convert it with `torch.as_tensor`."
        else:
            remedy = "Use NumPy's own functions on it."
        return f"{quote(arrays[0])} is a NumPy array, and PyTorch works on tensors. {remedy}"
    if in_torch and values and context.says("must be Tensor", "must be a Tensor", "invalid comb"):
        part, value = values[0]
        if is_number(value) and name in ("sqrt", "exp", "log", "sin", "cos", "tanh"):
            return f"`torch.{name}` takes tensors only. For {quote(part)}, use `math.{name}`."
    if in_torch and context.says("must be Tensor", "must be a Tensor"):
        for part in context.operands():
            kind = type(context.value(part))
            if kind in (int, float, list, range, tuple) and context.says(f"not {kind.__name__}"):
                return (
                    f"{context.fact(part)}, where a tensor is needed. Make one with `torch.tensor`."
                )
    return ""


_ALSO_IN_TORCH = """
exp log sqrt tanh sum mean max where matmul einsum stack concatenate maximum tril triu
"""


def float_for_whole(context: ErrorContext) -> str:
    """A float was used as a size, a count or an index."""
    if not context.says(*_WANTS_WHOLE) or not isinstance(
        context.node, ast.Call | ast.Subscript | None
    ):
        return ""
    remedy = "`/` always gives a float, even when it divides exactly: use `//`, or `int(...)`."
    if context.node is None:
        proven = context.frame and context.says(
            "'float' object cannot be interpreted as an integer"
        )
        return f"This line uses a float where a whole number is needed. {remedy}" if proven else ""
    name, parts = last_name(context.call), list(context.parts())
    if context.says("invalid combination") and name not in _TAKE_SIZES.split():
        return ""  # PyTorch's message does not say which argument it wanted whole
    if name in ("cross_entropy", "nll_loss", "gather", "full"):
        parts = parts[:-1] if name == "full" else parts[1:]
    for part in parts:
        value = context.value(part)
        sizes = list(value) if type(value) in (tuple, list) else [value]
        if any(is_number(each) and is_float(each) for each in sizes) and (
            context.says("float") or isinstance(context.node, ast.Subscript)
        ):
            shown = f"is the float {value:g}" if is_number(value) else "holds a float"
            shown += ".0" * (is_number(value) and value % 1 == 0 and abs(value) < 1e5)
            return f"{quote(part)} {shown}, where a whole number is needed. {remedy}"
        indexes = isinstance(context.node, ast.Subscript) or context.says("Long", "indices")
        if is_array(value) and is_float(value) and indexes:
            convert = ".long()" if is_tensor(value) else ".astype(int)"
            return (
                f"{quote(part)} holds floats, and positions or ids must be whole numbers. "
                f"Keep them whole from the start, or convert them with `{convert}`."
            )
    if context.says("as an integer", "integer scalar"):
        for part in context.operands():
            if context.says(f"'{type(context.value(part)).__name__}' object") or (
                is_many(context.value(part)) and len(context.operands()) == 1
            ):
                return f"{context.fact(part)}, where one whole number is needed."
    return ""


def operator(context: ErrorContext) -> str:
    """An operator that means something else, or nothing, for these operands."""
    node = context.node
    if node is None and context.frame and context.says("bitwise_xor", "for ^:"):
        return CARET
    if not isinstance(node, ast.BinOp | ast.AugAssign | ast.UnaryOp | ast.Compare):
        return ""
    op, parts = getattr(node, "op", None), context.operands()
    values = [context.value(part) for part in parts]
    floats = [part for part, value in zip(parts, values, strict=True) if is_float(value)]
    if isinstance(op, ast.BitXor) and (floats or context.says("xor", "^")):
        return CARET
    if isinstance(op, ast.BitAnd | ast.BitOr | ast.Invert) and floats:
        if isinstance(context.tree.parents[node], ast.Compare) and not isinstance(op, ast.Invert):
            return (
                "`&` and `|` are worked out before comparisons, so put each of those in brackets."
            )
        return (
            f"`&`, `|` and `~` work on True and False, and {quote(floats[0])} holds floats. "
            "Make it boolean first, such as with a comparison."
        )
    flags = [p for p, v in zip(parts, values, strict=True) if is_array(v) and dtype(v) == "bool"]
    if isinstance(op, ast.Sub | ast.USub) and flags and context.says("bool"):
        return f"{quote(flags[0])} holds True and False, which `-` does not take. `~` flips them."
    if isinstance(node, ast.AugAssign) and context.says("cast") and is_array(values[0]):
        held = "True and False" if dtype(values[0]) == "bool" else "whole numbers"
        return (
            f"{quote(parts[0])} holds {held}, and this operator writes into it, where the result "
            "does not fit. Make a new array, as in `a = a * b`."
        )
    if isinstance(op, ast.Pow) and context.says("negative integer powers"):
        return (
            "NumPy will not raise whole numbers to negative powers. Make the base a float: `2.0`."
        )
    if isinstance(op, ast.MatMult):
        for part, value in zip(parts, values, strict=True):
            if is_number(value):
                return f"`@` multiplies matrices, and {context.fact(part)}. To scale, use `*`."
    if context.raised(TypeError):
        return _not_arithmetic(context, parts)
    return ""


def _not_arithmetic(context: ErrorContext, parts: list[ast.expr]) -> str:
    kinds = [type(context.value(part)) for part in parts]
    for part, kind in zip(parts, kinds, strict=True):
        if kind is str:
            return (
                f"{context.fact(part)}, and not a number. Write numbers and names without quotes."
            )
        if kind is list and isinstance(getattr(context.node, "op", None), ast.Add):
            if context.says("not iterable"):
                return ""
            return (
                f"{context.fact(part)}, which `+` can only join to another list. To add one item, "
                "use `.append`; for arithmetic, make it an array with `np.array`."
            )
        if kind is tuple:
            if last_name(part) == "shape":
                return f"{quote(part)} is a tuple of every axis's length. Pick one, as in `[-1]`."
            return f"{context.fact(part)}, and not a number or an array. Is there a stray comma?"
        if kind in (list, range) or isinstance(part, ast.ListComp):
            what = "a range" if kind is range else "a list"
            return (
                f"{quote(part)} is {what}, which does no arithmetic on its items. "
                "Make it an array first, with `np.array`."
            )
    if all(context.value(part) is not UNKNOWN for part in parts) and context.says("support"):
        return f"This operator cannot work here: {', and '.join(map(context.fact, parts))}."
    return ""


def unhashable(context: ErrorContext) -> str:
    """An array or a list was put in a set, or used as a dict's key."""
    if not context.raised(TypeError) or not context.says("unhashable type") or not context.frame:
        return ""
    if context.says("'slice'"):
        return "A dict is looked up by one key at a time, and cannot be sliced."
    return (
        "A set's items and a dict's keys must be things that never change, such as numbers, text "
        "or tuples. An array, a list or a dict can be changed, so it cannot be one."
    )


def dtypes(context: ErrorContext) -> str:
    """Tensors that hold the wrong type of number."""
    if not context.raised(RuntimeError, TypeError, IndexError) or context.node is None:
        return ""
    parts = [*filter(None, [receiver(context)]), *context.parts()]
    tensors = [(part, value) for part in parts if is_tensor(value := context.value(part))]
    if context.says("bool", "Bool") and last_name(context.call).startswith(
        ("masked_fill", "where")
    ):
        for part in context.operands()[:1]:
            if is_tensor(value := context.value(part)) and dtype(value) != "bool":
                return (
                    f"A mask must hold True and False, and {quote(part)} holds `{dtype(value)}` "
                    "numbers. Make it with a comparison, or convert it with `.bool()`."
                )
    if tensors and context.says("dtype", "scalar type", "not implemented for", "floating point"):
        facts = ", and ".join(
            f"{quote(part)} holds `{dtype(value)}`" for part, value in tensors[:3]
        )
        return (
            f"The types of number do not suit this operation: {facts}. Convert with `.to(dtype)`."
        )
    return ""


def gradients(context: ErrorContext) -> str:
    """PyTorch's complaints about the graph. They have no operands to go by, only their words."""
    if not context.frame and not context.says("inplace operation"):
        return ""
    for phrase, advice in _GRADIENTS.items():
        if context.says(phrase):
            return advice
    return ""


_GRADIENTS = {
    "does not require grad": "This value is cut off from the parameters, so no gradient can flow "
    "back from it. Look for a `.detach()`, `.item()`, `torch.tensor(...)` or `no_grad` on its way.",
    "graph a second time": "`backward` has already been through part of this computation. "
    "Call it once for each forward pass, and carry no tensor over from one step to the next.",
    "inplace operation": "A tensor was overwritten while the gradient still needed it. In place "
    "of `+=`, `a[...] = ...` or a method that ends in `_`, make a new tensor.",
    "in-place operation": "This line writes into a tensor that training must keep track of. "
    "Make a new tensor instead.",
}


def arithmetic(context: ErrorContext) -> str:
    """A number that Python's own arithmetic refuses."""
    if (
        context.raised(ZeroDivisionError)
        and isinstance(context.node, ast.BinOp | ast.AugAssign)
        and isinstance(context.node.op, ast.Div | ast.FloorDiv | ast.Mod)
    ):
        return f"This line divides by {quote(context.operands()[1])}, which is 0 for this input."
    if (
        library(context) == "math"
        and context.call
        and context.raised(OverflowError, ValueError)
        and context.call.args
        and is_number(value := context.value(context.call.args[0]))
    ):
        return f"{quote(context.call.func)} has no result that a float can hold for {value:g}."
    return ""
