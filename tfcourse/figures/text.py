"""Tables, prediction quizzes and open questions. All are plain HTML, and need no script."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from tfcourse.figures.palette import NEUTRAL, RIGHT, WRONG
from tfcourse.model.config import Config
from tfcourse.utils.errors import UserError


@dataclass(frozen=True, repr=False)
class Shown:
    """Something with an HTML form for notebooks, and a text form for terminals."""

    html: str
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.html


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Shown:
    """A table. Whole numbers get thousands separators, and columns of numbers align right."""
    cells = [[f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in rows]
    if any(len(row) != len(headings) for row in cells):
        raise UserError(f"Every row needs {len(headings)} cells, one for each heading.")
    numeric = [
        not any(re.search(r"[^\W\d]", row[j]) for row in cells) for j in range(len(headings))
    ]

    def html_row(row: Sequence[str], tag: str) -> str:
        sides = ("right" if right else "left" for right in numeric)
        return "<tr>{}</tr>".format(
            "".join(
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for cell, side in zip(row, sides, strict=True)
            )
        )

    body = "".join(html_row(row, "td") for row in cells)
    return Shown(
        '<div class="tf-table" tabindex="0" style="overflow-x:auto"><table>'
        f"<thead>{html_row(headings, 'th')}</thead><tbody>{body}</tbody></table></div>",
        "\n".join(" | ".join(row) for row in [headings, *cells]),
    )


def config_table(configs: Mapping[str, Config]) -> Shown:
    """The fields in which some configs differ, with a column for each config."""
    columns = [
        vars(config)
        | {
            "head_width": config.head_dim,
            "kv_heads": config.num_kv_heads,
            "mlp_width": config.hidden,
        }
        | {"context": config.context if config.position == "learned" else "none"}
        for config in configs.values()
    ]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    # Left out: what only makes sense beside another field, or is not part of the design.
    minor = (
        "position_base",
        "rope_pairs",
        "rope_speeds",
        "encoder",
        "share_tokens",
        "start_token",
        "end_token",
    )
    return table(
        ["Field", *configs], [row for row in rows if row[0] not in minor and len(set(row[1:])) > 1]
    )


def quiz(question: str, options: Mapping[str, str], answer: str) -> Shown:
    """A prediction to make before a result. Choosing an option unfolds its explanation."""
    if answer not in options:
        raise UserError(f"The answer {answer!r} is not one of the options.")
    folds = []
    for option, explanation in options.items():
        verdict, colour = ("✓ Yes.", RIGHT) if option == answer else ("✗ No.", WRONG)
        folds.append(
            f'<details style="margin:.3em 0"><summary style="cursor:pointer">{escape(option)}'
            f'</summary><p style="border-left:3px solid {colour};margin:.3em 0 .5em;'
            f'padding-left:.7em"><strong>{verdict}</strong> {escape(explanation)}</p></details>'
        )
    return Shown(
        _framed("tf-quiz", "Predict.", question, "".join(folds)),
        "\n".join([question, *(f"- {option}" for option in options)]),
    )


def explain(question: str, answer: str) -> Shown:
    """A question to answer in words, with one good answer in a fold. It is not graded."""
    fold = (
        '<details><summary style="cursor:pointer">Write a few sentences, then compare with ours'
        f'</summary><p style="margin:.3em 0">{escape(answer)}</p></details>'
    )
    return Shown(_framed("tf-explain", "In your own words.", question, fold), question)


def _framed(kind: str, lead: str, question: str, body: str) -> str:
    frame = f"border:1px solid {NEUTRAL};border-radius:6px;padding:.6em .9em"
    return (
        f'<div class="{kind}" style="{frame}"><p style="margin:.2em 0 .5em">'
        f"<strong>{lead}</strong> {escape(question)}</p>{body}</div>"
    )
