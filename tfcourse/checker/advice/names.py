"""A name that Python does not know: a missing `self.` or import, a misspelling, a wrong order."""

import ast
import re
from typing import Any

import numpy as np

from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.evaluating import attribute
from tfcourse.checker.advice.source import own_nodes
from tfcourse.checker.advice.values import UNKNOWN, is_module, is_tensor, nearest
from tfcourse.checker.key import exercise_names, load_key

_IMPORTS = {
    "np": ("numpy", "import numpy as np"),
    "numpy": ("numpy", "import numpy"),
    "math": ("math", "import math"),
    "torch": ("torch", "import torch"),
    "nn": ("torch.nn", "from torch import nn"),
    "F": ("torch.nn.functional", "from torch.nn import functional as F"),
    **{name: (name, f"import {name}") for name in ("tfcourse", "itertools", "copy", "random")},
}
_OTHER_LANGUAGES = {"true": "True", "false": "False", "none": "None", "null": "None"}
_OTHER_LANGUAGES |= {"TRUE": "True", "FALSE": "False", "NULL": "None", "ln": "np.log"}
_OTHER_LANGUAGES |= {"boolean": "bool", "integer": "int"}


def unknown_name(context: ErrorContext) -> str:
    """A `NameError`, of either kind."""
    quoted = re.search(r"'(\w+)'", context.message)
    if not context.raised(NameError) or not quoted or not context.frame or context.inside:
        return ""
    name = quoted[1]
    if context.raised(UnboundLocalError) or name in context.frame.f_code.co_freevars:
        return _missing_self(context, name) or _unset(context, name)
    rules = (_missing_self, _missing_import, _earlier_answer, _misspelt)
    return next(filter(None, (rule(context, name) for rule in rules)))


def _unset(context: ErrorContext, name: str) -> str:
    hides = context.frame is not None and callable(
        context.frame.f_globals.get(name, context.frame.f_builtins.get(name))
    )
    if hides:
        return (
            f"This function assigns to `{name}`, which hides the function of that name, even "
            "before the assignment. Give your variable another name."
        )
    return (
        f"`{name}` is used before it has been given a value: no line that sets it had run yet. "
        "Set it first, on every path through your `if`s and loops."
    )


def not_stored(owner: Any, name: str) -> str:
    """If `__init__` has a variable of this name, the advice to keep it."""
    code = getattr(vars(type(owner)).get("__init__"), "__code__", None)
    if code is None or name not in code.co_varnames[1:]:
        return ""
    return (
        f"`{name}` exists only while `__init__` runs. Keep it there with `self.{name} = ...`, "
        f"and use it as `self.{name}`."
    )


def _missing_self(context: ErrorContext, name: str) -> str:
    if name == "self":
        if context.frame and "." in context.frame.f_code.co_qualname.rpartition("<locals>.")[2]:
            return "This method has no `self`: make that the first parameter in its `def` line."
        return "There is no `self` outside a class's methods. Use the plain name, without `self.`."
    owner = context.variables.get("self", UNKNOWN)
    for frame in context.frames[::-1]:  # a comprehension may have a frame of its own
        if owner is UNKNOWN and context.frame and frame.f_globals is context.frame.f_globals:
            owner = frame.f_locals.get("self", UNKNOWN)
    if owner is UNKNOWN:
        return ""
    own = {*vars(owner), *vars(type(owner))}
    own |= {each for store in ("_modules", "_parameters") for each in vars(owner).get(store, ())}
    if name in own | set(vars(owner).get("_buffers", ())):
        return f"`{name}` belongs to the object, so a method reaches it as `self.{name}`."
    in_init = context.frame is not None and context.frame.f_code.co_name == "__init__"
    return "" if in_init else not_stored(owner, name)


def _modules(context: ErrorContext) -> dict[str, Any]:
    names = context.frame.f_globals if context.frame else {}
    return {name: each for name, each in names.items() if is_module(each) and name[0] != "_"}


def _missing_import(context: ErrorContext, name: str) -> str:
    if name in _OTHER_LANGUAGES:
        return f"Python does not know `{name}`: write `{_OTHER_LANGUAGES[name]}`."
    if name not in _IMPORTS:
        return ""
    library, line = _IMPORTS[name]
    for alias, module in _modules(context).items():
        if module.__name__ == library:
            return f"You imported {library} under the name `{alias}`, so write that for `{name}`."
    used_as_module = context.node is None or isinstance(
        context.tree.parents[context.node], ast.Attribute
    )
    return (
        f"`{name}` has not been imported. Put `{line}` above your code." if used_as_module else ""
    )


def _earlier_answer(context: ErrorContext, name: str) -> str:
    if name not in exercise_names() or not _is_called(context, unsure=True):
        return ""
    return (
        f"`{name}` is another exercise's answer, and is not defined here. Write that answer first, "
        "or paste it in. In a notebook, "
        f'`tfcourse.load_answers("{load_key(name).chapter}.ipynb")` brings it in once it is saved.'
    )


def _is_called(context: ErrorContext, unsure: bool = False) -> bool:
    if context.node is None:
        return unsure
    return getattr(context.tree.parents[context.node], "func", None) is context.node


def _is_base(context: ErrorContext) -> bool:
    parent = next(context.tree.around(context.node), None)
    powers = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Pow | ast.BitXor)
    return powers and getattr(parent, "left", None) is context.node


def _misspelt(context: ErrorContext, name: str) -> str:
    assert context.frame is not None
    lead, mine = (
        f"`{name}` is not defined.",
        [*context.variables, *context.frame.f_code.co_varnames],
    )
    if isinstance(test := next(context.tree.around(context.node), None), ast.Compare) and any(
        type(context.value(side)) is str for side in (test.left, *test.comparators)
    ):
        return f'{lead} To compare with text, put it in quotes: `"{name}"`.'
    if isinstance(test, ast.Subscript) and test.slice is context.node:
        keys = context.value(test.value)
        if type(keys) is dict and (name in keys or not keys):
            return f'{lead} A key that is text needs quotes: `["{name}"]`.'
    if name == "e" and name not in mine and _is_base(context):
        package = "torch" if any(map(is_tensor, context.variables.values())) else "np"
        return f"{lead} For e to the power of something, write `{package}.exp(...)`."
    if _is_called(context) or name in ("pi", "inf", "newaxis", "nan", "Config"):
        libraries = _modules(context)
        tensors = "self" in context.variables or any(map(is_tensor, context.variables.values()))
        order = ["nn", "torch", "F"] if tensors else ["np", "numpy", "math"]
        for alias in [*order, "tfcourse"]:
            if alias in libraries and attribute(libraries[alias], name) is not UNKNOWN:
                return f"{lead} It lives in a library, so write `{alias}.{name}`."
        if not tensors and name in vars(np):
            return f"{lead} It lives in NumPy: `import numpy as np`, and write `np.{name}`."
    others = [*context.frame.f_globals, *(context.frame.f_builtins if _is_called(context) else ())]
    if meant := nearest(name, mine) or nearest(name, others):
        return f"{lead} Did you mean `{meant}`?"
    for function in context.tree.functions.values():
        stored = [n for n in own_nodes(function) if isinstance(getattr(n, "ctx", 0), ast.Store)]
        named = {getattr(n, "id", "") for n in stored} | {each.arg for each in function.args.args}
        if name in named and any(f.f_code.co_name == function.name for f in context.frames):
            return (
                f"`{name}` exists only inside `{function.name}`. "
                "To use it in another function, pass it in as an argument."
            )
    have = ", ".join(f"`{each}`" for each in context.variables if each.isidentifier())
    if _is_called(context):
        return f"{lead} Define or import that function first, or check its spelling."
    if context.frame.f_code.co_name.startswith("<") or not have:
        return f"{lead} Give it a value before this line, or check its spelling."
    return f"{lead} Give it a value before this line, or use a name that has one: {have}."


def failed_import(context: ErrorContext) -> str:
    """An `import` of something that is not there."""
    if not isinstance(context.error, ImportError) or not (name := context.error.name):
        return ""
    if not context.raised(ModuleNotFoundError):
        return f"`{name}` has nothing of the name that this line imports. Check its spelling."
    absent = f"There is no module `{name}` here. Check its spelling, or do without it."
    return misspelt_module(name) or absent


def misspelt_module(name: str) -> str:
    """The advice on importing a near miss for a library that the course uses."""
    libraries = {library for library, _ in _IMPORTS.values()}
    if name in _IMPORTS and name not in libraries:
        return f"`{name}` is only a nickname. Write `{_IMPORTS[name][1]}`."
    meant = "" if name in libraries else nearest(name, libraries)
    return f"There is no module `{name}`. Did you mean `{meant}`?" if meant else ""
