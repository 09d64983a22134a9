"""Binder and Colab buttons, and notebook downloads that know where the course lives."""

from functools import cache
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError
from sphinx.util import logging

from tfcourse.authoring.cells import fill_cells
from tfcourse.authoring.repository import (
    BINDER,
    COLAB,
    Repository,
    configured_repository,
    workflow_repository,
)
from tfcourse.checker.key import exercise_names, load_key
from tfcourse.utils.errors import UserError

logger = logging.getLogger(__name__)


@cache
def site_repository(app: Sphinx) -> Repository | None:
    """Where this build's course is published, if anywhere."""
    try:
        return configured_repository(Path(app.srcdir)) or workflow_repository()
    except UserError as error:
        raise ConfigError(str(error)) from None


def _add_buttons(app: Sphinx, config: Config) -> None:
    repository = site_repository(app)
    if repository is None:
        logger.info(
            "tfcourse: the Binder and Colab buttons are left out. To add them, set "
            "repository.url in _config.yml and run `python -m tfcourse.authoring`."
        )
        return
    config.html_theme_options.update(
        repository_url=repository.url,
        repository_branch=repository.branch,
        use_repository_button=True,
        launch_buttons={
            "notebook_interface": "jupyterlab",
            "binderhub_url": BINDER,
            "colab_url": COLAB,
        },
    )


def _point_colab(app: Sphinx, _page: str, _template: str, context: dict[str, Any], _: Any) -> None:
    if repository := site_repository(app):
        for group in context.get("header_buttons", []):
            for button in group.get("buttons", []):
                if button.get("text") == "Colab":
                    old, new = f"/blob/{repository.branch}/", f"/blob/{repository.colab_branch}/"
                    button["url"] = button["url"].replace(old, new)


def _address_downloads(app: Sphinx, error: Exception | None) -> None:
    if error:
        return
    keys, repository = {name: load_key(name) for name in exercise_names()}, site_repository(app)
    for path in Path(app.outdir, "_sources").rglob("*.ipynb"):
        text = fill_cells(path.read_text(encoding="utf-8"), keys, repository)
        path.write_text(text, encoding="utf-8", newline="\n")


def setup(app: Sphinx) -> None:
    """Connect this part to the build."""
    app.connect("config-inited", _add_buttons)
    app.connect("html-page-context", _point_colab, priority=600)  # after the theme makes it
    app.connect("build-finished", _address_downloads)
