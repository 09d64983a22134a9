"""A notebook that holds nothing but exercises."""

from collections.abc import Sequence

from nbformat import v4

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
        v4.new_markdown_cell(f"# {title}\n\n{HANDING_IN}\n\n{KEEPING_WORK}"),
        v4.new_code_cell(_setup(repository)),
    ]
    label = ""
    for key, section in posed:
        if section.section and section.label != label:
            label = section.label
            link = f"[{label}]({section.address(book)})" if book else label
            cells.append(v4.new_markdown_cell(f"## Read first: {link}"))
        cells += [v4.new_markdown_cell(statement_cell(key)), v4.new_code_cell(answer_cell(key))]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # not random, so that a second release is the same
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "tfcourse": {"worksheet": 1}}
    return v4.writes(v4.new_notebook(cells=cells, metadata=metadata)) + "\n"
