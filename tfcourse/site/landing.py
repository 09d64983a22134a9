"""Put a live model where the book's first page has the comment <!--live-model-->."""

import hashlib
import json
from pathlib import Path
from typing import Any

from docutils import nodes
from safetensors import safe_open
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from tfcourse.site.landing_cache import trained_model

PLACEHOLDER = "<!--live-model-->"
MARKUP = """\
<div class="tf-landing" data-weights="{weights}">
  <p class="tf-landing-absent">With JavaScript, and served from a web address, this page runs a
    small transformer on whatever you type.</p>
  <div class="tf-landing-live" hidden>
    <div class="tf-landing-prompt">
      <label for="tf-landing-text">Type here, and a transformer guesses what comes next</label>
      <div class="tf-landing-box"><div>
        <div class="tf-landing-marks" aria-hidden="true"></div>
        <textarea id="tf-landing-text" rows="1" spellcheck="false" autocapitalize="off"
          autocorrect="off" aria-describedby="tf-landing-note">{opening}</textarea>
      </div></div>
      <div class="tf-landing-suggestion">
        <button type="button" disabled>Accept suggestion <kbd>Enter</kbd></button>
        <p id="tf-landing-note" role="status">Loading the model…</p>
      </div>
    </div>
    <fieldset class="tf-landing-next">
      <legend>The next character</legend>
    </fieldset>
    <fieldset class="tf-landing-heads" aria-describedby="tf-landing-attends">
      <legend>Attention: choose a head</legend>
      <div></div>
      <p id="tf-landing-attends"></p>
    </fieldset>
    <p class="visually-hidden tf-landing-spoken" role="status"></p>
    <p class="tf-landing-facts">This decoder runs in your browser. It has {parameters:,} parameters,
      and was trained for {seconds:.0f} seconds on one processor core, on {trained_on:,} characters
      of this course's prose, in lower case. Expect some nonsense.</p>
  </div>
  <p class="tf-landing-onward">
    <a href="{chapter}">Begin with chapter 1</a>
    <a href="{your_model}">Go to Your model</a>
  </p>
</div>"""
OPENING = "In a transformer, attention lets each t"


def _publish(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Train the model if the book has a place for it. Returns the pages to write again."""
    first_page = env.get_doctree(app.config.root_doc)
    marked = any(PLACEHOLDER in raw.astext() for raw in first_page.findall(nodes.raw))
    if app.builder.format != "html" or not marked:
        return []
    weights = trained_model(Path(app.srcdir)).read_bytes()
    for outdated in _published(app):
        outdated.unlink()
    # A new name for each model, so that no browser keeps an old one.
    name = f"landing-{hashlib.sha256(weights).hexdigest()[:12]}.safetensors"
    Path(app.outdir, "_static", name).write_bytes(weights)
    return [app.config.root_doc]


def _published(app: Sphinx) -> list[Path]:
    return list(Path(app.outdir, "_static").glob("landing-*.safetensors"))


def _fill(app: Sphinx, page: str, _template: str, context: dict[str, Any], _: Any) -> None:
    if page != app.config.root_doc or PLACEHOLDER not in context["body"]:
        return
    [weights], link = _published(app), context["pathto"]
    with safe_open(weights, "numpy") as file:
        facts = json.loads(file.metadata()["facts"])
    markup = MARKUP.format(
        weights=link(f"_static/{weights.name}", resource=True),
        chapter=link("chapters/tokens"),
        your_model=link("reference/progress"),
        opening=OPENING,
        **facts,
    )
    context["body"] = context["body"].replace(PLACEHOLDER, markup)
    app.add_css_file("landing.css", priority=901)  # after look.css
    for script in ("landing-model.js", "landing.js"):
        app.add_js_file(script, loading_method="defer")


def setup(app: Sphinx) -> None:
    """Connect this part to the build."""
    app.connect("env-updated", _publish)
    app.connect("html-page-context", _fill)
