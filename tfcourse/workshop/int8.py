"""A weight matrix kept as 8-bit integers, which a learner's code can treat as a float32 array."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

BLOCK = 32  # weights of a row that share a scale
CHUNK = 1 << 18  # weights that are held as floats at one time


def quantise(matrix: np.ndarray) -> "Int8Matrix":
    """Round an (out, in) matrix to 8 bits, with a scale for each block of each row."""
    rows, width = matrix.shape
    blocks = -(-width // BLOCK)
    values = np.empty((rows, blocks, BLOCK), np.int8)
    scales = np.empty((rows, blocks), np.float32)
    for chunk in _chunks(rows, width):
        floats = np.zeros(values[chunk].shape, np.float32)
        floats.reshape(len(floats), -1)[:, :width] = matrix[chunk]
        scales[chunk] = np.abs(floats).max(axis=-1) / 127
        floats /= np.where(scales[chunk] > 0, scales[chunk], 1)[..., None]
        values[chunk] = np.rint(floats)
    return Int8Matrix(values, scales, width)


def _chunks(rows: int, width: int) -> Iterator[slice]:
    step = max(1, CHUNK // max(1, width))
    return (slice(start, start + step) for start in range(0, rows, step))


class Int8Matrix(NDArrayOperatorsMixin):
    """Stands for a read-only float32 matrix."""

    dtype = np.dtype(np.float32)
    ndim = 2

    def __init__(
        self, values: np.ndarray, scales: np.ndarray, width: int, transposed: bool = False
    ) -> None:
        self.values, self.scales, self.width, self.transposed = values, scales, width, transposed
        self.shape = (width, len(values)) if transposed else (len(values), width)

    @property
    def T(self) -> "Int8Matrix":
        return Int8Matrix(self.values, self.scales, self.width, not self.transposed)

    def _rows(self, index: Any) -> np.ndarray:
        floats = self.values[index] * self.scales[index][..., None]
        return floats.reshape(*floats.shape[:-2], self.values.shape[1] * BLOCK)[..., : self.width]

    def _project(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(np.float32, copy=False)
        out = np.empty((*x.shape[:-1], len(self.values)), np.float32)
        for chunk in _chunks(len(self.values), self.width):
            out[..., chunk] = x @ self._rows(chunk).T
        return out

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        floats = self._rows(slice(None)).astype(dtype or np.float32, copy=False)
        return floats.T if self.transposed else floats

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc is np.matmul and not options and inputs[1] is self and self.transposed:
            return self._project(np.asarray(inputs[0]))
        inputs = tuple(np.asarray(a) if isinstance(a, Int8Matrix) else a for a in inputs)
        method_: Callable[..., Any] = getattr(ufunc, method)
        return method_(*inputs, **options)

    def __getitem__(self, index: Any) -> Any:
        if not self.transposed and isinstance(index, np.ndarray) and index.dtype.kind in "iu":
            return self._rows(index)
        return np.asarray(self)[index]

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(np.asarray(self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)
