"""A call that does not fit what it calls."""

import ast
import inspect
import re
from contextlib import suppress
from typing import Any

import numpy as np

from tfcourse.checker.advice.array_slips import TRANSPOSE
from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.source import last_name, quote
from tfcourse.checker.advice.spellings import NUMPY_KEYWORDS, TORCH_KEYWORDS
from tfcourse.checker.advice.values import (
    UNKNOWN,
    axes,
    is_array,
    is_class,
    is_float,
    is_layer,
    is_many,
    is_module,
    is_number,
    is_tensor,
    nearest,
)

_TAKE_A_SHAPE = ("zeros", "ones", "empty", "full")
JOINERS = ("concatenate", "concat", "stack", "hstack", "vstack", "cat", "column_stack")
_LOSSES = ("cross_entropy", "nll_loss", "CrossEntropyLoss", "NLLLoss")
_COMMON_KEYWORDS = ["axis", "keepdims", "dtype", "dim", "keepdim"]


def receiver(context: ErrorContext) -> ast.expr | None:
    """`x`, if the failing call is `x.method(...)`, or `np` if it is `np.function(...)`."""
    return getattr(context.call.func, "value", None) if context.call else None


def library(context: ErrorContext) -> str:
    """The package whose function or method the failing call is."""
    owner = context.value(receiver(context))
    if is_module(owner):
        return str(owner.__name__).partition(".")[0]
    return "torch" if is_tensor(owner) else "numpy" if is_array(owner) else ""


def not_callable(context: ErrorContext) -> str:
    """Round brackets after something that is not a function."""
    if not context.call or not context.says("not callable") or context.inside:
        return ""
    function, value, name = context.call.func, context.called, last_name(context.call)
    if isinstance(function, ast.Attribute) and name in ("size", "shape") and context.call.args:
        owner, axis = ast.unparse(function.value), ast.unparse(context.call.args[0])
        return f"Here `{name}` is not a method. One axis's length is `{owner}.shape[{axis}]`."
    if isinstance(function, ast.Attribute) and name == "size":
        return "NumPy's `size` is not a method, but a count of the numbers. The shape is `.shape`."
    if type(value) is tuple and len(value) == 1 and callable(value[0]):
        return f"{quote(function)} is a tuple of one item: look for a stray comma where it is set."
    if type(value) in (list, tuple) and value and all(map(callable, value)):
        return f"{context.fact(function)}. Loop over it, and call each item in turn."
    if is_module(value):
        return (
            f"{context.fact(function)}, and not a function. Name the function in it, after a dot."
        )
    if isinstance(function, ast.Attribute) and not context.call.args:
        return f"{quote(function)} is a value, and not a method, so write it without brackets."
    frame = context.frame
    if isinstance(function, ast.Name) and frame and name in context.variables:
        outer = frame.f_globals.get(name, frame.f_builtins.get(name))
        if callable(outer):
            return f"Your variable `{name}` hides the function of that name. Rename the variable."
    fact = f"{quote(function)} is not a function"
    fact = fact if value is UNKNOWN else f"{context.fact(function)}, and not a function"
    if is_many(value) or type(value) in (list, tuple, dict):
        times = " To multiply, write `*` or `@`." if is_array(value) else ""
        return f"{fact}. To pick items from it, use square brackets.{times}"
    return f"{fact}, but the brackets after it call it. To multiply, write `*` before them."


def keyword(context: ErrorContext) -> str:
    """A keyword that the function does not take."""
    if not context.raised(TypeError):
        return ""
    if not (call := context.call):
        found = re.search(r"unexpected keyword argument '(\w+)'", context.message)
        if found and found[1] in NUMPY_KEYWORDS and context.inside and context.frame:
            in_numpy = context.inside[0].f_globals["__name__"].startswith("numpy")
            return f"For `{found[1]}=`, NumPy uses {NUMPY_KEYWORDS[found[1]]}." * in_numpy
        return ""
    given, name = [each.arg for each in call.keywords if each.arg], last_name(call)
    if given and name in ("sum", "max", "min", "any", "all") and isinstance(call.func, ast.Name):
        own = context.frame is not None and context.called is context.frame.f_builtins[name]
        if own and set(given) & set(_COMMON_KEYWORDS):
            return (
                f"This is Python's own `{name}`, which knows nothing of axes. "
                f"Use the array's method, as in `x.{name}(...)`."
            )
    named = [each for each in given if re.search(rf"['\"]{each}['\"]|\b{each}=", context.message)]
    if not context.says("keyword", "invalid combination") or context.says("multiple values"):
        return ""
    home = library(context) or ("numpy" if _in_numpy(context) else "")
    table = {"numpy": NUMPY_KEYWORDS, "torch": TORCH_KEYWORDS}.get(home, {})
    taken = _parameters(context.called)
    foreign = [each for each in given if each in table and each not in taken]
    if home == "torch":  # many of its functions take NumPy's keywords too
        foreign = [each for each in foreign if each in named and context.says("keyword")]
    if foreign and (named or home == "numpy"):
        swaps = ", and ".join(f"for `{each}=` use {table[each]}" for each in foreign)
        return f"This `{name}` is {'NumPy' if home == 'numpy' else 'PyTorch'}'s, so {swaps}."
    if named and context.says("keyword"):
        meant = nearest(named[0], taken) or nearest(named[0], [] if taken else _COMMON_KEYWORDS)
        listed = f" It takes {_listed(taken)}." if 0 < len(taken) < 9 else ""
        remedy = f" Did you mean `{meant}=`?" if meant else listed
        return f"{quote(call.func)} has no parameter named `{named[0]}`.{remedy}"
    return ""


def _in_numpy(context: ErrorContext) -> bool:
    return any(str(f.f_globals.get("__name__")).startswith("numpy") for f in context.inside[:1])


def _signature(function: Any) -> inspect.Signature | None:
    if is_layer(function):
        function = type(function).forward.__get__(function)
    with suppress(TypeError, ValueError):
        if inspect.isroutine(function) or is_class(function) or type(function) is type(np.sum):
            return inspect.signature(function)
    return None


def _parameters(function: Any) -> list[str]:
    signature = _signature(function)
    parameters = signature.parameters.values() if signature else ()
    names = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return names if len(names) == len(parameters) else []


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{each}`" for each in names) or "none"


def misused_function(context: ErrorContext) -> str:
    """A library's function, called as a namesake or a neighbour of it would be."""
    if not (call := context.call):
        return ""
    name, home, owner = last_name(call), library(context), context.value(receiver(context))
    values = [context.value(each) for each in call.args]
    if home == "numpy" and context.raised(TypeError):
        if name in _TAKE_A_SHAPE and len(values) > 1 + (name == "full"):
            if all(map(is_number, values[:2])):
                return f"`np.{name}` takes the shape as one tuple, in its own brackets: `(a, b)`."
        elif name == "view":
            return "NumPy's `view` changes the type, unlike PyTorch's. For a shape, use `reshape`."
        elif name in ("max", "min", "sum", "mean") and any(type(v) is bool for v in values):
            return "Give `keepdims=True` by name: in that place, it is taken for another option."
        elif name in ("max", "min") and is_module(owner) and len(values) == 2:
            if type(values[1]) is not int:
                return _elementwise(name)
        elif name == "array" and len(values) > 1:
            return "`np.array` takes its items in one list, in square brackets."
        elif name == "where" and len(values) == 2:
            return "`np.where` takes a condition, a value for True, and a value for False."
    if (
        name in JOINERS
        and home
        and len(values) > 1
        and type(values[0]) not in (list, tuple)
        and values[0] is not UNKNOWN
        and type(values[1]) is not int
    ):
        return f"`{name}` takes the arrays in one list, in square brackets: `[a, b]`."
    if name == "transpose" and is_array(owner):
        if is_tensor(owner) and len(values) != 2:
            return "PyTorch's `transpose` swaps exactly two axes. To reorder more, use `permute`."
        order = values[0] if len(values) == 1 and type(values[0]) in (list, tuple) else values
        if not is_tensor(owner) and len(order) != owner.ndim:
            return f"{quote(receiver(context) or call)} has {axes(owner.ndim)}. {TRANSPOSE}"
        if not is_tensor(owner) and context.says("repeated axis", "out of bounds"):
            return (
                f"`transpose` takes the axes' numbers, 0 to {owner.ndim - 1}, each once and in "
                f"their new order. It does not take lengths, and was given {tuple(order)}."
            )
    if name == "Parameter" and values and not is_tensor(values[0]) and values[0] is not UNKNOWN:
        return (
            f"`nn.Parameter` wraps one tensor of starting values, and {context.fact(call.args[0])}."
            " Make the tensor first."
        )
    if name == "transpose" and home == "numpy" and is_module(owner) and len(values) > 1:
        return TRANSPOSE
    if name == "swapaxes" and home and len(values) + len(call.keywords) < 2 + is_module(owner):
        return "`swapaxes` needs the numbers of the two axes to swap."
    if (
        name == "softmax"
        and home == "torch"
        and context.raised(TypeError)
        and len(values) == is_module(owner)
        and not call.keywords
    ):
        return "PyTorch's `softmax` must be told which axis to work along, with `dim=`."
    if name == "view" and home == "torch" and context.says("stride"):
        return (
            "`view` needs the numbers in their original order in memory, which a transpose "
            "changes. Use `reshape`, which copies them if it must."
        )
    return ""


def _elementwise(name: str) -> str:
    return (
        f"The second argument of `np.{name}` is an axis. "
        f"To compare two values element by element, use `np.{name}imum`."
    )


def argument_count(context: ErrorContext) -> str:
    """Too many arguments, or too few."""
    if not context.raised(TypeError) or not (call := context.call):
        return ""
    if type(context.called) is np.ufunc and len(call.args) < context.called.nin:
        return f"{quote(call.func)} needs {context.called.nin} values, with commas between them."
    if type(context.called) is np.ufunc and len(call.args) > (count := context.called.nin):
        return (
            f"{quote(call.func)} works on {count} value{'s' * (count > 1)}, and is given "
            f"{len(call.args)}. Look for a comma too many, or a misplaced bracket."
        )
    signature = _signature(context.called)
    if signature is None or any(isinstance(each, ast.Starred) for each in call.args):
        return ""
    try:
        signature.bind(*call.args, **{each.arg: each for each in call.keywords if each.arg})
    except TypeError as misfit:
        count = len(call.args) + len(call.keywords)
        lead = f"This line gives {quote(call.func)} {count} argument{'s' * (count != 1)}"
        if missing := re.search(r"missing.*'(\w+)'", str(misfit)):
            return f"{lead}, and none for `{missing[1]}`, which it needs."
        if twice := re.search(r"multiple values.*'(\w+)'", str(misfit)):
            return f"`{twice[1]}` is given twice: once by its position, and once by its name."
        if inspect.ismethod(context.called) and "self" not in _parameters(context.called.__func__):
            return f"`{last_name(call)}` is a method, so its first parameter must be `self`."
        if "too many" in str(misfit):
            return f"{lead}, which is too many: it takes {_listed(list(signature.parameters))}."
    return ""


def argument_type(context: ErrorContext) -> str:
    """PyTorch's complaint that one argument is of the wrong type, which may come from a layer."""
    found = re.search(r"(\w+)\(\): argument '(\w+)'.*? must be (\w+), not (\w+)", context.message)
    if not found or not context.frame:
        return ""
    function, name, wanted, given = found.groups()
    wanted = "text in quotes" if wanted == "str" else f"of the type `{wanted}`"
    return (
        f"For `{function}`, `{name}` must be {wanted}, and yours is of the type `{given}`. "
        "Check what you give it, here or where its layer is built."
    )


def argument_order(context: ErrorContext) -> str:
    """A loss's targets in the place of its scores."""
    if not (call := context.call) or len(call.args) < 2:
        return ""
    first, second = (context.value(each) for each in call.args[:2])
    loss = last_name(call) in _LOSSES or type(context.called).__name__ in _LOSSES
    if loss and is_tensor(first) and not is_float(first) and is_float(second):
        return (
            f"{quote(call.func)} takes the scores first and the targets second. Here "
            f"{quote(call.args[0])} holds whole numbers, and {quote(call.args[1])} floats."
        )
    return ""


def not_a_dtype(context: ErrorContext) -> str:
    """NumPy took something for the name of a type."""
    if not (call := context.call) or not context.says("as a data type", "not understood"):
        return ""
    if last_name(call) == "astype" or any(each.arg == "dtype" for each in call.keywords):
        return "NumPy knows no such type of number. The usual ones are `float`, `int` and `bool`."
    return (
        f"{quote(call.func)} took one of these arguments for its `dtype`, because of where it "
        "stands. Give options by name, as in `axis=` and `keepdims=`."
    )


def no_form_fits(context: ErrorContext) -> str:
    """PyTorch's list of the ways to call one of its functions."""
    if not context.call or not context.says("invalid combination") or context.inside:
        return ""
    return (
        f"{quote(context.call.func)} cannot be called with these arguments. Compare their number, "
        "order and types with the forms that the error lists."
    )
