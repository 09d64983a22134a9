"""The value of an expression in a frame, found without running the learner's code again.

Only what is known to have no effects is worked out: look-ups, arithmetic on plain numbers and
arrays, and the library functions that are listed here. Anything else is `UNKNOWN`.
"""

import ast
import inspect
import operator
import warnings
from collections.abc import Callable, Mapping
from types import FrameType, FunctionType, MethodType
from typing import Any

from tfcourse.checker.advice.source import last_name
from tfcourse.checker.advice.values import (
    UNKNOWN,
    is_array,
    is_class,
    is_function,
    is_layer,
    is_module,
    is_number,
)

Value = Callable[[ast.AST], Any]
"""`evaluate`, in some frame."""
_OPERATORS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Pow: operator.pow},
    **{ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod},
    **{ast.MatMult: operator.matmul, ast.BitAnd: operator.and_, ast.BitOr: operator.or_},
    **{ast.USub: operator.neg, ast.Invert: operator.invert, ast.Eq: operator.eq},
    **{ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt},
    **{ast.GtE: operator.ge, ast.Is: operator.is_, ast.IsNot: operator.is_not},
    ast.Not: operator.not_,
}
_PURE = """
abs all amax any append arange argmax argmin argsort array asarray astype bool ceil clip clone
concatenate contiguous copy cos cumsum dot double einsum exp expand expand_dims eye flatten float
floor full full_like hstack int item len list log log_softmax logsumexp long masked_fill matmul max
maximum mean min minimum ones ones_like outer permute pow power range ravel repeat reshape sin size
softmax split sqrt square squeeze stack std sum swapaxes t tanh tensor tile tolist transpose tri
tril triu tuple unsqueeze var view vstack where zeros zeros_like
"""
_LIBRARIES = ("numpy", "torch", "math", "builtins")
_IN_PLACE = ("out", "inplace")


def evaluate(node: ast.AST, frame: FrameType, known: Mapping[ast.AST, Any]) -> Any:
    """An expression's value, or `UNKNOWN`. The nodes in `known` are taken as given."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _evaluate(node, frame, known)
    except Exception:
        return UNKNOWN


def attribute(owner: Any, name: str) -> Any:
    """An attribute, unless finding it would run a property of the learner's."""
    if _is_plain(owner) or type(owner) is dict:
        return getattr(owner, name, UNKNOWN)
    if is_module(owner):
        return vars(owner).get(name, UNKNOWN)
    if is_layer(owner):
        for store in ("_modules", "_parameters", "_buffers"):
            if name in (held := vars(owner).get(store, {})):
                return held[name]
    found = inspect.getattr_static(owner, name, UNKNOWN)
    if type(found) is FunctionType and not is_class(owner) and name not in vars(owner):
        return MethodType(found, owner)
    return UNKNOWN if hasattr(type(found), "__get__") and not is_function(found) else found


def _is_plain(value: Any) -> bool:
    """Whether operating on it runs only a library's code."""
    kind = type(value)
    if kind in (list, tuple) or (issubclass(kind, tuple) and kind.__module__.startswith("torch")):
        return all(map(_is_plain, value))
    if kind is slice:
        return _is_plain((value.start, value.stop, value.step))
    if is_array(value):
        return str(value.dtype) != "object"
    if kind.__module__ == "numpy.dtypes" or (kind.__module__, kind.__name__) == ("torch", "dtype"):
        return True
    return is_number(value) or kind in (str, range, type(None), type(...))


def _evaluate(node: ast.AST, frame: FrameType, known: Mapping[ast.AST, Any]) -> Any:
    def value(part: ast.AST | None) -> Any:
        return None if part is None else _evaluate(part, frame, known)

    def plain(part: ast.AST | None) -> Any:
        found = value(part)
        if not _is_plain(found) and not (is_class(found) and found.__module__ in _LIBRARIES):
            raise LookupError
        return found

    if node in known:
        return known[node]
    match node:
        case ast.Constant(constant):
            return constant
        case ast.Name(name):
            scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
            return next(scope[name] for scope in scopes if name in scope)
        case ast.Attribute(owner, name):
            return UNKNOWN if (found := value(owner)) is UNKNOWN else attribute(found, name)
        case ast.Tuple(parts) | ast.List(parts):
            found = [evaluate(part, frame, known) for part in parts]
            return tuple(found) if isinstance(node, ast.Tuple) else found
        case ast.Slice(lower, upper, step):
            return slice(plain(lower), plain(upper), plain(step))
        case ast.Subscript(owner, index):
            found = value(owner)
            return (found if type(found) in (dict, list, tuple) else plain(owner))[plain(index)]
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return _OPERATORS[type(op)](plain(left), plain(right))
        case ast.UnaryOp(unary, operand):
            return _OPERATORS[type(unary)](plain(operand))
        case ast.Call(function, arguments, keywords) if _is_pure(node, found := value(function)):
            named = {str(each.arg): plain(each.value) for each in keywords}
            # A ufunc writes into an argument beyond those that it reads.
            if len(arguments) <= getattr(found, "nin", len(arguments)):
                return found(*map(plain, arguments), **named)
    return UNKNOWN


def _is_pure(call: ast.Call, function: Any) -> bool:
    if not (is_function(function) or is_class(function)):
        return False
    name, owner = function.__name__, getattr(function, "__self__", None)
    if name not in _PURE.split() or any(each.arg in _IN_PLACE for each in call.keywords):
        return False
    if owner is not None and not is_module(owner):
        return name == last_name(call) and (is_array(owner) or is_number(owner))
    return str(getattr(function, "__module__", "numpy")).partition(".")[0] in _LIBRARIES
