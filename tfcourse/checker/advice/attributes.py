"""An attribute or a method that is not there."""

import ast
import sys
from typing import Any

import numpy as np

from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.names import not_stored
from tfcourse.checker.advice.source import quote
from tfcourse.checker.advice.spellings import IN_NUMPY, IN_TORCH, NOT_IN_NUMPY
from tfcourse.checker.advice.values import (
    UNKNOWN,
    describe,
    is_layer,
    is_module,
    is_number,
    is_tensor,
    nearest,
)

_BELONG_TO = {"backward": "the loss", "step": "the optimiser"}


def missing_attribute(context: ErrorContext) -> str:
    """An `AttributeError` on the learner's own line."""
    if not isinstance(context.error, AttributeError) or not context.frame:
        return ""
    name, owner, subject = context.error.name, context.error.obj, "This value"
    if isinstance(context.node, ast.Attribute) and isinstance(context.node.ctx, ast.Load):
        subject = quote(context.node.value)
        if name != context.node.attr:
            name, owner = context.node.attr, context.value(context.node.value)
    elif context.node or any(frame.f_code.co_name != "__getattr__" for frame in context.inside):
        return ""
    if not name or owner is UNKNOWN:
        return ""
    if is_module(owner):
        return _in_library(owner, name)
    if is_layer(owner) or owner is context.variables.get("self", UNKNOWN):
        return _in_object(owner, name, subject.strip("`") if context.node else "self")
    lead = f"{subject} is {describe(owner)}, which has no `{name}`."
    return f"{lead} {_remedy(owner, name)}".strip()


def _did_you_mean(name: str, names: Any, prefix: str = "") -> str:
    meant = nearest(name, names)
    return f"Did you mean `{prefix}{meant}`?" if meant else ""


def _in_library(module: Any, name: str) -> str:
    title = module.__name__
    alias = {"numpy": "np", "torch.nn": "nn", "torch.nn.functional": "F"}.get(title, title)
    if title == "numpy" and name in NOT_IN_NUMPY:
        return f"NumPy has no `{name}`: build it from simpler steps, or use your own function."
    table = {"numpy": IN_NUMPY, "torch": IN_TORCH}.get(title, {})
    if name in table:
        return f"There is no `{alias}.{name}`. In its place, use {table[name]}."
    lead = f"There is no `{alias}.{name}`."
    homes = {"torch": "torch", "nn": "torch.nn", "F": "torch.nn.functional"}
    for other, home in (homes if title.startswith("torch") else {"np": "numpy"}).items():
        if home in sys.modules and name in vars(sys.modules[home]):
            return f"{lead} There is `{other}.{name}`."
    if title == "numpy" and hasattr(np.ndarray, name):
        return f"{lead} It belongs to the array itself: `x.{name}`."
    return f"{lead} {_did_you_mean(name, vars(module), f'{alias}.') or 'Check its spelling.'}"


def _in_object(owner: Any, name: str, subject: str) -> str:
    stores = [vars(owner).get(store, ()) for store in ("_modules", "_parameters", "_buffers")]
    own = [each for store in (*stores, vars(owner)) for each in store if each[0] != "_"]
    own = [each for each in own if each != "training"]
    lead = f"`{subject}` has no `{name}`."
    if is_layer(owner) and "_modules" not in vars(owner):
        return f"{lead} Begin `__init__` with `super().__init__()`."
    if name in _BELONG_TO and subject != "self":
        return f"{lead} That method belongs to {_BELONG_TO[name]}."
    if subject != "self" and hasattr(sys.modules["torch"].Tensor, name):
        return f"`{subject}` is a layer, and not a tensor. Call it on a tensor to get its output."
    if subject == "self" and (advice := not_stored(owner, name)):
        return advice
    if meant := _did_you_mean(name, [*own, *dir(type(owner))], f"{subject}."):
        return f"{lead} {meant}"
    listed = f" It has {', '.join(f'`{each}`' for each in own[:8])}." if own else ""
    return lead + (" Set it in `__init__` before it is used." if subject == "self" else "") + listed


def _remedy(owner: Any, name: str) -> str:
    if type(owner) is np.ndarray:
        if name in IN_NUMPY:
            return f"In its place, NumPy uses {IN_NUMPY[name]}."
        if name in NOT_IN_NUMPY:
            return "Nor has NumPy: build it from simpler steps, or use your own function."
        if name == "values":
            return "NumPy gives the values themselves, so leave it out."
        if callable(vars(np).get(name)):
            return f"In NumPy that is a function, as in `np.{name}(x)`."
    elif is_tensor(owner):
        if name in IN_TORCH:
            return f"In its place, PyTorch uses {IN_TORCH[name]}."
        if name in vars(sys.modules["torch.nn.functional"]):
            return f"That is a function, as in `F.{name}(x)`."
    elif is_number(owner):
        if name in ("backward", "detach"):
            return "Only a tensor has one. `.item()` gives a plain number, so use it last."
        if callable(vars(np).get(name)) and not hasattr(np.ndarray, name):
            return f"Use the function `np.{name}`."
        if name == "item":
            return "It is a plain number already, so leave that out."
        if name == "shape":
            return "If it is a length already, use it as it is."
        return _did_you_mean(name, dir(type(owner))) or "Look at where it gets its value."
    elif type(owner) in (list, tuple, range):
        if name in ("push", "add"):
            return "To add to a list, use `.append(item)`."
        if name in ("len", "length"):
            return "Use `len(x)`."
        if name == "tolist" and type(owner) is list:
            return "It is a list already, so leave that out."
        if name == "append":
            return "Use a list, written with square brackets."
        if owner and all(map(is_tensor, owner)):
            return "Pick out one of its tensors, or join them with `torch.stack`."
        if hasattr(np.ndarray, name):
            return "Arrays have one, so make it an array first, with `np.array`."
    elif type(owner) is str and hasattr(np.ndarray, name):
        return "If it comes from a loop over a dict, that gives the keys: loop over `.values()`."
    elif type(owner) is dict and name in owner:
        return f'Look a key up with square brackets: `["{name}"]`.'
    elif type(owner) is dict and name in ("append", "add", "extend", "put"):
        return 'A dict keeps each value under a key: `d["name"] = value`.'
    return _did_you_mean(name, dir(type(owner)))
