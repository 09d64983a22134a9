"""Accidents that raise nothing. Syntax picks the lines to check, and their values give the proof.

A rule takes a node and a way to find values, and returns a clause to follow "On line 3,".
"""

import ast
import builtins
import re
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, FrameType
from typing import Any

import numpy as np

from tfcourse.checker.advice.evaluating import evaluate
from tfcourse.checker.advice.source import definition, last_name, own_nodes, quote, segment, tree_of
from tfcourse.checker.advice.values import (
    describe,
    dtype,
    is_array,
    is_float,
    is_function,
    is_layer,
    is_many,
    is_module,
    is_number,
    is_tensor,
)

Value = Callable[[ast.AST], Any]
LineCheck = Callable[[FrameType], str]
Rule = Callable[[Any, Value], str]
ON_ENTRY = 0
"""In place of a line's number, for a check that is made as the function is called."""

_MAKE_A_NEW_ONE = """
append astype clamp clip concatenate cat contiguous copy delete exp expand_dims flatten float hstack
insert log masked_fill maximum mean minimum permute reshape softmax sqrt squeeze stack sum swapaxes
to transpose tril triu unsqueeze view vstack where
"""
_NEVER_CHANGE_INPUTS = (ast.BinOp, ast.Compare, ast.UnaryOp)
_HAS_OWN_NAMES = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def line_checks(code: CodeType) -> dict[int, list[LineCheck]]:
    """The tests to make as each line of a function is about to run."""
    found: dict[int, list[LineCheck]] = {}
    if function := definition(code):
        tree = tree_of(code)
        for node in own_nodes(function):
            # A number may be a default, or be folded away, so its line may never be reached.
            if isinstance(node, ast.Constant) and type(node.value) is float:
                check = partial(_apply, partial(_tenfold, segment(code, node)), node)
                found.setdefault(ON_ENTRY, []).append(check)
            for rule in _rules_for(node, tree.parents[node], function):
                if not any(isinstance(outer, _HAS_OWN_NAMES) for outer in tree.around(node)):
                    line = getattr(node, "lineno", 0)
                    found.setdefault(line, []).append(partial(_apply, rule, node))
    return found


def _apply(rule: Rule, node: ast.AST, frame: FrameType) -> str:
    clause = rule(node, lambda part: evaluate(part, frame, {}))
    return clause and f"On line {getattr(node, 'lineno', 0)}, {clause}"


def _rules_for(node: ast.AST, parent: ast.AST, function: ast.FunctionDef) -> Iterator[Rule]:
    match node:
        case ast.Return() if _ends_every_pass(node, parent):
            yield _return_in_loop
        case ast.Expr(ast.Attribute() | ast.Name()):
            yield _never_called
        case ast.Expr():
            yield partial(_discarded, function)
        case ast.AugAssign(ast.Name(), ast.Add()) if _sets_counter(node, function):
            yield _counter_changed
        case ast.BinOp(_, ast.BitXor()):
            yield _caret
        case ast.BinOp(ast.BinOp(_, ast.Pow(), ast.Constant(1)), ast.Div()):
            yield _power_first
        case ast.BinOp(_, ast.FloorDiv()):
            yield partial(_floored, parent)
        case ast.BinOp(_, ast.Add()) | ast.AugAssign(_, ast.Add()):
            yield _not_joined
        case ast.BinOp(_, ast.Mult()):
            yield _star
        case ast.Attribute(_, "T"):
            yield _reversed_axes
        case ast.Call(ast.Name("max" | "min" | "sum"), [_], []):
            yield _first_axis
        case ast.Call(ast.Attribute(_, "transpose"), [_, _], []):
            yield _unmoved_axes
        case ast.Call(ast.Attribute(_, "dot")):
            yield _dot
        case ast.Call(ast.Attribute(_, "append"), [_, _], []):
            yield _flattened
        case ast.Assign(_, ast.Tuple([_])):
            yield _stray_comma
        case ast.BoolOp(ast.Or(), [ast.Compare(_, [ast.Eq()]), *_, ast.Constant(str(text))]) if (
            text
        ):
            yield _always_true
        case ast.Assign([ast.Name()], ast.UnaryOp(ast.UAdd())):
            yield _reversed_plus
        case ast.Assign([ast.Subscript()]):
            yield _truncated
        case ast.Compare(_, [ast.Is() | ast.IsNot()], [ast.Constant(True | False)]):
            yield _identity


def _ends_every_pass(node: ast.AST, loop: ast.AST) -> bool:
    if not isinstance(loop, ast.For | ast.While) or node not in loop.body:
        return False
    return not any(isinstance(each, ast.Continue) for each in own_nodes(loop))


def _sets_counter(node: ast.AugAssign, function: ast.FunctionDef) -> bool:
    """Whether a statement sets a `for` loop's counter, and is the last of its pass."""
    return any(
        last_name(loop.iter) == "range"
        and last_name(loop.target) == last_name(node.target)
        and _ends_pass(node, loop.body)
        for loop in own_nodes(function)
        if isinstance(loop, ast.For)
    )


def _ends_pass(node: ast.stmt, block: list[ast.stmt], last: bool = True) -> bool:
    for line, following in zip(block, [*block[1:], None], strict=False):
        ends = isinstance(following, ast.Continue) or (last and following is None)
        if line is node:
            return ends
        branches = (line.body, line.orelse) if isinstance(line, ast.If) else ()
        if any(_ends_pass(node, branch, ends) for branch in branches):
            return True
    return False


def _counter_changed(node: ast.AugAssign, _value: Value) -> str:
    return (
        f"{quote(node)} skips nothing, because `for` sets {quote(node.target)} afresh on each "
        "pass. To move on by your own steps, use a `while` loop."
    )


def _return_in_loop(_node: ast.Return, _value: Value) -> str:
    return (
        "`return` is inside the loop, so the function ends during the first pass. To return once "
        "the loop has finished, indent it no further than the loop's own first line."
    )


def _never_called(node: ast.Expr, value: Value) -> str:
    if not is_function(value(node.value)):
        return ""
    return (
        f"{quote(node)} names the function without calling it, so nothing happens. "
        f"Add brackets: `{ast.unparse(node)}()`."
    )


def _discarded(function: ast.FunctionDef, node: ast.Expr, value: Value) -> str:
    made = node.value
    if node is function.body[-1]:
        return ""  # the advice on the missing result covers it
    if isinstance(made, ast.Compare) and isinstance(made.ops[0], ast.Eq):
        return f"{quote(made)} only compares, and changes nothing. To assign, use one `=`."
    pure = isinstance(made, _NEVER_CHANGE_INPUTS)
    if isinstance(made, ast.Call) and not any(k.arg in ("out", "inplace") for k in made.keywords):
        called = value(made.func)
        owner = value(made.func.value) if isinstance(made.func, ast.Attribute) else None
        library = (is_array(owner) and hasattr(type(owner), last_name(made))) or (
            is_module(owner) and len(made.args) <= getattr(called, "nin", 9)
        )
        pure = (library and last_name(made) in _MAKE_A_NEW_ONE.split()) or is_layer(called)
        # `np.sort` makes a copy, where the method sorts in place.
        pure = pure or (is_module(owner) and last_name(made) in ("sort", "where"))
    if not pure:
        return ""
    return (
        f"the result of {quote(made)} is thrown away: that makes a new value, and leaves the old "
        "one as it was. Keep the result by assigning it to a name."
    )


def _tenfold(text: str, _node: ast.Constant, _value: Value) -> str:
    if not (written := re.fullmatch(r"10\.?0?[eE]-0?(\d+)", text)):
        return ""
    return (
        f'`{text}` is ten times `1e-{written[1]}`, since the `e` itself means "times ten to the '
        'power of".'
    )


def _flattened(node: ast.Call, value: Value) -> str:
    arrays = [each for each in map(value, node.args) if is_array(each) and each.ndim > 1]
    if value(node.func) is not np.append or not arrays:
        return ""
    return (
        f"`np.append` has no `axis`, so it flattens shape {arrays[0].shape} into one row of "
        "numbers. To keep the shape, say which axis to join along."
    )


def _stray_comma(node: ast.Assign, _value: Value) -> str:
    made = node.value
    item = next(each for each in ast.iter_child_nodes(made) if isinstance(each, ast.expr))
    in_brackets = (made.lineno, made.col_offset) != (item.lineno, item.col_offset)
    if in_brackets or not isinstance(node.targets[0], ast.Name | ast.Attribute):
        return ""
    return f"the comma at the end makes {quote(node.targets[0])} a tuple of one item. Delete it."


def _always_true(node: ast.BoolOp, _value: Value) -> str:
    return (
        f"{quote(node.values[-1])} stands alone after `or`, and any text counts as true, so the "
        "test always passes. Each side of `or` needs its own comparison."
    )


def _reversed_plus(node: ast.Assign, _value: Value) -> str:
    return f"`=+` sets {quote(node.targets[0])} to what follows. To add to it, write `+=`."


def _caret(node: ast.BinOp, value: Value) -> str:
    sides = [value(node.left), value(node.right)]
    whole = any(type(each) is int for each in sides)
    if not whole or any(is_array(each) and dtype(each) == "bool" for each in sides):
        return ""
    return CARET


def _power_first(node: ast.BinOp, _value: Value) -> str:
    return f"`**` binds tighter than `/`, so {quote(node)} only divides. Put the power in brackets."


def _floored(parent: ast.AST, node: ast.BinOp, value: Value) -> str:
    top, bottom = value(node.left), value(node.right)
    if not all(is_array(each) or is_number(each) for each in (top, bottom)):
        return ""
    # Whole numbers are often rounded down on purpose, but hardly ever in these two places.
    exponent = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Pow)
    unlikely = (exponent and node is getattr(parent, "right", None)) or ast.unparse(
        node.left
    ) == "1"
    if not (is_float(top) or is_float(bottom) or unlikely):
        return ""
    lost = top % bottom != 0
    if not (lost.any() if is_array(lost) else lost):
        return ""
    return f"`//` rounds down, so {quote(node)} loses its fraction. To keep it, divide with `/`."


def _not_joined(node: ast.BinOp | ast.AugAssign, value: Value) -> str:
    pair = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
    left, right = map(value, pair)
    appends = isinstance(node, ast.AugAssign) and type(left) is list
    if appends or {type(left), type(right)} != {list, np.ndarray}:
        return ""
    return not_joined(pair[0] if type(left) is np.ndarray else pair[1])


def not_joined(array: ast.expr) -> str:
    """The clause on `+` between an array and a list, whether or not their shapes fit."""
    return (
        f"{quote(array)} is an array, so `+` adds the list's numbers to its own, and does not join "
        "the two as it would two lists. To join them, use `np.append` or `np.concatenate`."
    )


def _star(node: ast.BinOp, value: Value) -> str:
    if last_name(node.right) in ("T", "mT", "swapaxes", "transpose"):
        left, right = value(node.left), value(node.right)
        if is_many(left) and is_array(right) and right.ndim > 1 and fit_product(left, right):
            return (
                f"`*` in {quote(node)} multiplies element by element. "
                "If you meant a matrix product, write `@`."
            )
    for side, other in [(node.left, node.right), (node.right, node.left)]:
        named = isinstance(side, ast.Name) and type(value(side)) is list
        if named and type(value(other)) is int:
            return (
                f"{quote(side)} is a list, so `*` repeats it, and does not multiply its numbers. "
                "For arithmetic, make it an array with `np.array`."
            )
        rows = isinstance(side, ast.List) and len(side.elts) == 1
        if rows and type(value(side)[0]) is list and type(value(other)) is int:
            return (
                f"{quote(node)} holds one list many times over, so writing into one row changes "
                "them all. Start from an array, such as `np.zeros` makes."
            )
    return ""


def fit_product(left: Any, right: Any) -> bool:
    """Whether the inner lengths of a matrix product agree."""
    return bool(left.shape[-1] == right.shape[-min(2, right.ndim)])


def _reversed_axes(node: ast.Attribute, value: Value) -> str:
    array = value(node.value)
    return reversed_axes(node, array) if is_array(array) and array.ndim > 2 else ""


def reversed_axes(node: ast.expr, array: Any) -> str:
    """The clause on transposing a batch, whether or not that led to an error."""
    shape = tuple(array.shape)
    swap = "transpose" if is_tensor(array) else "swapaxes"
    return (
        f"{quote(node)} reverses all {len(shape)} axes, turning shape {shape} into {shape[::-1]}. "
        f"To swap only the last two, use `.{swap}(-2, -1)`."
    )


def _first_axis(node: ast.Call, value: Value) -> str:
    name, array = last_name(node), value(node.args[0])
    if value(node.func) is not getattr(builtins, name) or not is_array(array) or array.ndim < 2:
        return ""
    return (
        f"Python's own `{name}` works along the first axis only, and {quote(node.args[0])} is "
        f"{describe(array)}. Use the array's `.{name}` method, which lets you choose the axis."
    )


def _unmoved_axes(node: ast.Call, value: Value) -> str:
    array = value(node.func.value) if isinstance(node.func, ast.Attribute) else None
    if type(array) is not np.ndarray or array.ndim != 2:
        return ""
    if [value(each) for each in node.args] not in ([-2, -1], [0, 1]):
        return ""
    return f"{quote(node)} moves nothing: {TRANSPOSE}"


TRANSPOSE = (
    "NumPy's `transpose` takes the new order of all the axes, unlike PyTorch's, which swaps two. "
    "To swap two, use `swapaxes`."
)
CARET = "`^` is Python's exclusive or, and not a power. For a power, write `**`."
DOT = "`dot` does not pair up the leading axes of two batches, as `@` does. Use `@`."


def _dot(node: ast.Call, value: Value) -> str:
    right = value(node.args[-1])
    return DOT if type(right) is np.ndarray and right.ndim > 2 else ""


def _truncated(node: ast.Assign, value: Value) -> str:
    target = node.targets[0]
    array = value(target.value) if isinstance(target, ast.Subscript) else None
    if type(array) is not np.ndarray or array.dtype.kind not in "iu":
        return ""
    stored = value(node.value)
    if not is_float(stored) or np.all(stored % 1 == 0):
        return ""
    return (
        f"{quote(target)} is in an array of whole numbers, which drops the fraction of whatever "
        "is stored in it. Make that array with `dtype=float`."
    )


def _identity(node: ast.Compare, value: Value) -> str:
    tested = value(node.left)
    if not is_array(tested) and type(tested) is not np.bool_:
        return ""
    return (
        f"{quote(node)} asks whether the two are one Python object, which they never are here. "
        "To compare values, use `==`."
    )
