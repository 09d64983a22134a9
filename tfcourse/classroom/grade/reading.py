"""Where the links to the book lead: its website, a local build, or a plain copy of a chapter."""

import re
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from tfcourse.authoring.chapters import Section, anchor, chapters_folder, read_chapter

PLAIN_COPY = "reading"
"""The folder for plain copies, laid out like the website so that the same links work."""


def site_address(book: str) -> str:
    """The website's root, from any of its pages' addresses, with or without https://."""
    book = re.sub(r"/(index\.html|chapters/[\w-]+\.html)?([?#].*)?$", "", book.strip())
    if book and "://" not in book and Path(book).is_dir():
        return Path(book).resolve().as_uri()
    return f"https://{book}" if re.match(r"[\w-]+(\.[\w-]+)+(:\d+)?(/|$)", book) else book


def local_site(sections: Iterable[Section]) -> str:
    """The address of the checkout's own build, unless it lacks one of these sections."""
    built = chapters_folder().parent / "_build" / "html"
    for section in sections:
        page = built / "chapters" / f"{section.chapter}.html"
        if (
            not page.is_file()
            or f'id="{anchor(section.section)}"'.encode() not in page.read_bytes()
        ):
            return ""
    return built.as_uri()


def plain_copy_path(chapter: str) -> str:
    """Where a chapter's copy goes in the output folder."""
    return f"{PLAIN_COPY}/chapters/{chapter}.html"


def chapter_html(chapter: str) -> str:
    """A chapter's prose, formulas and visible code. Its notebook holds no outputs."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    markdown.use(anchors_plugin, max_level=6, slug_func=anchor)
    markdown.use(dollarmath_plugin, renderer=_mathml, double_inline=True)
    markdown.add_render_rule("link_open", _link)
    parts = []
    for cell in read_chapter(chapters_folder() / f"{chapter}.ipynb").cells:
        if not any(tag.startswith("remove-") for tag in cell.metadata.get("tags", [])):
            parts.append(
                cell.source if cell.cell_type == "markdown" else f"````\n{cell.source}\n````"
            )
    return markdown.render("\n\n".join(parts))


def _mathml(latex: str, options: dict[str, Any]) -> str:
    return convert(latex, display="block" if options["display_mode"] else "inline")


def _link(renderer: object, tokens: list[Token], index: int, *_: object) -> str:
    """The book's other pages may not have been copied, so only links to the web stay live."""
    target = str(tokens[index].attrs["href"])
    return f'<a href="{escape(target)}">' if target.startswith("https://") else "<a>"
