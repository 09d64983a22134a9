"""Accidents that raise nothing. Syntax picks the lines to check, and their values give the proof.

A rule takes a node and a way to find values, and returns a clause to follow "On line 3,".
"""

import ast
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, FrameType
from typing import Any

from tfcourse.checker.advice import array_slips, python_slips
from tfcourse.checker.advice.evaluating import Value, evaluate
from tfcourse.checker.advice.source import definition, own_nodes, segment, tree_of
from tfcourse.checker.advice.values import UNKNOWN

LineCheck = Callable[[FrameType], str]
Rule = Callable[[Any, Value], str]
ON_ENTRY = 0
"""In place of a line's number, for a check that is made as the function is called."""
_NANS = ("np.nan", "numpy.nan", "math.nan", "torch.nan", "float('nan')")
_HAS_OWN_NAMES = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def line_checks(code: CodeType, texts: list[set[str]]) -> dict[int, list[LineCheck]]:
    """The tests to make as each line is about to run. `texts` has each text input's values."""
    found: dict[int, list[LineCheck]] = {}
    if function := definition(code):
        tree = tree_of(code)
        for node in own_nodes(function):
            # A number may be a default, or be folded away, so its line may never be reached.
            if isinstance(node, ast.Constant):
                typed = segment(code, node)
                mistyped = partial(python_slips.mistyped_number, typed, tree.parents[node])
                found.setdefault(ON_ENTRY, []).append(partial(_apply, mistyped, node))
            for rule in _rules_for(node, tree.parents[node], function, code, texts):
                if not any(isinstance(outer, _HAS_OWN_NAMES) for outer in tree.around(node)):
                    line = getattr(node, "lineno", 0)
                    found.setdefault(line, []).append(partial(_apply_if_reached, rule, node))
    return found


def _apply_if_reached(rule: Rule, node: ast.AST, frame: FrameType) -> str:
    """Part of a line may not run, as in `if mask is not None: ...`."""
    inner = node
    for outer in tree_of(frame.f_code).around(node):
        if isinstance(outer, ast.If | ast.IfExp) and inner is not outer.test:
            body = outer.body if isinstance(outer.body, list) else [outer.body]
            if outer.test.lineno == getattr(node, "lineno", 0):
                test = evaluate(outer.test, frame, {})
                if test is UNKNOWN or bool(test) != (inner in body):
                    return ""
        inner = outer
    return _apply(rule, node, frame)


def _apply(rule: Rule, node: ast.AST, frame: FrameType) -> str:
    found = rule(node, lambda part: evaluate(part, frame, {}))
    return found and f"On line {getattr(node, 'lineno', 0)}, {found}"


def clause(remark: str) -> str:
    """What a remark says, without the line that it is about."""
    return remark.partition(", ")[2]


def _rules_for(
    node: ast.AST, parent: ast.AST, function: ast.FunctionDef, code: CodeType, texts: list[set[str]]
) -> Iterator[Rule]:
    match node:
        case ast.Tuple() if python_slips.is_split_number(node, parent, segment(code, node)):
            yield python_slips.comma_in_number
        case ast.Return() if python_slips.ends_every_pass(node, parent):
            yield python_slips.return_in_loop
        case ast.Expr(ast.Attribute() | ast.Name()):
            yield python_slips.never_called
        case ast.Expr():
            yield partial(python_slips.discarded, function)
        case ast.AugAssign(ast.Name(), ast.Add()) if python_slips.sets_counter(node, function):
            yield python_slips.counter_changed
        case ast.BinOp(_, ast.BitXor()):
            yield python_slips.caret
        case ast.BinOp(ast.BinOp(_, ast.Pow(), ast.Constant(1)), ast.Div()):
            yield python_slips.power_first
        case ast.BinOp(_, ast.FloorDiv()):
            yield partial(python_slips.floored, parent)
        case ast.BinOp(_, ast.Add()) | ast.AugAssign(_, ast.Add()):
            yield array_slips.list_plus_array
        case ast.BinOp(_, ast.Mult() | ast.Div(), ast.List([ast.BinOp()])):
            yield array_slips.square_brackets
        case ast.BinOp(_, ast.Mult()):
            yield array_slips.star
        case ast.Attribute(_, "T"):
            yield array_slips.batch_transposed
        case ast.Call(ast.Name("max" | "min" | "sum"), [_], []):
            yield array_slips.first_axis
        case ast.Call(ast.Attribute(_, "transpose"), [_, _], []):
            yield array_slips.unmoved_axes
        case ast.Call(ast.Attribute(_, "dot")):
            yield array_slips.dot
        case ast.Call(ast.Attribute(_, "append"), [_, _], []):
            yield array_slips.flattened
        case ast.Assign([ast.Name(name)], ast.List([]) | ast.Constant(0)):
            if python_slips.collects(name, parent, function):
                yield python_slips.reset_in_loop
        case ast.Compare(_, [ast.Eq() | ast.NotEq()], [other]) if ast.unparse(other) in _NANS:
            yield array_slips.compared_with_nan
        case ast.Compare(ast.Name(), [ast.Eq() | ast.NotEq() | ast.In()], [other]):
            if isinstance(other, ast.Constant | ast.Tuple | ast.List):
                yield partial(python_slips.never_equal, texts)
        case ast.Assign(_, ast.Tuple([_])):
            yield python_slips.stray_comma
        case ast.BoolOp(ast.Or(), [ast.Compare(_, [ast.Eq()]), *_, ast.Constant(str(s))]) if s:
            yield python_slips.always_true
        case ast.Assign([ast.Name()], ast.UnaryOp(ast.UAdd())):
            yield python_slips.reversed_plus
        case ast.Assign([ast.Subscript()]):
            yield array_slips.truncated
        case ast.Compare(_, [ast.Is() | ast.IsNot()], [other]) if ast.unparse(other) != "None":
            yield python_slips.identity
        case ast.Compare(_, [_, _], [ast.BinOp(_, ast.BitAnd() | ast.BitOr()), _]):
            yield python_slips.comparison_last
        case ast.Call(ast.Attribute(_, "append"), [_], []):
            yield python_slips.stored_uncalled
        case ast.Call(ast.Attribute(_, "where"), [ast.Name(), _, _]):
            yield array_slips.none_as_condition
        case ast.Call(ast.Attribute(_, "tril" | "triu" | "ones_like" | "zeros_like"), [_, *_]):
            yield array_slips.shape_for_array
        case ast.Call(ast.Attribute(_, "sqrt"), [ast.Attribute(_, "shape")]):
            yield array_slips.shape_for_array
