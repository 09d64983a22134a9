"""An answer whose `def` or `class` is not in the form in which it is called."""

import ast
import re
from types import FunctionType

from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.source import last_name
from tfcourse.checker.advice.values import is_class, nearest


def missing_super(context: ErrorContext) -> str:
    """`nn.Module` was never set up."""
    if isinstance(context.node, ast.Call | ast.Attribute) and "super." in ast.unparse(context.node):
        return "`super` needs brackets of its own: `super().__init__()`."
    if isinstance(context.node, ast.Attribute) and last_name(context.node.value) == "super":
        named = context.node.attr.strip("_") == "init"
        return "That method has two underscores on each side: `super().__init__()`." * named
    if context.call and last_name(context.call) == "__init__" and context.raised(TypeError):
        return "`nn.Module` needs nothing to set it up: write just `super().__init__()`."
    if context.raised(AttributeError):
        for frame in context.inside:
            owner = frame.f_locals.get("self")
            in_torch = frame.f_globals.get("__name__") == "torch.nn.modules.module"
            if in_torch and owner is not None and "_modules" not in vars(owner):
                return (
                    "`nn.Module` has not been set up yet, so it cannot keep track of layers. "
                    "Make `super().__init__()` the first line of `__init__`."
                )
    return ""


def wrong_form(context: ErrorContext) -> str:
    """The checker's own call failed, before any line of the learner's ran."""
    answer = context.answer
    if context.frame or answer is None:
        return ""
    functions = {getattr(answer, "__name__", ""): answer}
    if is_class(answer):
        functions = {name: each for name, each in vars(answer).items() if callable(each)}
        if advice := _missing_method(context, list(functions)):
            return advice
    if not context.raised(TypeError) or not context.says("argument"):
        return ""
    for name, function in functions.items():
        if type(function) is FunctionType and re.search(
            rf"\b{re.escape(name)}\(\)", context.message
        ):
            code = function.__code__
            takes = code.co_varnames[: code.co_argcount]
            if is_class(answer) and takes[:1] != ("self",):
                return f"`{name}` is a method, so its first parameter must be `self`."
            if not is_class(answer) and takes[:1] == ("self",):
                return f"`{name}` is a plain function, so take `self` out of its parameters."
            return (
                f"Your `{name}` takes `({', '.join(takes)})`, which does not fit how it is called. "
                "Keep the starter's parameters, in their order, and with their defaults."
            )
    return ""


def _missing_method(context: ErrorContext, methods: list[str]) -> str:
    if context.raised(NotImplementedError) and "forward" not in methods and context.says("forward"):
        if meant := nearest("forward", methods):
            return f"PyTorch calls a method named `forward`, and yours is spelt `{meant}`."
        return (
            "The class has no `forward` method. Check its name, and that its `def` is indented "
            "just as far as that of `__init__`."
        )
    if context.raised(TypeError) and "__init__" not in methods and context.says("argument"):
        near = [each for each in methods if each.strip("_").lower() in ("init", "int", "innit")]
        yours = f" Yours is spelt `{near[0]}`." if near else ""
        return f"The class has no `__init__`, with two underscores on each side.{yours}"
    return ""


def recursion(context: ErrorContext) -> str:
    """A function that calls itself for ever."""
    if not context.raised(RecursionError) or not context.frame:
        return ""
    own = [f.f_code.co_name for f in context.frames if f.f_globals is context.frame.f_globals]
    name = max(own, key=own.count)
    if own.count(name) < 10:
        return ""
    through = " `self(...)` is a call to `forward` too." if name == "forward" else ""
    return (
        f"`{name}` calls itself again and again, and never stops. If you meant another function, "
        f"give the two different names.{through}"
    )
