"""Undo what a cell does to the interpreter that the page's cells share. See docs/page.md."""

import contextvars
import importlib
import os
import random
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from operator import is_
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

T = TypeVar("T")
_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def isolated(action: Callable[[], T]) -> T:
    """Do something in an empty folder, and then put back the modules and Python's settings."""
    _reseed()
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(warnings.catch_warnings())
        stack.enter_context(_settings_kept())
        stack.enter_context(_modules_kept())
        # NumPy's print options and error handling live in context variables.
        return contextvars.copy_context().run(action)


def _reseed() -> None:
    random.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


@contextmanager
def _settings_kept() -> Iterator[None]:
    limit, path, environment = sys.getrecursionlimit(), list(sys.path), dict(os.environ)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        sys.path[:] = path
        if os.environ != environment:
            os.environ.clear()
            os.environ.update(environment)


class _Snapshot:
    """Each module's names, and for this package and NumPy, their classes' names too."""

    def __init__(self) -> None:
        self.folder = str(Path.cwd())
        self.modules: dict[str, Any] = {}
        self.names: list[tuple[Any, dict[str, Any]]] = []
        self.tables: list[tuple[Any, Any]] = []

    def add_new_modules(self, names: set[str]) -> None:
        for name in names - self.modules.keys():
            module = sys.modules[name]
            if isinstance(module, ModuleType) and self.folder in str(vars(module).get("__file__")):
                continue  # the cell wrote it
            self.modules[name] = module
            if isinstance(module, ModuleType):
                self.names.append((module, vars(module).copy()))
                if name.partition(".")[0] in ("tfcourse", "numpy"):
                    self._add_members(module)

    def _add_members(self, module: ModuleType) -> None:
        for name, value in vars(module).items():
            if isinstance(value, type):
                if value.__module__ == module.__name__ and not value.__flags__ & _IMMUTABLE_TYPE:
                    self.names.append((value, dict(vars(value))))
            # Private ones are caches, and the count of hints that have been given.
            elif type(value) in (dict, list, set) and not name.startswith("_"):
                self.tables.append((value, value.copy()))

    def restore(self) -> None:
        for holder, before in self.names:
            now = holder.__dict__
            if now.keys() != before.keys() or not all(map(is_, now.values(), before.values())):
                self._restore_names(holder, before)
        for table, before in self.tables:
            table.clear()
            (table.extend if type(table) is list else table.update)(before)
        for name in sys.modules.keys() - self.modules.keys():
            del sys.modules[name]
        sys.modules.update(self.modules)

    def _restore_names(self, holder: Any, before: dict[str, Any]) -> None:
        now = holder.__dict__
        for name in now.keys() - before.keys():
            # Importing a module gives its package a name for it.
            if self.modules.get(f"{holder.__name__}.{name}", before) is not now[name]:
                delattr(holder, name)
        for name, value in before.items():
            if now.get(name, before) is not value:
                setattr(holder, name, value)


@contextmanager
def _modules_kept() -> Iterator[None]:
    """A module that is first imported meanwhile stays, as it was when its import ended."""
    snapshot = _Snapshot()
    snapshot.add_new_modules(set(sys.modules))
    machinery = vars(importlib)["_bootstrap"]  # Python has no public hook for an import's end
    find_and_load, depth = machinery._find_and_load, 0

    def watched(*arguments: Any) -> Any:
        nonlocal depth
        before = set(sys.modules) if depth == 0 else None
        depth += 1
        try:
            return find_and_load(*arguments)
        finally:
            depth -= 1
            if before is not None:
                snapshot.add_new_modules(sys.modules.keys() - before)

    machinery._find_and_load = watched
    try:
        yield
    finally:
        snapshot.restore()  # which removes `watched` too
