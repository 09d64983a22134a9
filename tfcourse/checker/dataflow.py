"""Which names a statement sets and reads, and so which statements a name depends on."""

import ast
import re
import symtable
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tfcourse.checker.files import Statement

DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
ANY_NAME = "*"
_SETS_ANY_NAME = re.compile(
    r"^from \S+ import \*|\b(load_answers|exec|globals|chdir)\(|_magic\('(run|cd)'|\bsys\.path\b"
)


@dataclass(frozen=True)
class Names:
    """The global names in a statement.

    Attributes:
        binds: Those that it sets. `import *`, `load_answers` and their like set `ANY_NAME`.
        now: Those that it reads as it runs.
        later: Those that its functions use when they are called.
    """

    binds: frozenset[str] = frozenset()
    now: frozenset[str] = frozenset()
    later: frozenset[str] = frozenset()

    @property
    def reads(self) -> frozenset[str]:
        """Both kinds together."""
        return self.now | self.later


def names_in(statement: Statement) -> Names:
    """Code that Python cannot read only sets the name that it seems to define."""
    node = statement.node
    names = _names_in(statement.text) if node else None
    if names and not isinstance(node, DEFINITIONS) and _SETS_ANY_NAME.search(statement.text):
        return Names(names.binds | {ANY_NAME}, names.now, names.later)
    if names and isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        return Names(names.binds, names.now | names.binds, names.later)
    return names or Names(frozenset([getattr(node, "name", statement.broken_name)]))


@lru_cache(maxsize=4096)
def _names_in(text: str) -> Names | None:
    try:
        table = symtable.symtable(text, "<answer>", "exec")
    except (SyntaxError, RecursionError):
        return None
    symbols, scopes = table.get_symbols(), table.get_children()
    binds = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
    now, later = {each.get_name() for each in symbols if each.is_referenced()}, set()
    while scopes:
        scope = scopes.pop()
        used = [each for each in scope.get_symbols() if each.is_global()]
        later |= {each.get_name() for each in used}
        binds |= {each.get_name() for each in used if each.is_assigned()}
        scopes += scope.get_children()
    return Names(frozenset(binds), frozenset(now), frozenset(later))


def needed(statements: Sequence[Statement], wanted: Iterable[str]) -> set[int]:
    """The statements that can decide what the wanted names mean, at any point in a file.

    Whatever mentions data may change it, as `table.update(...)` does, and so may a call of any
    other function that mentions it. So both count as setting it.
    """
    wanted, names = set(wanted), [names_in(each) for each in statements]
    code = [isinstance(each.node, DEFINITIONS + IMPORTS) or not each.node for each in statements]
    data = {name for each in names for name in each.binds & each.later}  # `global table`
    data |= {name for n, each in enumerate(names) if not code[n] for name in each.binds}
    data -= {*wanted, *(name for n, s in enumerate(statements) for name in _own(s, names[n]))}
    everywhere, size = {ANY_NAME, *wanted}, 0
    found: set[int] = set()
    while size != (size := len(everywhere) + len(data)):
        earlier: set[str] = set()  # read by a statement that has been found, further down
        for index in reversed(range(len(statements))):
            each, live = names[index], everywhere | earlier
            mentioned = each.reads & live & data
            if not (mentioned or each.binds & live or _sets_part(statements[index], live)):
                continue
            found.add(index)
            if mentioned and code[index]:
                data |= each.binds - wanted
                everywhere |= each.binds
            if isinstance(statements[index].node, ast.Assign):
                earlier -= each.binds
            earlier |= each.now
            everywhere |= each.later
    return found


def _own(statement: Statement, names: Names) -> frozenset[str]:
    """The modules, functions and classes that a statement names."""
    if isinstance(statement.node, DEFINITIONS):
        return frozenset([statement.node.name])
    return names.binds if isinstance(statement.node, IMPORTS) else frozenset()


def _sets_part(statement: Statement, names: set[str]) -> bool:
    """As `Block.forward = forward` does."""
    for target in getattr(statement.node, "targets", []):
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        if getattr(target, "id", "") in names:
            return True
    return False
