"""Something else where an array belongs: None, a function never called, a class, a pair."""

import ast

from tfcourse.checker.advice.results import why_none, without_result
from tfcourse.checker.advice.scene import Scene
from tfcourse.checker.advice.source import last_name, own_nodes, quote
from tfcourse.checker.advice.values import (
    is_class,
    is_function,
    is_layer,
    is_module,
    is_tensor,
)

_TAKE_FUNCTIONS = ("map", "filter", "apply_along_axis", "vectorize", "reduce", "Sequential")


def _candidates(scene: Scene) -> list[ast.expr]:
    if scene.call:  # a keyword may well be None or a function, as `axis` and `key` are
        named = {part for each in scene.call.keywords for part in ast.walk(each.value)}
        return [*(part for part in scene.parts() if part not in named), *scene.looped_over()]
    return [*scene.looped_over(), *scene.operands()]


def none(scene: Scene) -> str:
    """None was used as if it held something."""
    # NumPy wraps None in an array of no axes, and then complains of that.
    hints = ("None", "0-d", "dimension", "dtype('O')", "dtype object", "not iterable")
    if not scene.frame or not scene.says(*hints):
        return ""
    parts = _candidates(scene) + ([scene.call.func] if scene.call else [])
    parts = [part for part in parts if not isinstance(part, ast.Constant)]
    for part in parts:
        if scene.value(part) is None and not (scene.call and scene.inside and _may_be_none(scene)):
            return f"{quote(part)} is None here. {_origin(scene, part)}"
    if scene.node is None and scene.says("NoneType"):
        names = [f"`{name}`" for name, value in scene.variables.items() if value is None]
        held = f" {' and '.join(names)} held None at the time." if names else ""
        return f"This line uses None as if it held something.{held}"
    return ""


def _may_be_none(scene: Scene) -> bool:
    """A driver's function or a layer may take None on purpose, as a mask."""
    return not scene.says("NoneType") and not is_module(
        scene.value(getattr(scene.call and scene.call.func, "value", None))
    )


def _origin(scene: Scene, part: ast.expr) -> str:
    made: ast.expr = part
    if isinstance(part, ast.Name) and scene.function:
        nodes = list(own_nodes(scene.function))
        sources = [
            each.value
            for each in nodes
            if isinstance(each, ast.Assign) and any(last_name(t) == part.id for t in each.targets)
        ]
        made = next((each for each in sources if without_result(each)), (sources or [part])[-1])
        if not sources and part.id in [each.arg for each in scene.function.args.args]:
            return (
                "The caller may leave it as None, so use it only under "
                f"`if {part.id} is not None:`."
            )
    if reason := without_result(made):
        return reason
    for code, line, _ in scene.witness.gave_none[::-1]:
        if code.co_name == last_name(made):
            return why_none(code, line)
    if last_name(made) == "get":
        return "`get` gives None for a key that is not there yet, so deal with that case first."
    return "Give it a value before this line, or test it with `is not None`."


def not_called(scene: Scene) -> str:
    """A function, a class or a layer stands where its result should."""
    if scene.raised(NameError) or last_name(scene.call) in _TAKE_FUNCTIONS:
        return ""
    for part in _candidates(scene):
        value, text = scene.value(part), ast.unparse(part)
        kind = type(value).__name__
        if isinstance(scene.node, ast.Subscript) and (is_function(value) or is_layer(value)):
            if scene.says("not subscriptable"):
                return f"{scene.fact(part)}: call it with round brackets, and not square ones."
            continue
        if scene.call and not scene.says(kind, "function", "method", "dtype('O')"):
            continue
        if isinstance(scene.node, ast.Attribute) and not is_function(value):
            continue
        if is_function(value):
            if isinstance(part, ast.Name) and scene.frame and text in scene.frame.f_builtins:
                return f"`{text}` is Python's own function here: no variable has that name yet."
            call = f"{text}()" if isinstance(part, ast.Attribute) else f"{text}(...)"
            return f"{quote(part)} is the function itself, used without calling it. Write `{call}`."
        if is_layer(value) and not scene.call:
            if isinstance(part, ast.Call) and is_class(scene.value(part.func)):
                return class_for_instance(part.func)
            return f"{quote(part)} is a layer, and not its output. Call it on a tensor."
        if type(value).__module__ == "torch.return_types":
            return (
                f"{quote(part)} is a pair: given a dimension, `{kind}` returns the values "
                "and their indices. Take `.values`."
            )
    for part in _candidates(scene):
        made_here = isinstance(part, ast.Call) and _is_layer_class(scene, part.func)
        if made_here and isinstance(part, ast.Call) and _gets_tensor(scene, part):
            return class_for_instance(part.func)
    return ""


def _is_layer_class(scene: Scene, node: ast.expr) -> bool:
    value = scene.value(node)
    return is_class(value) and any(base.__name__ == "Module" for base in value.__mro__)


def _gets_tensor(scene: Scene, call: ast.Call) -> bool:
    return any(is_tensor(scene.value(each)) for each in call.args[:1])


def class_for_instance(node: ast.expr) -> str:
    """The advice on a layer's class that is called on data."""
    return (
        f"{quote(node)} is a class, so calling it builds a layer, and does not apply one. "
        "Build the layer first, with its own brackets, and then call that on the tensor."
    )


def layer_class(scene: Scene) -> str:
    """A layer's class was called on data, or listed without being built."""
    if not (call := scene.call):
        return ""
    if _is_layer_class(scene, call.func) and _gets_tensor(scene, call):
        return class_for_instance(call.func)
    if last_name(call) in ("Sequential", "ModuleList") and scene.raised(TypeError):
        if (
            last_name(call) == "Sequential"
            and call.args
            and type(scene.value(call.args[0])) is list
        ):
            return (
                "`nn.Sequential` takes its layers one by one, and not as a list. Put `*` before it."
            )
        for part in scene.parts():
            if is_class(scene.value(part)):
                return f"{quote(part)} is a class. Build a layer from it: `{ast.unparse(part)}()`."
            if is_function(scene.value(part)):
                return f"{scene.fact(part)}, and {quote(call.func)} takes only layers, from `nn`."
    return ""
