"""Bring the answers in a saved file into a running notebook."""

import sys
from collections.abc import MutableMapping
from os import PathLike
from pathlib import Path
from typing import Any

from tfcourse.checker.checking import check
from tfcourse.checker.extraction import Program
from tfcourse.checker.files import read_cells, read_statements
from tfcourse.checker.key import exercise_names
from tfcourse.figures.source import Source
from tfcourse.figures.text import Shown, table
from tfcourse.utils.errors import UserError


def load_answers(
    path: str | PathLike[str], namespace: MutableMapping[str, Any] | None = None
) -> Shown:
    """Define the answers from a file, such as the website's download, in this notebook.

    An answer that you have already attempted here is kept. The file's code is run, so it should
    be one that you trust.
    """
    namespace = sys._getframe(1).f_globals if namespace is None else namespace
    program, rows = Program(read_statements(Path(path))), []
    for name in filter(program.defines, exercise_names()):
        here = namespace.get(name)
        if callable(here) and check(here, exercise=name).status != "not attempted":
            rows.append((name, "kept the answer in this notebook"))
            continue
        try:
            namespace[name] = program.load(name)
            rows.append((name, f"loaded: {check(namespace[name], exercise=name).status}"))
        except Exception as error:
            rows.append((name, f"not loaded: {type(error).__name__}: {error}"))
    if not rows:
        raise UserError(f"{path} has no answers to this course's exercises.")
    report = table(["Exercise", "Result"], rows)
    code = Source("\n\n".join(read_cells(Path(path))), "The file's code, to copy into cells", True)
    return Shown(report.html + code._repr_html_(), report.text)
