"""Python's side of the page's WebAssembly kernel, site/static/kernel.wat. See docs/int8.md.

The kernel trusts the addresses and sizes that it is given, so they are all worked out here.
"""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

BLOCK = 64  # columns of a row that share a scale
TILE_ROWS = 8
ROUNDED_BLOCK_BYTES = 2 * BLOCK + 4
HEAD_COLUMNS = 16  # the float32 products take heads whose width is a multiple of this


class Functions(NamedTuple):
    """What kernel.wat exports."""

    project: Callable[..., None]
    match_rows: Callable[..., None]
    mix_rows: Callable[..., None]


class Layout(NamedTuple):
    """Where a matrix's arrays are, as the kernel's six integers, and its padded shape."""

    numbers: np.ndarray
    address: int
    rows: int
    width: int


functions: Functions | None = None


def install(*exports: Callable[..., None]) -> None:
    """Use the kernel from now on. kernel.js calls this."""
    global functions
    functions = Functions(*exports)


def _address(array: Any) -> int:
    try:  # three times as fast as `array.ctypes`, but only for arrays that can be written to
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except (TypeError, ValueError):
        return array.ctypes.data


def layout(
    integers: np.ndarray, scales: np.ndarray, means: np.ndarray, gains: np.ndarray
) -> Layout:
    """Describe the arrays of a `Tiles`, which must outlive the description."""
    rows, width = len(integers) * TILE_ROWS, len(means)
    addresses = [_address(array) for array in (integers, scales, means, gains)]
    numbers = np.array([*addresses, rows, width // BLOCK], np.uintp)
    return Layout(numbers, _address(numbers), rows, width)


def project(matrix: Layout, x: np.ndarray, rows: int) -> np.ndarray:
    """The first `rows` columns of x @ matrix.T. x must not be empty."""
    assert functions
    if x.shape[-1] != matrix.width:
        padded = np.zeros((*x.shape[:-1], matrix.width), np.float32)
        padded[..., : x.shape[-1]] = x
        x = padded
    x = np.ascontiguousarray(x, np.float32)
    out = np.empty((*x.shape[:-1], matrix.rows), np.float32)
    rounded = ctypes.create_string_buffer(x.size // BLOCK * ROUNDED_BLOCK_BYTES)
    tokens = x.size // matrix.width
    functions.project(matrix.address, _address(x), tokens, ctypes.addressof(rounded), _address(out))
    return out if rows == matrix.rows else out[..., :rows].copy()


def _heads_product(a: Any, b: np.ndarray) -> np.ndarray | None:
    """a @ b in float32, if it has the form of one of attention's two products."""
    if not (functions and isinstance(a, np.ndarray) and a.dtype.kind == b.dtype.kind == "f"):
        return None
    if not (a.ndim == b.ndim > 1 and a.shape[:-2] == b.shape[:-2] and a.size and b.size):
        return None
    (queries, inner), (rows, columns) = a.shape[-2:], b.shape[-2:]
    if inner != rows:
        return None
    if b.strides[-2] < b.strides[-1] and rows % HEAD_COLUMNS == 0:
        function, b, sizes = functions.match_rows, b.swapaxes(-1, -2), (columns, rows)
    elif columns % HEAD_COLUMNS == 0:
        function, sizes = functions.mix_rows, (rows, columns)
    else:
        return None
    a, b = np.ascontiguousarray(a, np.float32), np.ascontiguousarray(b, np.float32)
    out = np.empty((*a.shape[:-1], columns), np.float32)
    heads = a.size // (queries * inner)
    function(_address(a), _address(b), _address(out), heads, queries, *sizes)
    return out


class HeadArray(np.ndarray):
    """Keys or values. On the right of `@` they use the kernel, as Pyodide's NumPy has no BLAS."""

    def __rmatmul__(self, other: Any) -> Any:
        product = _heads_product(other, self)
        return other @ np.asarray(self) if product is None else product


def for_attention(array: np.ndarray) -> np.ndarray:
    """The same keys or values, with a faster `@` where there is a kernel."""
    return array.view(HeadArray) if functions else array
