"""Chapters that need pretrained models: fetch those first, or build without running them."""

import os
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError

from tfcourse.authoring.chapters import read_chapter
from tfcourse.checkpoints.downloading import download
from tfcourse.utils.errors import UserError

NOT_RUN = (
    "This chapter was not run. The book was built offline, without the models that it needs, so "
    "its outputs and figures are missing. The exercises still work."
)


def models_by_chapter(root: Path) -> dict[Path, list[str]]:
    """The models that each notebook lists in its metadata, for the notebooks that list any."""
    paths = sorted(root.glob("chapters/*.ipynb"))
    listed = {path: read_chapter(path).metadata.get("downloads") for path in paths}
    return {path: names for path, names in listed.items() if names}


def _prepare(app: Sphinx, config: Config) -> None:
    setting = os.environ.get("TFCOURSE_OFFLINE", "0")
    if setting not in ("0", "1"):
        raise ConfigError(
            f"OFFLINE must be 0 or 1 (run no chapter that downloads), not {setting!r}."
        )
    needs = models_by_chapter(Path(app.srcdir))
    if setting == "1":
        config.tfcourse_not_run = [f"chapters/{path.stem}" for path in needs]
        config.nb_execution_excludepatterns = [f"chapters/{path.name}" for path in needs]
        return
    problems = []
    for name in dict.fromkeys(name for names in needs.values() for name in names):
        try:
            download(name)
        except UserError as error:
            problems.append(f"- {error}")
    if problems:
        advice = "Connect and try again, or build the other chapters with `make book OFFLINE=1`"
        # Jupyter Book would bury an ordinary exception under its traceback.
        raise SystemExit(
            "\n".join(["Some chapters need models:", *problems, f"{advice} (TFCOURSE_OFFLINE=1)."])
        )


def _mark(app: Sphinx, doctree: nodes.document) -> None:
    if app.env.docname in app.config.tfcourse_not_run:
        notice = nodes.warning("", nodes.paragraph(text=NOT_RUN), classes=["tf-not-run"])
        next(doctree.findall(nodes.section)).insert(1, notice)


def setup(app: Sphinx) -> None:
    """Connect this part to the build."""
    app.add_config_value("tfcourse_not_run", [], "env")
    app.connect("config-inited", _prepare)
    app.connect("doctree-read", _mark)
