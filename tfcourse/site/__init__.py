"""The Sphinx extension that turns plain notebooks into the course's website."""

from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config

from tfcourse.site import assets, cells, downloads, execution, folds, landing, launch, your_model


def setup(app: Sphinx) -> dict[str, Any]:
    """Sphinx's entry point."""
    for part in (assets, cells, your_model, downloads, execution, folds, landing, launch):
        part.setup(app)
    app.connect("config-inited", _add_static_files)
    app.add_css_file("tfcourse.css")
    app.add_css_file("look.css", priority=900)  # after the theme's and the other extensions'
    app.add_js_file("theme.js", loading_method="defer")
    app.connect("html-page-context", _drop_unused, priority=900)  # once all have been added
    app.connect("build-finished", _drop_icon_script)
    return {"parallel_read_safe": False, "parallel_write_safe": True}


def _add_static_files(_app: Sphinx, config: Config) -> None:
    static = Path(__file__).with_name("static")
    config.html_static_path.append(str(static))
    config.html_favicon = str(static / "favicon.svg")


def _drop_unused(_app: Sphinx, _page: str, _template: str, context: dict[str, Any], _: Any) -> None:
    # Jupyter Book always loads thebe, whose script throws on every page when it is not in use.
    unused = ["thebe"]
    # Sphinx loads MathJax, of 1.2 MB, on the first page if any page under it has a formula.
    if 'class="math' not in context.get("body", ""):
        unused.append("mathjax")
    for kind in ("script_files", "css_files"):
        for file in list(context[kind]):
            source = f"{file.filename}{file.attributes.get('body', '')}".lower()
            if any(name in source for name in unused):
                context[kind].remove(file)


def _drop_icon_script(app: Sphinx, _error: Exception | None) -> None:
    """The theme loads its icons twice: as a small font, and as a script of 1.5 MB."""
    script = Path(app.outdir, "_static", "scripts", "fontawesome.js")
    if script.exists():
        script.write_bytes(b"")
