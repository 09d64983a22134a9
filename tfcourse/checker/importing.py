"""Bring the answers in a saved file into a running notebook."""

import os
import sys
from collections.abc import MutableMapping
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Any

from tfcourse.checker.checking import verdict
from tfcourse.checker.files import read_cells
from tfcourse.checker.loading import load
from tfcourse.checker.submission import Source as Answers
from tfcourse.checker.submission import keys_named_in, read_sources
from tfcourse.figures.source import Source
from tfcourse.figures.text import Shown, table
from tfcourse.utils.errors import UserError

FLAT_FOLDER = "TFCOURSE_FLAT_FOLDER"
"""Set where files have been handed in, and so have lost the folders that they were in."""
_being_loaded: set[Path] = set()


def load_answers(
    path: str | PathLike[str], namespace: MutableMapping[str, Any] | None = None
) -> Shown:
    """Define the answers from a file, such as the website's download, in this notebook.

    An answer that you have already attempted here is kept. The file's code is run, so it should
    be one that you trust.
    """
    namespace = sys._getframe(1).f_globals if namespace is None else namespace
    file = Path(path)
    if FLAT_FOLDER in os.environ and not file.exists():
        file = Path(PureWindowsPath(path).name)
    if file.resolve() in _being_loaded:
        return Shown("", "")  # two worksheets may load each other
    cells = read_cells(file)
    sources = list(read_sources(cells, str(file.resolve()), keys_named_in(cells)))
    holders = {name: s for s in sources for name in s.names if s.program.defines(name)}
    if not holders:
        raise UserError(f"{path} has no answers to this course's exercises.")
    _being_loaded.add(resolved := file.resolve())
    try:
        rows = [(name, _define(holders[name], name, namespace)) for name in sorted(holders)]
    finally:
        _being_loaded.remove(resolved)
    report = table(["Exercise", "Result"], rows)
    code = Source("\n\n".join(cells), "The file's code, to copy into cells", True)
    return Shown(report.html + code._repr_html_(), report.text)


def _define(source: Answers, name: str, namespace: MutableMapping[str, Any]) -> str:
    """Put an answer in the namespace, and say what became of it."""
    here = namespace.get(name)
    if callable(here) and verdict(here, name).status != "not attempted":
        return "kept the answer in this notebook"
    try:
        result = verdict(answer := load(source.program, name), name)
        if not result and source.at_check and verdict(old := load(source.at_check, name), name):
            answer, result = old, verdict(old, name)
    except (Exception, SystemExit) as error:
        return f"not loaded: {type(error).__name__}: {error}"
    namespace[name] = answer
    return f"loaded: {result.status}"
