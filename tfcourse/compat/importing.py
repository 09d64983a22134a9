"""Apply the table of old names to each module as it is imported, and load nothing sooner."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from tfcourse.compat.table import KEYWORDS, MEMBERS, MODULES, NAMES

_CHANGED = {
    *(old.rpartition(".")[0] for old in MODULES),
    *(owner.partition(":")[0] for owner in (*NAMES, *MEMBERS, *KEYWORDS)),
}


def keep_old_names() -> None:
    """From now on, old import paths and names lead to the new ones."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, _target: Any = None) -> ModuleSpec | None:
        if (new := _new_module(name)) is not None:
            return ModuleSpec(name, _AliasLoader(new))
        spec = PathFinder.find_spec(name, path) if name in _CHANGED else None
        if spec is not None and spec.origin is not None:
            spec.loader = _ExtendingLoader(name, spec.origin)
        return spec


def _new_module(name: str) -> str | None:
    """Where an old module is now. One that moved with its package needs no row of its own."""
    package, _, last = name.rpartition(".")
    return MODULES.get(name, f"{MODULES[package]}.{last}" if package in MODULES else None)


class _AliasLoader(SourceFileLoader):
    """Gives the new module itself, so that a change made under either name shows under both."""

    def __init__(self, new: str) -> None:
        super().__init__(new, "")

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self.name)


class _ExtendingLoader(SourceFileLoader):
    """Runs a module as usual, and then adds its old names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module).setdefault("__getattr__", lambda name: old_name(module.__name__, name))
        for owner, members in _owned_by(module, MEMBERS).items():
            for old, new in members.items():
                setattr(vars(module)[owner], old, _member(vars(module)[owner], old, new))
        for path, keywords in _owned_by(module, KEYWORDS).items():
            *classes, name = path.split(".")
            holder = vars(module)[classes[0]] if classes else module
            setattr(holder, name, _accepting(getattr(holder, name), keywords))


def old_name(module: str, name: str) -> Any:
    """What `name` in `module` used to be, be it a module or anything else."""
    if new := NAMES.get(module, {}).get(name):
        return resolve_name(new if ":" in new else f"{module}:{new}")
    for package in (module, *(old for old, new in MODULES.items() if new == module)):
        if f"{package}.{name}" in MODULES:
            return import_module(f"{package}.{name}")
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def _owned_by(module: ModuleType, table: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{module.__name__}:"
    return {key.removeprefix(prefix): table[key] for key in table if key.startswith(prefix)}


def _member(owner: Any, old: str, new: str) -> Any:
    if old == "__new__":  # so that the class still shows the arguments of its __init__
        return wraps(owner.__init__)(resolve_name(new))
    if ":" in new:
        return resolve_name(new)
    if inspect.isfunction(vars(owner).get(new)):
        return vars(owner)[new]
    return property(lambda self: getattr(self, new), lambda self, value: setattr(self, new, value))


def _accepting(function: Any, keywords: Mapping[str, str | None]) -> Callable[..., Any]:
    """The function, taking its old keywords too."""
    signature = inspect.signature(function)
    count = len(signature.parameters)
    unused = [old for old, new in keywords.items() if new is None]

    @wraps(function)
    def wrapper(*arguments: Any, **given: Any) -> Any:
        if not given and len(arguments) <= count:  # the model's own calls, many times a token
            return function(*arguments)
        # The unused ones came last. They are dropped only if the first of them is None.
        if unused and [*arguments[count:], given.get(unused[0])][0] is None:
            arguments, given = arguments[:count], {k: given[k] for k in given if k not in unused}
        return function(*arguments, **{keywords.get(k) or k: given[k] for k in given})

    old = [inspect.Parameter(k, inspect.Parameter.KEYWORD_ONLY, default=None) for k in keywords]
    shown = signature.replace(parameters=[*signature.parameters.values(), *old])
    vars(wrapper)["__signature__"] = shown
    return wrapper
