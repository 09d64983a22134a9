"""The text that the landing page's model learns from: the course's own prose."""

import re
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

from tfcourse.authoring.chapters import read_chapter

# Formulas and code would leave holes, so a sentence that has any is left out whole.
PLAIN_SENTENCE = re.compile(r"[a-z][a-z0-9 ,.:;'\"()%?!-]{15,}[.?!:]")


def course_sentences(root: Path) -> list[str]:
    """Each plain sentence of the chapters and the glossary, once, in lower case."""
    paragraphs = (each for source in _markdown(root) for each in _paragraphs(source))
    sentences = (each for text in paragraphs for each in re.split(r"(?<=[.?!]) (?=[A-Z])", text))
    return list(dict.fromkeys(filter(PLAIN_SENTENCE.fullmatch, map(str.lower, sentences))))


def _markdown(root: Path) -> Iterator[str]:
    for path in sorted(root.glob("chapters/*.ipynb")):
        for cell in read_chapter(path).cells:
            # Generated cells hold the exercises and their hints.
            if cell.cell_type == "markdown" and "tfcourse" not in cell.metadata:
                yield cell.source
    for path in root.glob("chapters/glossary.md"):
        yield path.read_text(encoding="utf-8")


def _paragraphs(source: str) -> Iterator[str]:
    for block in MarkdownIt().enable("table").parse(source):
        marks = {"softbreak": " ", "code_inline": "`", "html_inline": "<"}
        yield "".join(marks.get(part.type, part.content) for part in block.children or [])
