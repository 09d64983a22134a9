"""What kind of thing a value is, and how to say so, without running any of its code."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

UNKNOWN: Any = object()
"""Stands for a value that cannot be found safely."""
_WORDS: dict[type, str] = {
    str: "text",
    list: "a list",
    tuple: "a tuple",
    dict: "a dict",
    set: "a set",
    range: "a range",
}


def _is_torch(value: Any, part: str, name: str) -> bool:
    # The page has no PyTorch, and nothing is a tensor until someone has imported it.
    return issubclass(type(value), getattr(sys.modules.get(part), name, ()))


def is_tensor(value: Any) -> bool:
    """Whether it is PyTorch's own tensor or parameter."""
    return _is_torch(value, "torch", "Tensor") and type(value).__module__.startswith("torch")


def is_layer(value: Any) -> bool:
    """Whether it is an instance of `nn.Module`."""
    return _is_torch(value, "torch.nn", "Module")


def is_array(value: Any) -> bool:
    """Whether it is an array or a tensor."""
    return type(value) is np.ndarray or is_tensor(value)


def is_number(value: Any) -> bool:
    """Whether it is one number, Python's or NumPy's."""
    return type(value) in (int, float, bool) or issubclass(type(value), np.number | np.bool_)


def is_float(value: Any) -> bool:
    """Whether it is a float, or an array of them."""
    if is_tensor(value):
        return bool(value.is_floating_point())
    return (is_number(value) or is_array(value)) and np.asarray(value).dtype.kind == "f"


def is_many(value: Any) -> bool:
    """Whether it is an array that cannot stand for one number."""
    return is_array(value) and value.ndim > 0


def is_function(value: Any) -> bool:
    """Whether it is a function or a method, of any make."""
    kinds = (FunctionType, BuiltinFunctionType, MethodType, np.ufunc, type(np.sum))
    return issubclass(type(value), kinds)


def is_class(value: Any) -> bool:
    """Whether it is a class."""
    return issubclass(type(value), type)


def is_module(value: Any) -> bool:
    """Whether it is something imported whole, such as `np`."""
    return issubclass(type(value), ModuleType)


def dtype(value: Any) -> str:
    """The type of an array's numbers, as both libraries spell it."""
    return str(value.dtype).removeprefix("torch.")


def axes(count: int) -> str:
    """A count of axes."""
    return "1 axis" if count == 1 else f"{count} axes"


def describe(value: Any) -> str:
    """Words to follow "is"."""
    if is_many(value):
        return f"{'a tensor' if is_tensor(value) else 'an array'} of shape {tuple(value.shape)}"
    if is_number(value) or is_array(value):
        return "one number"
    if is_function(value) or is_class(value):
        return "a class" if is_class(value) else "a function"
    if value is None or is_module(value):
        return "None" if value is None else "a module"
    return _WORDS.get(type(value), f"an object of the class `{type(value).__name__}`")


def nearest(name: str, names: Iterable[str]) -> str:
    """The name that this is likely to be a misspelling of, or nothing."""
    known = {each.lower(): each for each in names if each != name and not each.startswith("_")}
    swapped = [each for each in known if len(each) > 2 and sorted(each) == sorted(name.lower())]
    close = get_close_matches(name.lower(), known, n=1, cutoff=0.75) or swapped
    return known[close[0]] if close else ""
