"""Find the learner's syntax for a running piece of code, when its source is to be had."""

import ast
import linecache
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from types import CodeType

MAX_QUOTED = 50
SCOPES = (ast.FunctionDef, ast.ClassDef, ast.Lambda)


class Tree:
    """A file's syntax, indexed by where each node ends, as a traceback reports it."""

    def __init__(self, root: ast.Module) -> None:
        self.root = root
        self.parents: dict[ast.AST, ast.AST] = {}
        self.ending: dict[tuple[int | None, int | None], list[ast.expr | ast.stmt]] = {}
        self.functions: dict[tuple[str, int], ast.FunctionDef] = {}
        for node in ast.walk(root):
            self.parents |= dict.fromkeys(ast.iter_child_nodes(node), node)
            if isinstance(node, ast.expr | ast.stmt):
                self.ending.setdefault((node.end_lineno, node.end_col_offset), []).append(node)
            if isinstance(node, ast.FunctionDef):
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                self.functions[node.name, first] = node

    def at(self, code: CodeType, offset: int) -> ast.expr | ast.stmt | None:
        """The expression or statement that an instruction belongs to."""
        line, end_line, column, end_column = position(code, offset)
        nodes = self.ending.get((end_line, end_column), [])
        exact = [each for each in nodes if (each.lineno, each.col_offset) == (line, column)]
        # A method on a later line than its object is reported from the method's name.
        chained = [each for each in nodes if isinstance(each, ast.Call | ast.Attribute)]
        return (exact or chained or [None])[-1]

    def around(self, node: ast.AST | None) -> Iterator[ast.AST]:
        """The nodes that hold this one, from the inside out."""
        while node is not None and (node := self.parents.get(node)):
            yield node


def position(code: CodeType, offset: int) -> tuple[int | None, ...]:
    """An instruction's first and last line, and its first and last column."""
    return next(islice(code.co_positions(), offset // 2, None))


def tree_of(code: CodeType) -> Tree:
    """The syntax around some code. It is empty if there is no source."""
    return _parse("".join(linecache.getlines(code.co_filename)), code.co_firstlineno)


def definition(code: CodeType) -> ast.FunctionDef | None:
    """The `def` that made some code."""
    return tree_of(code).functions.get((code.co_name, code.co_firstlineno))


@lru_cache(maxsize=64)
def _parse(text: str, line: int) -> Tree:
    if tree := _tree(text):
        return tree
    # A magic, or a syntax error elsewhere, need not hide the statement that holds this line.
    lines = text.split("\n")
    starts = [n for n, each in enumerate(lines) if each[:1] not in ("", " ", "\t", "#", ")", "]")]
    start = max((n for n in starts if n < line), default=0)
    end = min((n for n in starts if n >= line), default=len(lines))
    return _tree("\n" * start + "\n".join(lines[start:end])) or Tree(ast.Module([], []))


@lru_cache(maxsize=16)
def _tree(text: str) -> Tree | None:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return Tree(ast.parse(text))
    return None


def segment(code: CodeType, node: ast.expr) -> str:
    """An expression of one line, as it was typed."""
    line = linecache.getline(code.co_filename, node.lineno).encode()
    return line[node.col_offset : node.end_col_offset].decode(errors="replace")


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Every node of a function, but none from the functions inside it."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, SCOPES):
            yield from own_nodes(child)


def last_name(node: ast.AST | None) -> str:
    """`exp`, for `exp`, `np.exp` or `np.exp(x)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return getattr(node, "attr", "") or getattr(node, "id", "")


def quote(node: ast.AST) -> str:
    """A node as code in a sentence."""
    text = ast.unparse(node).replace("`", "'")
    if len(text) > MAX_QUOTED:
        text = f"{text[: MAX_QUOTED // 2]} ... {text[-MAX_QUOTED // 3 :]}"
    return f"`{text}`"
