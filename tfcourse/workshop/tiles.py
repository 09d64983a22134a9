"""A matrix rounded to 8 bits, and laid out as the page's kernel reads it. See docs/int8.md."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from tfcourse.utils.errors import UserError
from tfcourse.workshop import kernel
from tfcourse.workshop.kernel import BLOCK, TILE_ROWS

FLOATS_AT_ONCE = 1 << 17
SMALLEST_GAIN = 1 / 64


class Rows(Protocol):
    """A matrix that gives runs of its rows: an array, or a tensor that is still in its file."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


class Tiles:
    """Each weight is its column's mean + its column's gain * its block's scale * an integer.

    Attributes:
        shape: (out, in). The arrays below are padded with zeros to whole tiles.
        integers: (out / 8, in / 2, 8, 2).
        scales: (out / 8, in / 64, 8).
    """

    def __init__(self, matrix: Rows) -> None:
        rows, width = matrix.shape
        self.shape = rows, width
        panels = -(-rows // TILE_ROWS)
        blocks = -(-width // BLOCK)
        self.integers = np.zeros((panels, blocks * BLOCK // 2, TILE_ROWS, 2), np.int8)
        self.scales = np.zeros((panels, blocks, TILE_ROWS), np.float32)
        self.means, self.gains = np.zeros((2, blocks * BLOCK), np.float32)
        if rows and width:
            self.means[:width], self.gains[:width] = self._means_and_gains(matrix)
            for chunk in self.chunks():
                self._round(matrix[chunk], chunk.start // TILE_ROWS)
        self._layout = kernel.layout(self.integers, self.scales, self.means, self.gains)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)  # a copy's arrays have addresses of their own
        self._layout = kernel.layout(self.integers, self.scales, self.means, self.gains)

    def chunks(self) -> Iterator[slice]:
        """Runs of rows that are small enough to hold as floats."""
        rows, step = self.shape[0], max(1, FLOATS_AT_ONCE // TILE_ROWS // max(1, self.shape[1]))
        step *= TILE_ROWS
        return (slice(start, min(start + step, rows)) for start in range(0, rows, step))

    def _means_and_gains(self, matrix: Rows) -> tuple[np.ndarray, np.ndarray]:
        """A column that hardly varies is magnified before rounding, as it may meet huge inputs."""
        lowest, highest, total = np.full((3, self.shape[1]), [[np.inf], [-np.inf], [0]])
        for chunk in self.chunks():
            rows = matrix[chunk]
            np.minimum(lowest, rows.min(axis=0), out=lowest)
            np.maximum(highest, rows.max(axis=0), out=highest)
            if not (np.isfinite(lowest).all() and np.isfinite(highest).all()):
                raise UserError("a matrix holds NaN or infinity, which 8 bits cannot hold.")
            total += rows.sum(axis=0)
        means = total / self.shape[0]
        reach = np.maximum(highest - means, means - lowest)
        typical = np.sort(reach)[len(reach) // 2]
        return means, np.clip(reach / (typical or 1), SMALLEST_GAIN, 1)

    def _round(self, rows: np.ndarray, first: int) -> None:
        count, width = rows.shape
        panels = -(-count // TILE_ROWS)
        floats = np.zeros((panels * TILE_ROWS, len(self.means)), np.float32)
        np.subtract(rows, self.means[:width], out=floats[:count, :width])
        floats[:, :width] /= self.gains[:width]
        blocks = floats.reshape(panels, TILE_ROWS, -1, BLOCK)
        scales = np.abs(blocks).max(axis=-1) / 127
        blocks /= np.maximum(scales, np.finfo(np.float32).tiny)[..., None]
        integers = np.rint(floats, out=floats).astype(np.int8)
        pairs = integers.view(np.int16).reshape(panels, TILE_ROWS, -1)  # moved two at a time
        self.integers.view(np.int16)[first : first + panels, ..., 0] = pairs.swapaxes(1, 2)
        self.scales[first : first + panels] = scales.swapaxes(1, 2)

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        """The rows with these numbers, which must be in range and not negative, as float32."""
        panel, row = np.divmod(numbers.ravel(), TILE_ROWS)
        integers = np.ascontiguousarray(self.integers.view(np.int16)[panel, :, row]).view(np.int8)
        scales = self.scales[panel, :, row]
        floats = integers.reshape(*scales.shape, BLOCK).astype(np.float32)
        floats *= scales[..., None]
        floats = floats.reshape(len(row), len(self.means))
        floats *= self.gains
        floats += self.means
        return floats[:, : self.shape[1]].reshape(*numbers.shape, self.shape[1])

    def dequantised_chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The whole matrix, a few rows at a time."""
        return ((each, self.rows(np.arange(each.start, each.stop))) for each in self.chunks())

    def dequantise(self) -> np.ndarray:
        """The whole matrix, as float32."""
        matrix = np.empty(self.shape, np.float32)
        for chunk, rows in self.dequantised_chunks():
            matrix[chunk] = rows
        return matrix

    def project(self, x: np.ndarray) -> np.ndarray:
        """x @ matrix.T, from (..., in) to float32 (..., out)."""
        if kernel.functions and x.size and self.shape[0]:
            return kernel.project(self._layout, x, self.shape[0])
        x = np.asarray(x, np.float32)
        out = np.empty((*x.shape[:-1], self.shape[0]), np.float32)
        for chunk, rows in self.dequantised_chunks():
            out[..., chunk] = x @ rows.T
        return out
