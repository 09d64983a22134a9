"""A notebook that holds nothing but exercises."""

import json
from collections.abc import Sequence
from typing import Any

from tfcourse.authoring.cells import KEEPING_WORK, answer_cell, statement_cell
from tfcourse.authoring.chapters import Section
from tfcourse.authoring.repository import Repository
from tfcourse.checker.key import Key

HANDING_IN = """\
Finish each function or class, and run its cell to check it. Check as often as you like: only what
you hand in is marked. Keep each answer's name. You may add helpers and cells, and call your earlier
answers. `tfcourse.hint("name")` gives a hint, and costs nothing. Calling a library's ready-made
version of the thing to build does not pass.

**To hand in,** save this notebook and upload the `.ipynb` file. Each exercise earns its points if
it passes `check`, and also passes on fresh inputs of the same kind.

**Your saved check results** name the mistakes that you met on the way. They are counted over the
whole class, to show what needs teaching again. They never affect your mark."""


def _setup(repository: Repository | None) -> str:
    colab = (
        f'if "google.colab" in sys.modules and not Path("keys").exists():\n'
        f"    !git clone --quiet --depth 1 --branch {repository.branch} {repository.url} "
        f"/tmp/class\n"
        f"    %pip install --quiet /tmp/class/checker\n"
        f"    !cp -r /tmp/class/keys .\n\n"
        if repository
        else ""
    )
    imports = "import sys\nfrom pathlib import Path\n\n" if colab else ""
    return f'{imports}{colab}import tfcourse\n\ntfcourse.use_keys("keys")'


def worksheet(
    title: str, posed: Sequence[tuple[Key, Section]], book: str, repository: Repository | None
) -> str:
    """The notebook's text."""
    cells = [
        ("markdown", f"# {title}\n\n{HANDING_IN}\n\n{KEEPING_WORK}"),
        ("code", _setup(repository)),
    ]
    read = ""
    for key, section in posed:
        if section.section and section.label != read:
            read = section.label
            cells.append(
                (
                    "markdown",
                    f"## Read first: {f'[{read}]({section.address(book)})' if book else read}",
                )
            )
        cells += [("markdown", statement_cell(key)), ("code", answer_cell(key))]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {
        "cells": [_cell(number, *cell) for number, cell in enumerate(cells)],
        "metadata": {"kernelspec": kernel, "tfcourse": {"worksheet": 1}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def _cell(number: int, kind: str, source: str) -> dict[str, Any]:
    lines = source.splitlines(keepends=True)
    unrun: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return {"cell_type": kind, "id": f"cell-{number}", "metadata": {}, "source": lines, **unrun}
