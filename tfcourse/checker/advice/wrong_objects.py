"""Something else where an array belongs: None, a function never called, a class, a pair."""

import ast

from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.results import why_none, without_result
from tfcourse.checker.advice.source import last_name, own_nodes, quote
from tfcourse.checker.advice.values import (
    UNKNOWN,
    is_class,
    is_function,
    is_layer,
    is_module,
    is_tensor,
)
from tfcourse.utils.errors import UserError

_TAKE_FUNCTIONS = ("map", "filter", "apply_along_axis", "vectorize", "reduce", "Sequential")


def _candidates(context: ErrorContext) -> list[ast.expr]:
    if context.call:  # a keyword may well be None or a function, as `axis` and `key` are
        named = {part for each in context.call.keywords for part in ast.walk(each.value)}
        return [*(part for part in context.parts() if part not in named), *context.looped_over()]
    return [*context.looped_over(), *context.operands()]


def none(context: ErrorContext) -> str:
    """None was used as if it held something."""
    # NumPy wraps None in an array of no axes, and then complains of that.
    hints = ("None", "0-d", "dimension", "dtype('O')", "dtype object", "not iterable")
    if not context.frame or not context.says(*hints):
        return ""
    parts = _candidates(context) + ([context.call.func] if context.call else [])
    parts = [part for part in parts if not isinstance(part, ast.Constant)]
    for part in parts:
        if context.value(part) is None and not (
            context.call and context.inside and _may_be_none(context)
        ):
            return f"{quote(part)} is None here. {_origin(context, part)}"
    if context.node is None and context.says("NoneType"):
        names = [f"`{name}`" for name, value in context.variables.items() if value is None]
        held = f" {' and '.join(names)} held None at the time." if names else ""
        return f"This line uses None as if it held something.{held}"
    return ""


def _may_be_none(context: ErrorContext) -> bool:
    """A driver's function or a layer may take None on purpose, as a mask."""
    return not context.says("NoneType") and not is_module(
        context.value(getattr(context.call and context.call.func, "value", None))
    )


def _assigned(context: ErrorContext, part: ast.expr) -> list[ast.expr]:
    """What the failing function assigns to a variable, in order."""
    if not isinstance(part, ast.Name) or not context.function:
        return []
    return [
        each.value
        for each in own_nodes(context.function)
        if isinstance(each, ast.Assign) and part.id in map(last_name, each.targets)
    ]


def _origin(context: ErrorContext, part: ast.expr) -> str:
    made: ast.expr = part
    if isinstance(part, ast.Name) and context.function:
        sources = _assigned(context, part)
        made = next((each for each in sources if without_result(each)), (sources or [part])[-1])
        if not sources and part.id in [each.arg for each in context.function.args.args]:
            return (
                "The caller may leave it as None, so use it only under "
                f"`if {part.id} is not None:`."
            )
    if reason := without_result(made):
        return reason
    for code, line, _ in context.tracer.none_returns[::-1]:
        if code.co_name == last_name(made):
            return why_none(code, line)
    if last_name(made) == "get":
        return "`get` gives None for a key that is not there yet, so deal with that case first."
    return "Give it a value before this line, or test it with `is not None`."


def not_called(context: ErrorContext) -> str:
    """A function, a class or a layer stands where its result should."""
    if context.raised(NameError) or last_name(context.call) in _TAKE_FUNCTIONS:
        return ""
    for part in _candidates(context):
        value, text = context.value(part), ast.unparse(part)
        kind = type(value).__name__
        if isinstance(context.node, ast.Subscript) and (is_function(value) or is_layer(value)):
            if context.says("not subscriptable"):
                return f"{context.fact(part)}: call it with round brackets, and not square ones."
            continue
        if context.call and not context.says(kind, "function", "method", "dtype('O')"):
            continue
        if isinstance(context.node, ast.Attribute) and not is_function(value):
            continue
        if isinstance(context.node, ast.Attribute) and context.node.attr == "forward":
            return f"{quote(part)} is a plain function, so call it directly: `{text}(...)`."
        if is_function(value):
            if isinstance(part, ast.Name) and context.frame and text in context.frame.f_builtins:
                return f"`{text}` is Python's own function here: no variable has that name yet."
            call = f"{text}()" if isinstance(part, ast.Attribute) else f"{text}(...)"
            return f"{quote(part)} is the function itself, used without calling it. Write `{call}`."
        if is_layer(value) and (not context.call or context.says(f"not {kind}")):
            earlier = [each for each in _assigned(context, part) if each.lineno < part.lineno]
            made = [part, *earlier][-1]
            if isinstance(made, ast.Call) and made.args and is_class(context.value(made.func)):
                return class_for_instance(made.func)
            return f"{quote(part)} is a layer, and not its output. Call it on a tensor."
        if type(value).__module__ == "torch.return_types":
            return (
                f"{quote(part)} is a pair: given a dimension, `{kind}` returns the values "
                "and their indices. Take `.values`."
            )
    for part in _candidates(context):
        made_here = isinstance(part, ast.Call) and _is_layer_class(context, part.func)
        if made_here and isinstance(part, ast.Call) and _gets_tensor(context, part):
            return class_for_instance(part.func)
    return ""


def _is_layer_class(context: ErrorContext, node: ast.expr) -> bool:
    value = context.value(node)
    return is_class(value) and any(base.__name__ == "Module" for base in value.__mro__)


def _gets_tensor(context: ErrorContext, call: ast.Call) -> bool:
    return any(is_tensor(context.value(each)) for each in call.args[:1])


def class_for_instance(node: ast.expr) -> str:
    """The advice on a layer's class that is called on data."""
    return (
        f"{quote(node)} is a class, so calling it builds a layer, and does not apply one. "
        "Build the layer first, with its own brackets, and then call that on the tensor."
    )


def layer_class(context: ErrorContext) -> str:
    """A layer's class was called on data, or listed without being built."""
    if not (call := context.call):
        return ""
    if _is_layer_class(context, call.func) and _gets_tensor(context, call):
        return class_for_instance(call.func)
    if last_name(call) in ("Sequential", "ModuleList") and context.raised(TypeError):
        if (
            last_name(call) == "Sequential"
            and call.args
            and type(context.value(call.args[0])) is list
        ):
            return (
                "`nn.Sequential` takes its layers one by one, and not as a list. Put `*` before it."
            )
        for part in context.parts():
            if is_class(context.value(part)):
                return f"{quote(part)} is a class. Build a layer from it: `{ast.unparse(part)}()`."
            if is_function(context.value(part)):
                return f"{context.fact(part)}, and {quote(call.func)} takes only layers, from `nn`."
    return ""


def bare_facts(context: ErrorContext) -> str:
    """What failed and on what, when no rule can say why."""
    if context.raised(UserError):  # the course's own messages are for learners already
        return context.message
    if not isinstance(context.node, ast.expr):
        return ""
    owner = getattr(context.call and context.call.func, "value", None)
    facts = [
        context.fact(part)
        for part in [*filter(None, [owner]), *context.operands()]
        if any(isinstance(each, ast.Name) for each in ast.walk(part))
        if (value := context.value(part)) is not UNKNOWN and not is_module(value)
    ]
    return f"It failed in {quote(context.node)}, where {', and '.join(facts[:3])}." * bool(facts)
