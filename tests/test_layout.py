"""Imports run one way: see "Layout" in docs/developing.md."""

import ast
from graphlib import TopologicalSorter

import pytest
from paths import ROOT

from tfcourse.compat.table import MODULES, NAMES

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "tfcourse").rglob("*.py")
}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports(path):
    """The modules of ours that a file imports, inside functions and for type checking too."""
    names = (n if n in FILES else n.rpartition(".")[0] for n in imported_names(path))
    return {name for name in names if name in FILES}


@pytest.mark.parametrize("depth", [2, 3, 9], ids=["folders", "subfolders", "files"])
def test_there_is_no_cycle(depth):
    def unit(name):
        # Retired code stands above everything, and the table of names below.
        return name if name.startswith("tfcourse.compat") else ".".join(name.split(".")[:depth])

    graph = {}
    for name, path in FILES.items():
        graph.setdefault(unit(name), set()).update({*map(unit, imports(path))} - {unit(name)})
    order = list(TopologicalSorter(graph).static_order())
    assert order.index(unit("tfcourse.model.block")) < order.index(unit("tfcourse.training.run"))


def test_the_package_uses_no_old_name():
    old = {*MODULES, *(f"{module}.{name}" for module in NAMES for name in NAMES[module])}
    used = {name for path in FILES.values() for name in imported_names(path)}
    assert not {name for name in used if name in old or name.rpartition(".")[0] in old}
