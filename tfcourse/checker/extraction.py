"""Find an answer among a file's statements, and run only what it needs.

Training loops, plots and prints are left alone: an answer gets the imports, helpers and
constants that it names, and whatever those name in turn.
"""

import ast
import symtable
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import CodeType
from typing import Any

from tfcourse.checker.advice.leftovers import is_blank
from tfcourse.checker.files import SECTION, Statement
from tfcourse.checker.key import Key, exercise_names, load_key

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_DEFINITION = "tfcourse_definition"


def unreadable_answer(error: BaseException) -> str:
    """The exercise in whose answer `Program` met this syntax error, if it was in one."""
    name = vars(error).get(_DEFINITION, "")
    return name if name in exercise_names() else ""


class Program:
    """A learner's file, as definitions that can be run one answer at a time."""

    def __init__(self, statements: list[Statement], keys: Mapping[str, Key] | None = None) -> None:
        self.statements = statements
        self.binders: dict[str, list[int]] = {}
        for index, statement in enumerate(statements):
            for name in _bound_names(statement):
                self.binders.setdefault(name, []).append(index)
        known = {name: load_key(name) for name in exercise_names() if name in self.binders}
        self.keys = {**known, **(keys or {})}

    def defines(self, name: str) -> bool:
        """Whether the file has an answer or a starter of this name."""
        return bool(self._answers(name))

    def attempts(self, name: str) -> bool:
        """Whether it has more than an untouched starter."""
        return any(not self._is_starter(index) for index in self._answers(name))

    def undefined(self) -> set[str]:
        """The global names that the file reads, but never gives a value."""
        nodes = [statement.node for statement in self.statements if statement.node]
        read = {name for node in nodes for names in _used_names(node) for name in names}
        return read - set(self.binders)

    def compiled(self, name: str) -> list[CodeType]:
        """The statements that define the named answer, ready to be run in order."""
        needed: set[int] = set()
        answer = self._last(self._own_section(name, self._answers(name)))
        waiting = [answer, *self.binders.get("*", [])]
        while waiting:
            index = waiting.pop()
            if index not in needed:
                needed.add(index)
                waiting += self._dependencies(index)
        code = []
        # A helper that shares the answer's name must not take its place.
        for index in sorted(
            each for each in needed if each <= answer or each not in self.binders[name]
        ):
            statement = self.statements[index]
            if statement.node is None:
                error = statement.error or SyntaxError()
                vars(error)[_DEFINITION] = statement.broken_name
                raise error
            code.append(compile(ast.Module([statement.node], []), statement.file, "exec"))
        return code

    def load(self, name: str) -> Callable[..., Any]:
        """The named answer. Raises whatever running its definitions raises."""
        namespace: dict[str, Any] = {"__name__": "answers"}
        for code in self.compiled(name):
            exec(code, namespace)
        return namespace[name]

    def _own_section(self, name: str, indices: list[int]) -> list[int]:
        """In an answer file, an exercise's own cell wins over a copy pasted into another."""
        heading = f"{SECTION}answer-{name} "
        return [i for i in indices if self.statements[i].lines[0].startswith(heading)] or indices

    def _is_starter(self, index: int) -> bool:
        node = self.statements[index].node
        key = self.keys.get(getattr(node, "name", ""))
        if node and key and key.kind == "find the bug":
            with suppress(RecursionError):
                return ast.dump(node) == ast.dump(ast.parse(key.starter).body[-1])
        return is_blank(node, key.starter if key else "")

    def _answers(self, name: str) -> list[int]:
        """Where the name is given a function or a class. Data under the same name is no answer."""
        found = []
        for index in self.binders.get(name, []):
            node = self.statements[index].node
            if isinstance(node, ast.Assign):
                if isinstance(node.value, ast.Lambda | ast.Name | ast.Attribute):
                    found.append(index)
            elif node is None or any(
                isinstance(inner, _DEFINITIONS) and inner.name == name for inner in ast.walk(node)
            ):
                found.append(index)
        return found

    def _last(self, indices: list[int]) -> int:
        """The last definition wins, but an untouched starter never replaces an answer."""
        attempts = [index for index in indices if not self._is_starter(index)]
        return (attempts or indices)[-1]

    def _dependencies(self, index: int) -> list[int]:
        node = self.statements[index].node
        if node is None:
            return []
        now, later = _used_names(node)
        found = []
        for name in now | later:
            binders = self.binders.get(name, [])
            if name not in later:  # read as the statement runs, so only earlier values count
                binders = [each for each in binders if each < index]
            elif name in _bound_names(self.statements[index]):
                continue
            # Two cells may each have a helper of one name, and each means its own.
            file = self.statements[index].file
            nearby = [each for each in binders if self.statements[each].file == file]
            binders = nearby or self._own_section(name, binders)
            imports = [i for i in binders if isinstance(self.statements[i].node, _IMPORTS)]
            if binders:
                last = self._last(binders)
                # `import a.b` and `import a.c` both bind `a`, and both are needed.
                found += imports if last in imports else [last]
        return found


def _bound_names(statement: Statement) -> set[str]:
    node = statement.node
    if node is None:
        return {statement.broken_name}
    if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
        return {"*"}
    try:
        table = _symbols(node)
    except (SyntaxError, RecursionError):
        # It parses, but does not compile. `load` will say so if it is needed.
        return {getattr(node, "name", "")}
    names = {
        each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()
    }
    if isinstance(node, ast.Assign):  # `table[0] = 1` goes on building `table`
        for target in node.targets:
            while isinstance(target, ast.Subscript | ast.Attribute):
                target = target.value
            names |= {target.id} if isinstance(target, ast.Name) else set()
    return names


def _symbols(node: ast.stmt) -> symtable.SymbolTable:
    return symtable.symtable(ast.unparse(node), "<answer>", "exec")


def _used_names(node: ast.stmt) -> tuple[set[str], set[str]]:
    """The global names that a statement reads as it runs, and those that its functions read."""
    try:
        table = _symbols(node)
    except (SyntaxError, RecursionError):
        return set(), set()
    now = {each.get_name() for each in table.get_symbols() if each.is_referenced()}
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        now.add(node.target.id)
    later, scopes = set(), table.get_children()
    while scopes:
        scope = scopes.pop()
        later |= {each.get_name() for each in scope.get_symbols() if each.is_global()}
        scopes += scope.get_children()
    return now, later
