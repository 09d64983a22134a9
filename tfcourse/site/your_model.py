"""Put the panel that runs a learner's answers on "Your model", and at the end of each chapter."""

import ast
import json
import os
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import ConfigError, ExtensionError

from tfcourse.analysis.catalogue import MODELS, Model
from tfcourse.analysis.roles import HELPERS, called_directly, parts_of
from tfcourse.authoring import load_exercises
from tfcourse.checkpoints.hub import PINNED
from tfcourse.site.passages import course_passages
from tfcourse.workshop.diagram import OWNERS, diagram

HUB = "https://huggingface.co"
PLACEHOLDER = "<!--your-model-->"
ABSENT = "With JavaScript, this runs a real model on your answers."
SCRIPTS = ["files", "runner", "parts", "views", "tasks", "panel"]
STAND_INS, PASSAGES = "stand-ins.json", "passages.json"


def publish(root: Path, static: Path, hub: str, solutions: bool) -> None:
    """Write what the panel needs to know into a site's `_static` folder."""
    settings = {
        "hub": f"{hub.rstrip('/')}/",
        "standIns": STAND_INS if solutions else None,
        "passages": PASSAGES,
        "owners": OWNERS,
        "list": [_described(title, model) for title, model in MODELS.items()],
    }
    (static / "models.js").write_text(f"tfcourse.models = {json.dumps(settings)};\n", "utf-8")
    (static / PASSAGES).write_text(json.dumps(course_passages(root)), "utf-8")
    (static / STAND_INS).unlink(missing_ok=True)  # an earlier build's
    if solutions:
        parts = {part for model in MODELS.values() for part in parts_of(model.design)}
        exercises = load_exercises(root / "exercises").items()
        sources = {name: exercise.stand_in_source for name, exercise in exercises if name in parts}
        (static / STAND_INS).write_text(json.dumps(sources), "utf-8")


def _described(title: str, model: Model) -> dict[str, Any]:
    parts = parts_of(model.design)
    return {
        "title": title,
        "name": model.name,
        "revision": PINNED[model.name],
        "task": model.task,
        "files": model.files,
        "example": model.example,
        "firstHead": model.first_head,
        "parts": parts,
        "callers": {
            part: [caller for caller in HELPERS[part] if caller in parts]
            for part in parts
            if part not in called_directly(model.design)
        },
        "diagram": diagram(model.design, {}, lambda _part: ""),
    }


def _hub() -> str:
    hub = os.environ.get("TFCOURSE_HUB") or HUB
    if urlsplit(hub).scheme not in ("", "http", "https") or set(hub) & set("?# "):
        raise ConfigError(
            f"HUB must be a web address, or a folder relative to the site's own, not {hub!r}."
        )
    return hub


def _publish(app: Sphinx) -> None:
    root, static = Path(app.srcdir), Path(app.outdir, "_static")
    static.mkdir(parents=True, exist_ok=True)
    publish(root, static, _hub(), app.config.tfcourse_solutions)


def _replace_cells(app: Sphinx, doctree: nodes.document) -> None:
    """A notebook's call of `run_my_model` becomes the panel, set to the same model and text."""
    for cell in list(doctree.findall(nodes.container)):
        if "your-model" not in cell.attributes.get("cell_metadata", {}).get("tags", []):
            continue
        source = next(cell.findall(nodes.literal_block)).astext()
        match ast.parse(source).body:
            case [ast.Expr(ast.Call(args=[ast.Constant(title), *given]))] if title in MODELS:
                example = dict(zip(("text", "among"), map(ast.literal_eval, given), strict=False))
            case _:
                raise ExtensionError(
                    f"{app.env.docname}: a your-model cell must be one call of run_my_model, "
                    f"with one of {', '.join(MODELS)} and a text."
                )
        data = escape(json.dumps({"title": title, **example}))
        markup = f'<div class="tf-model mathjax_ignore" data-example="{data}">{ABSENT}</div>'
        cell.replace_self(nodes.raw("", markup, format="html"))


def _fill(app: Sphinx, _page: str, _template: str, context: dict[str, Any], _: Any) -> None:
    markup = f'<div class="tf-model tf-model-home mathjax_ignore">{ABSENT}</div>'
    if "body" in context:
        context["body"] = context["body"].replace(PLACEHOLDER, markup)
    if '<div class="tf-model ' in context.get("body", ""):
        app.add_css_file("model.css", priority=901)  # after look.css
        for script in ["models.js", *(f"model-{name}.js" for name in SCRIPTS)]:
            app.add_js_file(script, priority=600, loading_method="defer")


def setup(app: Sphinx) -> None:
    """Connect this part to the build."""
    app.connect("builder-inited", _publish)
    app.connect("doctree-read", _replace_cells)
    app.connect("html-page-context", _fill)
