"""Heat maps. Strength is opacity, so zero is the colour of the page in either theme."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfcourse.figures.palette import INK, NEGATIVE, POSITIVE, WRONG
from tfcourse.figures.scales import numbers, round_ticks, short
from tfcourse.figures.svg import PANEL, Canvas, Figure, text_width
from tfcourse.utils.errors import UserError

SHADES = 24
MAX_CELLS = 160
"""Per side. A panel has too few pixels for more, so a larger table is thinned evenly."""

LABEL = 12
"""The room that a label needs. Where cells have less, some go unlabelled."""


def heatmap(
    values: Any,
    *,
    x: str = "column",
    y: str = "row",
    columns: Sequence[object] | None = None,
    rows: Sequence[object] | None = None,
    colour: str = POSITIVE,
    limit: float | None = None,
    show_values: bool | None = None,
    width: float | None = None,
    upwards: bool = False,
    caption: str = "",
    alt: str = "",
) -> Figure:
    """Draw a 2-D array, or a dict of them by title, on one colour scale.

    `x` and `y` name the axes, and `columns` and `rows` label each cell. Values of size `limit`
    get the full colour. Numbers are written in the cells when they fit, unless `show_values`
    says otherwise. `upwards` puts row 0 at the bottom. NaN and infinity are drawn as red crosses.
    """
    tables = values if isinstance(values, Mapping) else {"": values}
    tables = {title: np.atleast_2d(numbers(table)) for title, table in tables.items()}
    for table in tables.values():
        if table.ndim != 2 or not table.size:
            raise UserError(f"A heat map needs a 2-D array with values, not shape {table.shape}.")
        for axis, labels, count in zip(
            ("rows", "columns"), (rows, columns), table.shape, strict=True
        ):
            if labels is not None and len(labels) != count:
                raise UserError(f"The array has {count} {axis}, but {len(labels)} labels for them.")
    finite = np.concatenate([table[np.isfinite(table)] for table in tables.values()])
    limit = limit or float(np.abs(finite).max(initial=0)) or 1.0
    signed = bool((finite < 0).any())
    panels = []
    for title, table in tables.items():
        grid = _Grid(table, rows, columns, width or (230 if len(tables) == 3 else PANEL), title)
        if upwards:
            grid.turn_over()
        written = show_values if show_values is not None else min(grid.dx / 30, grid.dy / 16) >= 1
        grid.paint(limit, colour, written)
        grid.label(x, y)
        if not written:
            grid.add_key(limit, colour, signed)
        panels.append(grid.canvas)
    return Figure(panels, caption, alt or f"A heat map with {x} across and {y} down.")


def _shade(share: float, colour: str, strongest: float = 1) -> dict[str, Any]:
    return {"fill": colour if share > 0 else NEGATIVE, "fill_opacity": abs(share) * strongest}


class _Grid:
    def __init__(
        self,
        table: np.ndarray,
        rows: Sequence[object] | None,
        columns: Sequence[object] | None,
        width: float,
        title: str,
    ) -> None:
        self.table = table
        tall, wide = table.shape
        self.rows = _labels(rows, tall)
        gutter = 24 + max(text_width(label, 11) for label in self.rows.values())
        self.dx = min((width - gutter - 4) / wide, 44)
        if rows:
            self.dy = min(max(self.dx, 15), 34, max(420 / tall, LABEL), MAX_CELLS * LABEL / tall)
        else:
            self.dy = min(max(self.dx, 90 / tall, min(4, 170 / tall)), 34, 300 / tall)
        self.left = gutter + (width - gutter - wide * self.dx) / 2
        self.right, self.bottom = self.left + wide * self.dx, tall * self.dy
        self.columns = _labels(columns, wide)
        longest = max(text_width(label, 11) for label in self.columns.values())
        self.turned = columns is not None and longest > self.dx
        self.canvas = Canvas(self.bottom + 28 + (longest if self.turned else 12), width, title)
        if rows:
            self.rows = _spaced(self.rows, self.dy)
        if self.turned:
            self.columns = _spaced(self.columns, self.dx)

    def turn_over(self) -> None:
        self.table = self.table[::-1]
        self.rows = {len(self.table) - 1 - i: label for i, label in self.rows.items()}

    def paint(self, limit: float, colour: str, written: bool) -> None:
        down, across = (math.ceil(side / MAX_CELLS) for side in self.table.shape)
        thinned = self.table[::down, ::across]
        usable = np.where(np.isfinite(thinned), thinned, 0)
        levels = np.round(np.clip(usable / limit, -1, 1) * SHADES)
        dx = (self.right - self.left) / thinned.shape[1]
        dy = self.bottom / thinned.shape[0]
        place = f"translate({self.left:.2f}) scale({dx:.4f} {dy:.4f})"
        for level in np.unique(levels[levels != 0]):
            cells = "".join(f"M{j} {i}h1v1h-1z" for i, j in np.argwhere(levels == level))
            # Numbers must stay readable on the darkest cell.
            shade = _shade(level / SHADES, colour, 0.6 if written else 1)
            self.canvas.add("path", d=cells, transform=place, shape_rendering="crispEdges", **shade)
        if broken := [f"M{j} {i}l1 1m0-1l-1 1" for i, j in np.argwhere(~np.isfinite(thinned))]:
            stroke = {"stroke": WRONG, "vector_effect": "non-scaling-stroke"}
            self.canvas.add("path", d="".join(broken), transform=place, **stroke)
        if written:
            whole = bool(np.all(usable == usable.round()))
            for (i, j), value in np.ndenumerate(self.table):
                text = short(value) if whole or abs(value) >= 100 else f"{round(value, 2) + 0:.2f}"
                self.canvas.text(self.left + (j + 0.5) * self.dx, (i + 0.5) * self.dy, text, 11)
        frame = {"fill": "none", "stroke": INK, "stroke_opacity": 0.4}
        self.canvas.add(
            "rect", x=self.left, y=0, width=self.right - self.left, height=self.bottom, **frame
        )

    def label(self, x: str, y: str) -> None:
        canvas = self.canvas
        for i, label in self.rows.items():
            canvas.text(self.left - 5, (i + 0.5) * self.dy, label, 11, "end")
        for j, label in self.columns.items():
            centre = self.left + (j + 0.5) * self.dx
            if self.turned:
                canvas.upright_text(centre, self.bottom + 5, label, size=11, anchor="end")
            else:
                canvas.text(centre, self.bottom + 11, label, 11)
        canvas.text((self.left + self.right) / 2, canvas.height - 9, x)
        widest = max(text_width(label, 11) for label in self.rows.values())
        canvas.upright_text(self.left - widest - 17, self.bottom / 2, y)

    def add_key(self, limit: float, colour: str, signed: bool) -> None:
        canvas, middle = self.canvas, (self.left + self.right) / 2
        for step, share in enumerate(np.linspace(-1 if signed else 0, 1, 11)):
            swatch = _shade(float(share), colour)
            canvas.add(
                "rect", x=middle - 44 + 8 * step, y=canvas.height + 5, width=8, height=9, **swatch
            )
        ends = short(float(f"{limit:.2g}"))
        canvas.text(middle - 49, canvas.height + 9.5, f"-{ends}" if signed else 0, 11, "end")
        canvas.text(middle + 49, canvas.height + 9.5, ends, 11, "start")
        canvas.height += 18


def _spaced(labels: dict[int, object], cell: float) -> dict[int, object]:
    every = math.ceil(LABEL / cell)
    return {index: label for index, label in labels.items() if index % every == 0}


def _labels(given: Sequence[object] | None, count: int) -> dict[int, object]:
    if given is not None:
        return {index: "␣" if label == " " else label for index, label in enumerate(given)}
    ticks = round_ticks(0, count - 1, most=8, whole=True)
    return {round(tick): round(tick) for tick in ticks}
