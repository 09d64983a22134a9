"""Silent errors in Python's own syntax. Each rule gives a clause to follow "On line 3,"."""

import ast
import re

from tfcourse.checker.advice.evaluating import Value
from tfcourse.checker.advice.source import last_name, own_nodes, quote
from tfcourse.checker.advice.values import (
    dtype,
    is_array,
    is_float,
    is_function,
    is_layer,
    is_module,
    is_number,
)

_MAKE_A_NEW_ONE = """
append astype clamp clip concatenate cat contiguous copy delete exp expand_dims flatten float hstack
insert log masked_fill maximum mean minimum permute reshape softmax sqrt squeeze stack sum swapaxes
to transpose tril triu unsqueeze view vstack where
"""
_TAKE_A_FILL = ("where", "full", "full_like", "masked_fill", "masked_fill_")
_NEVER_CHANGE_INPUTS = (ast.BinOp, ast.Compare, ast.UnaryOp)
CARET = "`^` is Python's exclusive or, and not a power. For a power, write `**`."


def ends_every_pass(node: ast.AST, loop: ast.AST) -> bool:
    """Whether a statement is reached on every pass of the loop that holds it."""
    if not isinstance(loop, ast.For | ast.While) or node not in loop.body:
        return False
    return not any(isinstance(each, ast.Continue) for each in own_nodes(loop))


def sets_counter(node: ast.AugAssign, function: ast.FunctionDef) -> bool:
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


def counter_changed(node: ast.AugAssign, _value: Value) -> str:
    """`i += 1` to skip a pass of a `for` loop."""
    return (
        f"{quote(node)} skips nothing, because `for` sets {quote(node.target)} afresh on each "
        "pass. To move on by your own steps, use a `while` loop."
    )


def return_in_loop(_node: ast.Return, _value: Value) -> str:
    """A `return` that is indented too far."""
    return (
        "`return` is inside the loop, so the function ends during the first pass. To return once "
        "the loop has finished, indent it no further than the loop's own first line."
    )


def collects(name: str, loop: ast.AST, function: ast.FunctionDef) -> bool:
    """Whether an outermost loop adds to a variable, which is read only once the loop is over."""
    if not isinstance(loop, ast.For | ast.While) or loop not in function.body:
        return False
    added_to = [
        each.target if isinstance(each, ast.AugAssign) else getattr(each, "value", None)
        for each in own_nodes(loop)
        if isinstance(each, ast.AugAssign) or getattr(each, "attr", "") == "append"
    ]
    reads = [
        each.lineno > (loop.end_lineno or 0)
        for each in own_nodes(function)
        if isinstance(each, ast.Name) and each.id == name and isinstance(each.ctx, ast.Load)
        if each not in added_to
    ]
    return name in map(last_name, added_to) and bool(reads) and all(reads)


def reset_in_loop(node: ast.Assign, _value: Value) -> str:
    """A list or a total that starts again on every pass."""
    return (
        f"{quote(node)} is inside the loop, so each pass throws away what the earlier ones "
        "collected. Put it above the loop."
    )


def never_called(node: ast.Expr, value: Value) -> str:
    """A function named on a line of its own, without brackets."""
    if not is_function(value(node.value)):
        return ""
    return (
        f"{quote(node)} names the function without calling it, so nothing happens. "
        f"Add brackets: `{ast.unparse(node)}()`."
    )


def discarded(function: ast.FunctionDef, node: ast.Expr, value: Value) -> str:
    """A value that is worked out, and not kept."""
    made = node.value
    if node is function.body[-1]:
        return ""  # the advice on the missing result covers it
    if isinstance(made, ast.Compare) and isinstance(made.ops[0], ast.Eq):
        return f"{quote(made)} only compares, and changes nothing. To assign, use one `=`."
    if ast.unparse(made).startswith(("+", "-")):
        return (
            f"{quote(made)} is a statement of its own, and no part of the line above. To go on "
            "over several lines, put the whole expression in brackets."
        )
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


def mistyped_number(text: str, parent: ast.AST, node: ast.Constant, _value: Value) -> str:
    """A number in quotes, or `10e-8` for `1e-8`."""
    stored = isinstance(parent, ast.Assign) or last_name(parent) in _TAKE_A_FILL
    if stored and type(node.value) is str and re.fullmatch(r"-?(inf|1e-?\d+)", node.value):
        return f"`{text}` is text, and not a number. Write `float({text})`."
    if not (written := re.fullmatch(r"10\.?0?[eE]-0?(\d+)", text)):
        return ""
    return (
        f'`{text}` is ten times `1e-{written[1]}`, since the `e` itself means "times ten to the '
        'power of".'
    )


def stray_comma(node: ast.Assign, _value: Value) -> str:
    """A comma that ends an assignment."""
    made = node.value
    item = next(each for each in ast.iter_child_nodes(made) if isinstance(each, ast.expr))
    in_brackets = (made.lineno, made.col_offset) != (item.lineno, item.col_offset)
    if in_brackets or not isinstance(node.targets[0], ast.Name | ast.Attribute):
        return ""
    return f"the comma at the end makes {quote(node.targets[0])} a tuple of one item."


def always_true(node: ast.BoolOp, _value: Value) -> str:
    """`a == "x" or "y"`."""
    return (
        f"{quote(node.values[-1])} stands alone after `or`, and any text counts as true, so the "
        "test always passes. Each side of `or` needs its own comparison."
    )


def reversed_plus(node: ast.Assign, _value: Value) -> str:
    """`=+` for `+=`."""
    return f"`=+` sets {quote(node.targets[0])} to what follows. To add to it, write `+=`."


def caret(node: ast.BinOp, value: Value) -> str:
    """`^` for a power."""
    sides = [value(node.left), value(node.right)]
    whole = any(type(each) is int for each in sides)
    if not whole or any(is_array(each) and dtype(each) == "bool" for each in sides):
        return ""
    return CARET


def power_first(node: ast.BinOp, _value: Value) -> str:
    """`x ** 1/2` for a root."""
    return f"`**` binds tighter than `/`, so {quote(node)} only divides. Put the power in brackets."


def floored(parent: ast.AST, node: ast.BinOp, value: Value) -> str:
    """`//` where the fraction matters."""
    top, bottom = value(node.left), value(node.right)
    if not all(is_array(each) or is_number(each) for each in (top, bottom)):
        return ""
    # Whole numbers are often rounded down on purpose, but hardly ever in these two places.
    exponent = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Pow)
    reciprocal = ast.unparse(node.left) == "1"
    unlikely = reciprocal or (exponent and node is getattr(parent, "right", None))
    if not (is_float(top) or is_float(bottom) or unlikely):
        return ""
    lost = top % bottom != 0
    if not (lost.any() if is_array(lost) else lost):
        return ""
    return f"`//` rounds down, so {quote(node)} loses its fraction. To keep it, divide with `/`."


def comma_in_number(node: ast.Tuple, _value: Value) -> str:
    """`0,5` or `10,000`."""
    return (
        f"a comma stands inside a number, which splits the value into {len(node.elts)}. Write "
        "decimals with a point, as in `0.5`, and thousands with nothing between the digits."
    )


def is_split_number(node: ast.Tuple, parent: ast.AST, typed: str) -> bool:
    """Whether a sum that is returned, or given one name, has a comma between two digits."""
    single = isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Name)
    if not (single or isinstance(parent, ast.Return)):
        return False
    if not any(isinstance(each, ast.BinOp) for each in node.elts):
        return False
    seams = [(each.end_col_offset or 0) - node.col_offset for each in node.elts[:-1]]
    bare = node.col_offset == node.elts[0].col_offset and node.lineno == node.end_lineno
    return bare and any(re.match(r"\d,\d", typed[at - 1 :]) for at in seams)


def comparison_last(node: ast.Compare, _value: Value) -> str:
    """`a == b & c == d`."""
    return (
        f"`&` and `|` are worked out before comparisons, so {quote(node.comparators[0])} is worked "
        "out first. Put each comparison in its own brackets."
    )


def identity(node: ast.Compare, value: Value) -> str:
    """`is` for `==`, on numbers."""
    left, right = value(node.left), value(node.comparators[0])
    # Arrays are rightly compared with `is`, to find tied weights, but not with a number.
    sides = [(left, right), (right, left)]
    if not any(
        (is_array(a) or (is_number(a) and type(a) not in (int, bool))) and is_number(b)
        for a, b in sides
    ):
        return ""
    return (
        f"{quote(node)} asks whether the two are one Python object, and not whether they are "
        "equal. To compare values, use `==`."
    )


def stored_uncalled(node: ast.Call, value: Value) -> str:
    """A method that is put in a list without being called."""
    method = node.args[0]
    if not isinstance(method, ast.Attribute) or not is_array(value(method.value)):
        return ""
    if not is_function(value(method)):
        return ""
    return f"{quote(method)} is the method itself. To call it, write `{ast.unparse(method)}()`."


def never_equal(texts: list[set[str]], node: ast.Compare, value: Value) -> str:
    """A comparison with a text that the value never is. `texts` has each input's, in every case."""
    tested = value(node.left)
    others = [each for each in ast.walk(node.comparators[0]) if isinstance(each, ast.Constant)]
    typed = [each.value for each in others if type(each.value) is str]
    if typed and type(tested) is bool:
        return f"{quote(node.left)} is True or False, which equals no text. Leave out the quotes."
    for known in texts:
        if type(tested) is str and tested in known and typed and not known & set(typed):
            listed = " or ".join(f'`"{each}"`' for each in sorted(known))
            return f'{quote(node.left)} is compared with `"{typed[0]}"`, but is given as {listed}.'
    return ""
