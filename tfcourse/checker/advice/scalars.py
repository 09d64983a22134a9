"""Python's own tools, which work on one number, applied to a whole array."""

import ast

from tfcourse.checker.advice.calls import library
from tfcourse.checker.advice.context import ErrorContext
from tfcourse.checker.advice.source import last_name, quote
from tfcourse.checker.advice.values import is_array, is_many, is_number, is_tensor

_NUMPY_NAMES = {"pow": "power", "fabs": "abs", "fsum": "sum"}


def _package(context: ErrorContext) -> str:
    return "torch" if context.says("Tensor", "tensor") else "np"


def _optional(context: ErrorContext) -> list[str]:
    """The failing function's parameters whose default is None."""
    if not context.function:
        return []
    arguments = context.function.args
    pairs = zip(arguments.args[::-1], arguments.defaults[::-1], strict=False)
    return [each.arg for each, default in pairs if ast.unparse(default) == "None"]


def truth(context: ErrorContext) -> str:
    """An array stands where Python needs one True or False."""
    if not context.says("is ambiguous") or context.inside:
        return ""
    package, node = _package(context), context.node
    name = last_name(context.call)
    if context.call and name in ("max", "min"):
        lead = f"Python's own `{name}` compares whole items, and cannot look inside an array."
        if len(context.call.args) > 1:
            return f"{lead} To compare element by element, use `{package}.{name}imum`."
        return f"{lead} Use the array's `.{name}` method, which lets you choose the axis."
    if context.call and name in ("any", "all", "sorted"):
        ours = "sort" if name == "sorted" else name
        return f"Python's own `{name}` sees only whole rows of an array. Use `{package}.{ours}`."
    # Python's versions point at the test, or at the whole statement that holds it.
    test = getattr(node, "test", node)
    parent = context.tree.parents.get(node) if node else None
    if isinstance(parent, ast.BoolOp) or isinstance(getattr(parent, "op", None), ast.Not):
        test = parent
    guarded = isinstance(node, ast.If) or isinstance(parent, ast.If)
    match test:
        case ast.Compare(_, [_, _, *_], [ast.BinOp(_, ast.BitAnd() | ast.BitOr()), *_]):
            return (
                "`&` and `|` are worked out before `<`, `>` and `==`, so each comparison needs its "
                "own brackets, as in `(a > 0) & (b > 0)`."
            )
        case ast.Compare(_, [_, _, *_]):
            return (
                "A chain of comparisons works on single numbers. For arrays: `(a < b) & (b < c)`."
            )
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(None)]):
            fixed = f"{ast.unparse(left)} is{' not' * isinstance(op, ast.NotEq)} None"
            return f"{quote(test)} compares every element with None. Write `{fixed}`."
        case ast.Compare(_, [ast.In() | ast.NotIn()]):
            return (
                "`in` compares with `==`, which for arrays gives a whole array of answers. To ask "
                "whether two are the very same object, use `is`; whether equal, `np.array_equal`."
            )
        case ast.Name(given) | ast.UnaryOp(ast.Not(), ast.Name(given)) if guarded:
            lead = f"`if` needs one True or False, and `{given}` is a whole array."
            if given in _optional(context):
                return f"{lead} To ask whether it was given, write `{given} is not None`."
            return (
                f"{lead} To ask whether it is there at all, write `{given} is not None`. "
                f"To choose element by element, use `{package}.where`."
            )
        case ast.BoolOp() if not guarded:
            return (
                "`and` and `or` need one True or False on each side, and cannot work through an "
                "array. Use `&` and `|`, with brackets around each comparison."
            )
        case ast.UnaryOp(ast.Not()):
            return "`not` needs one True or False. To flip every element of an array, use `~`."
    subject = quote(test) if isinstance(test, ast.expr) else "this line's condition"
    return (
        f"Python needs one True or False here, and {subject} gives a whole array of them. To "
        f"choose element by element, use `{package}.where`, with `&` and `|` to join conditions; "
        "to ask about the array as a whole, `.any()` or `.all()`."
    )


def scalar_function(context: ErrorContext) -> str:
    """A function of one number was given many."""
    if not context.raised(TypeError, ValueError, RuntimeError):
        return ""
    if not (call := context.call):
        if context.node is None and context.says("converted to Python scalars"):
            return (
                "This line gives a whole array to something that takes one number, as `math`'s "
                "functions and `float` do. NumPy's functions work on every element."
            )
        return ""
    name, many = last_name(call), [each for each in call.args if is_many(context.value(each))]
    in_math = library(context) == "math" or getattr(context.called, "__module__", "") == "math"
    if in_math and (many or context.says("scalar")):
        package = "torch" if many and is_tensor(context.value(many[0])) else _package(context)
        fact = f", and {context.fact(many[0])}" if many else ""
        ours = _NUMPY_NAMES.get(name, name)
        lead = f"`math.{name}` takes one number at a time{fact}."
        if package == "np" and ours == "erf":
            return f"{lead} `np.vectorize` applies such a function to every element."
        return f"{lead} `{package}.{ours}` works on every element."
    if many and isinstance(call.func, ast.Name) and name in ("float", "int", "round", "range"):
        remedy = {
            "range": "Loop over the array itself, or over `range(len(...))`.",
            "round": "Use the array's own `.round()`.",
        }.get(name, f"Reduce it to one, or convert them all with `.astype({name})`.")
        if is_tensor(context.value(many[0])) and name in ("float", "int"):
            remedy = "Reduce it to one first, or convert them all with `.to(dtype)`."
        return f"`{name}` takes one number, and {context.fact(many[0])}. {remedy}"
    if (
        name in ("item", "backward")
        and isinstance(call.func, ast.Attribute)
        and is_many(context.value(call.func.value))
        and context.says("scalar", "Scalar")
    ):
        return f"`{name}` needs one number, and {context.fact(call.func.value)}. Reduce it first."
    if name == "len" and call.args:
        value = context.value(call.args[0])
        if is_number(value) or (is_array(value) and not value.ndim):
            return f"{context.fact(call.args[0])}, so it has no length. Leave out `len`."
    return ""


def not_a_sequence(context: ErrorContext) -> str:
    """One number was looped over, or a sequence was unpacked into the wrong number of names."""
    if context.says("to unpack", "cannot unpack") and not context.inside:
        names = getattr(context.node, "elts", [])
        lead = (
            f"There are {len(names)} names to fill" if names else "There are several names to fill"
        )
        loop = next(context.tree.around(context.node), None)
        if isinstance(loop, ast.For | ast.comprehension) and loop.target is context.node:
            return (
                f"{lead} on each pass, but an item of {quote(loop.iter)} does not hold that many. "
                "To go through several things together, use `zip`; to count too, `enumerate`."
            )
        for source in context.operands():
            value = context.value(source)
            if is_number(value):
                return f"{lead}, but {context.fact(source)}."
            if last_name(source) in ("shape", "size") and isinstance(value, tuple):
                return (
                    f"{lead}, but {quote(source)} is {tuple(value)}. Where the number of axes "
                    "varies, count from the end, as in `.shape[-1]`."
                )
            if is_many(value) or type(value) in (list, tuple):
                return f"{lead}, but {quote(source)} has {len(value)} items to give them."
        return f"{lead}, and the value on this line does not hold that many items."
    if context.says("not iterable", "iteration over a 0-d"):
        for source in [*context.looped_over(), *context.operands()]:
            value = context.value(source)
            if type(value) is int and source in context.looped_over():
                remedy = f"To count up to it, use `range({ast.unparse(source)})`."
                return f"{context.fact(source)}. {remedy}"
            if is_number(value) or (is_array(value) and not value.ndim):
                adds = (
                    isinstance(context.node, ast.AugAssign) or last_name(context.call) == "extend"
                )
                remedy = " To add one item to a list, use `.append`." if adds else ""
                return f"{context.fact(source)}, where a list or an array is needed.{remedy}"
    return ""
