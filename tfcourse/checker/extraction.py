"""What can be told about a learner's file without running it."""

import ast
from collections.abc import Iterable, Mapping
from functools import cached_property

from tfcourse.checker.advice.leftovers import is_blank
from tfcourse.checker.book import the_books_own
from tfcourse.checker.dataflow import DEFINITIONS, IMPORTS, names_in, needed
from tfcourse.checker.files import Statement
from tfcourse.checker.key import Key, exercise_names, load_key


class Program:
    """A notebook, a script or one cell of the website.

    Attributes:
        binders: For each global name, the numbers of the statements that set it.
        checks: For each exercise, the numbers of the statements that check it by name.
        keys: Those of the exercises that it names.
    """

    def __init__(self, statements: list[Statement], keys: Mapping[str, Key] | None = None) -> None:
        self.statements = statements
        self.binders: dict[str, list[int]] = {}
        self.checks: dict[str, list[int]] = {}
        for index, statement in enumerate(statements):
            for name in sorted(names_in(statement).binds):
                self.binders.setdefault(name, []).append(index)
            for name in _checked_names(statement):
                self.checks.setdefault(name, []).append(index)
        given, shipped = keys or {}, exercise_names()
        self.keys = {
            name: given.get(name) or load_key(name)
            for name in [*self.binders, *self.checks]
            if name in given or name in shipped
        }

    @cached_property
    def starters(self) -> set[int]:
        """The untouched starters, with the checks that came with them."""
        found = set()
        for name, key in self.keys.items():
            binders = self.binders.get(name, [])
            blank = {index for index in binders if _is_starter(self.statements[index], key)}
            cells = {self.statements[index].file for index in blank}
            for check in self.checks.get(name, []):
                cell = self.statements[check].file
                above = [i for i in binders if i < check and self.statements[i].file == cell]
                if cell in cells and set(above) <= blank and len(self._checked_by(check)) == 1:
                    found.add(check)
            found |= blank
        return found

    def _checked_by(self, index: int) -> list[str]:
        return [name for name, indices in self.checks.items() if index in indices]

    @cached_property
    def given(self) -> set[int]:
        """The statements that came with the course."""
        own = {i for name in self.keys for i in [*self.answers(name), *self.checks.get(name, [])]}
        return the_books_own(self.statements, self.keys.values()) - own | self.starters

    def answers(self, name: str) -> list[int]:
        """Where the name is given a function or a class. Data under the same name is no answer."""
        return [i for i in self.binders.get(name, []) if _defines(self.statements[i], name)]

    def defines(self, name: str) -> bool:
        """Whether the file has an answer or a starter of this name."""
        return bool(self.answers(name))

    def attempts(self, name: str) -> bool:
        """Whether the learner has set the name, or checked it, in code of their own."""
        binders = self.binders.get(name, [])
        set_by = [i for i in binders if not isinstance(self.statements[i].node, IMPORTS)]
        return bool({*set_by, *self.checks.get(name, [])} - self.given)

    def undefined(self) -> set[str]:
        """The global names that the file reads, but never gives a value."""
        return {name for s in self.statements for name in names_in(s).reads} - set(self.binders)

    def needed_by(self, names: Iterable[str]) -> set[int]:
        """The statements that some answers depend on. A starter never replaces an attempt."""
        replacing = {
            index
            for name in self.keys
            for index in self.starters.intersection(self.answers(name))
            if index > min(set(self.answers(name)) - self.starters, default=index)
        }
        kept = [index for index in range(len(self.statements)) if index not in replacing]
        return {kept[n] for n in needed([self.statements[index] for index in kept], names)}

    def to_run(self, names: Iterable[str]) -> list[int]:
        """All of the learner's statements, and as few of the book's as will do.

        Their code gets the book's imports and functions. Only an answer gets its experiments.
        """
        chosen = set(range(len(self.statements))) - self.given | self.needed_by(names)
        spare = [
            index
            for index in self.given - self.starters - chosen
            if isinstance(self.statements[index].node, DEFINITIONS + IMPORTS)
        ]
        # Advice on an answer goes by what is imported, and NumPy costs nothing.
        chosen |= {index for index in spare if self.statements[index].text == "import numpy as np"}
        while True:
            read = {name for index in chosen for name in names_in(self.statements[index]).reads}
            more = {i for i in spare if names_in(self.statements[i]).binds & read}
            if more <= chosen:
                return sorted(chosen)
            chosen |= more


def _is_starter(statement: Statement, key: Key) -> bool:
    if key.kind == "find the bug":
        return statement.text == ast.unparse(ast.parse(key.starter).body[-1])
    return "NotImplementedError" in statement.text and is_blank(statement.node, key.starter)


def _defines(statement: Statement, name: str) -> bool:
    node = statement.node
    if isinstance(node, ast.Assign):
        return isinstance(node.value, ast.Lambda | ast.Name | ast.Attribute)
    return node is None or any(
        isinstance(inner, DEFINITIONS) and inner.name == name for inner in ast.walk(node)
    )


def _checked_names(statement: Statement) -> list[str]:
    if statement.node is None or "check(" not in statement.text:
        return []
    names = []
    for call in ast.walk(statement.node):
        match call:
            case ast.Call(ast.Name("check") | ast.Attribute(attr="check"), arguments, keywords):
                given = [each.value for each in keywords if each.arg == "exercise"]
                match given or [*arguments, *(each.value for each in keywords)]:
                    case [ast.Constant(str(name)) | ast.Name(name) | ast.Attribute(attr=name)]:
                        names.append(name)
    return names
