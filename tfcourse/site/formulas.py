"""Typeset formulas during the build, so that no page has to load MathJax's script of 1.2 MB."""

import html
import json
import re
from pathlib import Path

from sphinx.application import Sphinx

from tfcourse.site import assets

_SCRIPT = re.compile(r'<script[^>]* src="([^"]*/es5/)tex-chtml\.js[^"]*"[^>]*></script>')
_SETTINGS = re.compile(r"<script>window\.MathJax = .*?</script>")
_FORMULA = re.compile(
    r'(?P<open><(?P<tag>span|div) class="math [^>]*>\s*(?:<span class="eqno">.*?</span>)?)'
    r"\\[(\[](?P<tex>[^<]*)\\[)\]](?=</(?P=tag)>)",
    re.DOTALL,
)


def _typeset(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.format != "html" or app.config.tfcourse_assets == assets.CDN:
        return
    pages, requests = {}, []
    for path in Path(app.outdir).rglob("*.html"):
        text = path.read_text(encoding="utf-8")
        if script := _SCRIPT.search(text):
            pages[path] = text
            formulas = [
                {"tex": html.unescape(each["tex"]), "display": each["tag"] == "div"}
                for each in _FORMULA.finditer(text)
            ]
            fonts = f"{script[1]}output/chtml/fonts/woff-v2"
            requests.append({"formulas": formulas, "fonts": fonts})
    if pages:
        replies = json.loads(assets.run_node(Path(app.srcdir), "typeset.js", requests))
        for (path, text), reply in zip(pages.items(), replies, strict=True):
            path.write_text(_filled(text, reply["html"], reply["css"]), encoding="utf-8")


def _filled(page: str, formulas: list[str], css: str) -> str:
    remaining = iter(formulas)
    page = _FORMULA.sub(lambda found: found["open"] + next(remaining), page)
    return _SCRIPT.sub(lambda _: f"<style>{css}</style>", _SETTINGS.sub("", page))


def setup(app: Sphinx) -> None:
    """Connect this part to the build."""
    app.connect("build-finished", _typeset)
