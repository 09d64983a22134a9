"""The notebook cells that are generated: each exercise's two, and each chapter's first two.

A generated cell carries `{"tfcourse": {"part": ..., "exercise": ...}}` in its metadata.
"""

from typing import Any

from nbformat import v4

from tfcourse.authoring.repository import Repository
from tfcourse.checker.key import Key
from tfcourse.utils.errors import UserError
from tfcourse.utils.grammar import counted

DIFFICULTY = {1: "easy", 2: "medium", 3: "hard"}

KEEPING_WORK = """\
> **Run the cells in order** with Shift+Enter. **On Binder, keep your work:** it is erased after
> ten idle minutes. Press *Download* in the toolbar before you leave (it works even once the server
> has gone), and next time drag the file into the file list. **On Colab,** use *File > Save a copy
> in Drive*."""


def statement_cell(key: Key) -> str:
    """The Markdown that poses an exercise."""
    points = counted(key.points, "point")
    effort = f"{DIFFICULTY[key.difficulty]} · {key.minutes} minutes · {points}"
    facts = f"`{key.name}` · {key.kind} · {key.library} · {effort}"
    return f"### Exercise: {key.title}\n\n{facts}\n\n{key.statement}"


def answer_cell(key: Key) -> str:
    """The code cell in which a learner answers."""
    return f"{key.starter}\n\n\ntfcourse.check({key.name})"


def install_cell(repository: Repository | None) -> str:
    """The cell that makes a notebook work on Colab, and does nothing elsewhere."""
    if repository:
        action = f'%pip install --quiet "git+{repository.url}@{repository.branch}"'
    else:
        action = (
            "# This copy of the course has no public address: upload its wheel first.\n"
            "    %pip install --quiet tfcourse-*.whl"
        )
    return f'import sys\n\nif "google.colab" in sys.modules:\n    {action}'


def fill_cells(text: str, keys: dict[str, Key], repository: Repository | None) -> str:
    """A notebook's text, with every generated cell up to date and no outputs."""
    notebook = v4.reads(text)  # nbformat.reads would give random ids to cells that lack them
    for cell in notebook.cells:
        if generated := cell.metadata.get("tfcourse"):
            cell.source = _source(generated, keys, repository)
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    return v4.writes(notebook) + "\n"


def holds_answers(text: str, keys: dict[str, Key]) -> bool:
    """Whether somebody has written in one of a notebook's answer cells."""
    for cell in v4.reads(text).cells:
        key = keys.get(cell.metadata.get("tfcourse", {}).get("exercise"))
        code = cell.source if cell.cell_type == "code" else ""
        if key and code not in ("", answer_cell(key)):
            return True
    return False


def _source(generated: dict[str, Any], keys: dict[str, Key], repository: Repository | None) -> str:
    match generated:
        case {"part": "keeping-work"}:
            return KEEPING_WORK
        case {"part": "install"}:
            return install_cell(repository)
        case {"part": "statement", "exercise": name} if name in keys:
            return statement_cell(keys[name])
        case {"part": "answer", "exercise": name} if name in keys:
            return answer_cell(keys[name])
    raise UserError(f"No exercise or part fits the cell metadata {generated}.")
