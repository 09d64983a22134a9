"""Find where a cell's NumPy integers overflowed. In the page they have only 32 bits.

NumPy says nothing when an array's integers wrap round. So the code is run a second time, with
each step that gives such integers repeated in floating point.
"""

import ast
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from copy import deepcopy
from typing import Any

import numpy as np

from tfcourse.checker.key import Key, Outcome
from tfcourse.checker.running import runner

MAX_STEPS = 100_000
CAUSE = (
    "NumPy's whole numbers have only 32 bits in this page, so they end at 2,147,483,647. "
    "In a notebook they have 64. Count with Python's own, which have no limit: "
    "`a * b * c`, `sum([...])` or `math.prod([...])`, with `int(n)` round any NumPy number."
)
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.FloorDiv: "floordiv",
}
_CALLS = {
    *("prod", "sum", "cumprod", "cumsum", "nanprod", "nansum", "reduce", "accumulate", "trace"),
    *("add", "subtract", "multiply", "mul", "power", "pow", "square", "polyval", "astype"),
    *("dot", "vdot", "vecdot", "inner", "outer", "matmul", "tensordot", "einsum", "kron"),
}
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Assign)


class _Enough(BaseException):
    """Ends the second run, once it has found an overflow or gone on too long."""


class OverflowSearch:
    """A namespace in which code is run a second time. Each method gives its finding, if any."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace | {"_tf_operate": self._operate, "_tf_call": self._call}
        self._found, self._steps = "", 0

    def run(self, code: str, borrowed: Mapping[str, str]) -> str:
        """Run a cell, after the definitions in the answers that it borrows from."""
        with self._searching():
            for owner, source in [*borrowed.items(), ("", code)]:
                for statement in ast.parse(source).body:
                    if not owner or isinstance(statement, _DEFINITIONS):
                        self._execute(statement, owner)
        return self._found

    def run_cases(self, key: Key) -> list[tuple[str, Outcome | None]]:
        """For each of an exercise's cases, the finding, or else the answer's outcome."""
        found: list[tuple[str, Outcome | None]] = []
        for case in key.cases:
            outcome = None
            with self._searching():
                outcome = runner(self._namespace[key.name], key.name, key.driver)(case)
            found.append((self._found, outcome))
        return found

    @contextmanager
    def _searching(self) -> Iterator[None]:
        self._found, self._steps = "", 0
        quiet = warnings.catch_warnings(action="ignore")
        with suppress(BaseException), quiet, np.errstate(all="ignore"):
            yield

    def _execute(self, statement: ast.stmt, owner: str) -> None:
        module = ast.Module([_Watched(owner).visit(statement)], [])
        code = compile(ast.fix_missing_locations(module), "<second run>", "exec")
        with suppress(Exception) if owner else nullcontext():
            exec(code, self._namespace)

    def _operate(self, place: str, name: str, in_place: bool, left: Any, right: Any) -> Any:
        self._count_step()
        function = getattr(operator, name)
        if _is_narrow(left) or _is_narrow(right):
            exact = (lambda a, b: a * 2**b) if name == "lshift" else function
            self._compare(
                place, lambda: function(left, right), lambda: exact(*_wide((left, right)))
            )
        return getattr(operator, f"i{name}" if in_place else name)(left, right)

    def _call(self, place: str, function: Any, /, *given: Any, **options: Any) -> Any:
        self._count_step()
        given = tuple(list(each) if isinstance(each, Iterator) else each for each in given)

        def exact() -> Any:
            if isinstance(owner := getattr(function, "__self__", None), np.ndarray | np.generic):
                name, wide = function.__name__, np.asarray(owner, float)
                return wide if name == "astype" else getattr(wide, name)(*given, **kept)
            return function(*_wide(given), **kept)

        kept = {name: value for name, value in options.items() if name not in ("dtype", "out")}
        return self._compare(place, lambda: function(*given, **options), exact)

    def _compare(self, place: str, step: Callable[[], Any], exact: Callable[[], Any]) -> Any:
        try:
            result = step()
        except OverflowError as error:
            if is_too_wide(error):
                self._report(f"{place} needs a number that is too large.")
            raise
        if _is_narrow(result):
            with suppress(Exception):  # floating point does not suit every step
                true, wrapped = np.ravel(exact()), np.ravel(result)
                for at in np.flatnonzero(np.isfinite(true) & (abs(true - wrapped) >= 2**31))[:1]:
                    right = f"{true[at]:,.0f}" if abs(true[at]) < 2**53 else f"{true[at]:.3g}"
                    self._report(f"{place} overflows: it gives {wrapped[at]:,} for {right}.")
        return result

    def _report(self, finding: str) -> None:
        self._found = self._found or f"{finding} {CAUSE}"
        raise _Enough

    def _count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise _Enough


def is_too_wide(error: BaseException) -> bool:
    """Whether NumPy refused a Python integer because its own have 32 bits."""
    narrow = "int32" in str(error) or ("C long" in str(error) and np.dtype(int) == np.int32)
    return isinstance(error, OverflowError) and narrow


def _is_narrow(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype == np.int32


def _wide(values: tuple[Any, ...]) -> list[Any]:
    """A plain integer stays, since it may be an axis."""
    numbers: Any = (np.ndarray, np.generic, list, tuple, range, type({}.values()))
    return [
        np.asarray(each if hasattr(each, "dtype") else list(each), float)
        if isinstance(each, numbers)
        else each
        for each in values
    ]


class _Watched(ast.NodeTransformer):
    """Sends each step of arithmetic through an `OverflowSearch`."""

    def __init__(self, owner: str) -> None:
        self.owner = owner

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if type(node.op) not in _OPERATORS:
            return self.generic_visit(node)
        place, name = self._place(node), _OPERATORS[type(node.op)]
        operands = [self.visit(node.left), self.visit(node.right)]
        return _call_of("_tf_operate", [place, name, False], operands)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if type(node.op) not in _OPERATORS:
            return self.generic_visit(node)
        place, name = self._place(node), _OPERATORS[type(node.op)]
        before = deepcopy(node.target)
        before.ctx = ast.Load()
        value = _call_of("_tf_operate", [place, name, True], [before, self.visit(node.value)])
        return ast.Assign([node.target], value)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if getattr(node.func, "attr", getattr(node.func, "id", "")) not in _CALLS:
            return self.generic_visit(node)
        place = self._place(node)
        self.generic_visit(node)
        call = _call_of("_tf_call", [place], [node.func, *node.args])
        call.keywords = node.keywords
        return call

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.body = [self.visit(each) for each in node.body]  # a pattern may hold no call
        return node

    def _place(self, node: ast.expr | ast.stmt) -> str:
        text = ast.unparse(node)
        owner = f" of your `{self.owner}`" if self.owner else ""
        return f"On line {node.lineno}{owner}, `{text if len(text) < 80 else text[:77] + '...'}`"


def _call_of(name: str, constants: list[Any], operands: list[Any]) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), [*map(ast.Constant, constants), *operands], [])
