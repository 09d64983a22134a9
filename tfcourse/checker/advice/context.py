"""The facts about an exception: where it was raised, in which expression, and on what values."""

import ast
import inspect
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

from tfcourse.checker.advice.evaluating import evaluate
from tfcourse.checker.advice.source import Tree, definition, quote, tree_of
from tfcourse.checker.advice.tracing import Tracer
from tfcourse.checker.advice.values import UNKNOWN, describe, is_layer
from tfcourse.checker.watching import is_learners

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)


class ErrorContext:
    """An exception, as seen from the last of the learner's lines that led to it.

    Attributes:
        answer: The function or class that was being checked, if any was.
        frame: The learner's innermost frame, or None if the error never passed through one.
        node: The expression or statement that failed, or None if there is no source.
        inside: The frames of libraries and drivers that the failing line called.
    """

    def __init__(self, error: BaseException, answer: Any, tracer: Tracer | None) -> None:
        self.error, self.message, self.answer = error, str(error), answer
        self.tracer = tracer or Tracer()
        self.frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        self.frame: FrameType | None = None
        self.node: ast.expr | ast.stmt | None = None
        self.function: ast.FunctionDef | None = None
        self.tree, self.inside = Tree(ast.Module([], [])), self.frames
        self._known: dict[ast.AST, Any] = {}
        trace, depth, offset = error.__traceback__, 0, 0
        while trace:
            depth += 1
            if is_learners(trace.tb_frame):
                self.frame, offset, self.inside = (
                    trace.tb_frame,
                    trace.tb_lasti,
                    self.frames[depth:],
                )
            trace = trace.tb_next
        if self.frame:
            code = self.frame.f_code
            self.tree, self.function = tree_of(code), definition(code)
            self.node = self.tree.at(code, offset)
            self._known = self._recall(self.frame)

    def _recall(self, frame: FrameType) -> dict[ast.AST, Any]:
        """What the failing line's calls returned, and which of its names cannot be trusted."""
        known: dict[ast.AST, Any] = {}
        for offset, value in self.tracer.returned_to(frame):
            if isinstance(call := self.tree.at(frame.f_code, offset), ast.Call):
                called = evaluate(call.func, frame, {})
                if inspect.isfunction(called) or inspect.ismethod(called) or is_layer(called):
                    known[call] = value
        # From Python 3.12, a comprehension has no frame, and its variables die with the error.
        for outer in self.tree.around(self.node):
            if isinstance(outer, _COMPREHENSIONS) and not frame.f_code.co_name.endswith("comp>"):
                targets = [part for each in outer.generators for part in ast.walk(each.target)]
                lost = {part.id for part in targets if isinstance(part, ast.Name)}
                known |= {n: UNKNOWN for n in ast.walk(outer) if getattr(n, "id", "") in lost}
        return known

    def value(self, node: ast.AST | None) -> Any:
        """The value of part of the failing line, or `UNKNOWN`."""
        if node is None or self.frame is None:
            return UNKNOWN
        if node not in self._known:
            self._known[node] = evaluate(node, self.frame, self._known)
        return self._known[node]

    def fact(self, node: ast.AST) -> str:
        """A clause that says what an expression is."""
        return f"{quote(node)} is {describe(self.value(node))}"

    def says(self, *phrases: str) -> bool:
        """Whether the exception's message has any of these phrases."""
        return any(phrase in self.message for phrase in phrases)

    def raised(self, *kinds: type[BaseException]) -> bool:
        """Whether the exception is of any of these kinds."""
        return isinstance(self.error, kinds)

    @property
    def call(self) -> ast.Call | None:
        """The call that failed, if a call did."""
        return self.node if isinstance(self.node, ast.Call) else None

    @property
    def called(self) -> Any:
        """What the failing call called."""
        return self.value(self.call.func if self.call else None)

    @property
    def variables(self) -> dict[str, Any]:
        """The failing function's own variables."""
        return dict(self.frame.f_locals) if self.frame else {}

    def operands(self) -> list[ast.expr]:
        """The expressions that the failing operation was applied to."""
        match self.node:
            case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
                return [left, right]
            case ast.Compare(left, _, others):
                return [left, *others]
            case ast.UnaryOp(_, only) | ast.Attribute(only) | ast.Subscript(only):
                return [only]
            case ast.For(_, only) | ast.Starred(only):
                return [only]
            case ast.Call(_, arguments, keywords):
                return [*arguments, *(each.value for each in keywords)]
            case ast.ListComp(_, loops) | ast.GeneratorExp(_, loops):
                return [each.iter for each in loops]
        match parent := next(self.tree.around(self.node), None):
            case ast.Assign(targets, source) if self.node in targets:
                return [source]
            case ast.For(_, source) | ast.comprehension(_, source) if self.node is parent.iter:
                return [source]
        return []

    def looped_over(self) -> list[ast.expr]:
        """What the failing loop runs over. Python's versions point at different parts of it."""
        parent = next(self.tree.around(self.node), None)
        if isinstance(parent, ast.For | ast.comprehension) and self.node is parent.iter:
            return [parent.iter]
        loops = (ast.For, ast.ListComp, ast.GeneratorExp)
        return self.operands() if isinstance(self.node, loops) else []

    def parts(self) -> Iterator[ast.expr]:
        """The operands, and the items of any that are written as tuples, lists or slices."""
        waiting = self.operands()
        if isinstance(self.node, ast.Subscript):
            waiting = [self.node.slice]
        while waiting:
            part = waiting.pop(0)
            if isinstance(part, ast.Tuple | ast.List | ast.Slice):
                waiting += [n for n in ast.iter_child_nodes(part) if isinstance(n, ast.expr)]
            else:
                yield part
