"""The website's answers as programs, in the page and in its answer file alike.

Each answer has a namespace of its own, and borrows from the others what it does not define.
"""

import ast
import builtins
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from tfcourse.checker.blame import blame
from tfcourse.checker.extraction import Program
from tfcourse.checker.files import SECTION, Statement, parse_cells, quotable
from tfcourse.checker.kernel import new_namespace
from tfcourse.checker.key import Key, exercise_names
from tfcourse.checker.loading import load
from tfcourse.checker.running import Unusable, failure
from tfcourse.utils.errors import UserError

MAX_SECTIONS = 1000
PREAMBLE = "import tfcourse"
_BORROWING = "globals().update(__import__({!r}, fromlist='_').borrowed({!r}, {!r}, {!r}))"
_GIVEN = {*vars(builtins), *new_namespace()}


class Sections:
    """Some answers' code, by exercise, and the code that comes before each of them."""

    def __init__(self, code: Mapping[str, str], preamble: str = PREAMBLE) -> None:
        self.code, self.preamble = dict(code), preamble
        self._parsed: dict[str, Program] = {}

    def alone(self, section: str) -> Program:
        """One section, without what it borrows."""
        if section not in self._parsed:
            cells = [self.preamble, self.code[section]]
            self._parsed[section] = Program(parse_cells(cells, f"<answer-{section}>"))
        return self._parsed[section]

    @cached_property
    def _binders(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for section in sorted(self.code):
            for name in self.alone(section).binders:
                found.setdefault(name, []).append(section)
        return found

    def lenders(self, section: str) -> dict[str, str]:
        """Where each name comes from that a section lacks. An answer's own section goes first."""
        return {
            name: name if name in self._binders[name] else self._binders[name][-1]
            for name in sorted(self.alone(section).undefined() - _GIVEN - {section})
            if name in self._binders
        }

    def used_by(self, section: str) -> list[str]:
        """The sections that one borrows from, directly or not."""
        found = [section]
        for each in found:
            found += sorted(set(self.lenders(each).values()) - set(found))
        return found[1:]

    def program(self, section: str, keys: Mapping[str, Key] | None = None) -> Program:
        """One section, after a statement that borrows for it."""
        statements = self.alone(section).statements
        if self.lenders(section):
            code = {each: self.code[each] for each in [section, *self.used_by(section)]}
            text = _BORROWING.format(__name__, code, self.preamble, section)
            node = ast.parse(text).body[0]
            statements = [Statement("<borrowing>", node, text="globals()"), *statements]
        return Program(quotable(statements), keys)


def borrowed(code: dict[str, str], preamble: str, section: str) -> dict[str, Any]:
    """The values that a section borrows. Nothing is borrowed back from it, so a cycle ends."""
    lenders = Sections(code, preamble).lenders(section)
    others = Sections({each: code[each] for each in code if each != section}, preamble)
    values = {}
    for name, lender in lenders.items():
        try:
            values[name] = load(others.program(lender), name)
        except (Exception, SystemExit) as error:
            if name in exercise_names():
                values[name] = _Broken(name, error)
    return values


class _Broken:
    """Takes the place of an answer that cannot be loaded, and says so if it is ever called."""

    def __init__(self, name: str, error: BaseException) -> None:
        outcome = failure(error, name)
        place = "".join(f" at `{line}`" for line in outcome.where.splitlines()[-1:])
        self.message = blame(name, f"It stops with `{outcome.error}`{place}. {outcome.advice}")

    def __call__(self, *_arguments: Any, **_keywords: Any) -> None:
        raise Unusable(self.message.strip())


def is_answer_file(cells: Iterable[str]) -> bool:
    """Whether some cells are those of the website's download."""
    return any(cell.startswith(SECTION) for cell in cells)


def read_sections(cells: list[str], file: str) -> tuple[Sections, dict[str, Sections]]:
    """An answer file's sections, and by exercise, what they were at that answer's last check."""
    if len(cells) > MAX_SECTIONS:
        raise UserError(f"{file} has over {MAX_SECTIONS:,} sections.")
    preamble, code, earlier = "", {}, dict[str, dict[str, str]]()
    for cell in cells:
        if not cell.startswith(SECTION):
            preamble += f"{cell}\n"
            continue
        heading, _, body = cell.removeprefix(SECTION).partition("\n")
        id = heading.partition(" ")[0]
        used = re.fullmatch(r"used-(\w+)-(\w+)", id)
        if used and (then := "\n".join(re.findall(r"(?m)^#\| ?(.*)", body))).strip():
            earlier.setdefault(used[1], {})[used[2]] = then
        # Code that was added under a commented section counts too.
        if id.startswith("answer-") or re.search(r"(?m)^[^#\s]", body):
            code[id.removeprefix("answer-")] = body
    at_check = {name: Sections(code | used, preamble) for name, used in earlier.items()}
    return Sections(code, preamble), at_check
