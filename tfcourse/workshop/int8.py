"""8-bit weights that a learner's code can treat as a float32 array. See docs/int8.md."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tfcourse.workshop.tiles import Rows, Tiles

LARGEST_KEPT = 1 << 22  # weights


def quantise(matrix: Rows) -> "Int8Matrix":
    """An (out, in) matrix in about a quarter of float32's memory."""
    return Int8Matrix(Tiles(matrix))


@lru_cache(maxsize=3)
def _kept(tiles: Tiles) -> np.ndarray:
    """A loop over an MLP's units would otherwise dequantise its matrices at every turn."""
    return tiles.dequantise()


class Int8Matrix(NDArrayOperatorsMixin):
    """Stands for a read-only float32 matrix, (out, in), or for its transpose.

    Products over the inputs, and looking up rows, are fast. All else is done on a float32 copy.
    """

    dtype: np.dtype = np.dtype(np.float32)
    ndim = 2

    def __init__(self, tiles: Tiles, transposed: bool = False) -> None:
        self._tiles, self._transposed = tiles, transposed
        self._input_axis = 0 if transposed else 1
        self.shape = tiles.shape[::-1] if transposed else tiles.shape
        self.size = self.shape[0] * self.shape[1]

    def __repr__(self) -> str:
        return f"<matrix of shape {self.shape}, kept in 8 bits>"

    def transpose(self, *axes: Any) -> "Int8Matrix":
        """As for an array."""
        return self._turned(_MARKER.transpose(*axes))

    def swapaxes(self, axis1: int, axis2: int) -> "Int8Matrix":
        """As for an array."""
        return self._turned(_MARKER.swapaxes(axis1, axis2))

    def _turned(self, marker: np.ndarray) -> "Int8Matrix":
        return self._view(self._transposed == (marker.shape == _MARKER.shape))

    def _view(self, transposed: bool) -> "Int8Matrix":
        return Int8Matrix(self._tiles, transposed)

    T = mT = property(transpose)

    def astype(self, dtype: Any, *arguments: Any, **options: Any) -> Any:
        """As for an array. In float32 or float64, products with the result are still fast."""
        if arguments or set(options) - {"copy"} or np.dtype(dtype) not in (np.float32, np.float64):
            return self._floats().astype(dtype, *arguments, **options)
        return _LazyCopy(self._tiles, self._transposed, np.dtype(dtype), [])

    def dot(self, other: Any, out: Any = None) -> Any:
        """As for an array."""
        return np.dot(self, other) if out is None else np.dot(self, other, out)

    def take(self, *arguments: Any, **options: Any) -> Any:
        """As for an array."""
        return np.take(self, *arguments, **options)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        if self._transposed:
            return iter(self._floats())
        return (row for _, rows in self._tiles.dequantised_chunks() for row in rows)

    def __getitem__(self, index: Any) -> Any:
        first, *rest = index if isinstance(index, tuple) and index else [index]
        whole_rows = all(each is ... or _is_everything(each) for each in rest) and len(rest) < 2
        if self._transposed or not whole_rows or first is ... or first is None:
            return self._floats()[index]
        if rest and np.ndim(first) > 1 and np.asarray(first).dtype == bool:
            return self._floats()[index]
        try:
            numbers = np.arange(len(self))[first]
        except IndexError:  # a mask of single weights, or an error that NumPy should word
            return self._floats()[index]
        return self._tiles.rows(np.asarray(numbers))

    def __setitem__(self, index: Any, value: Any) -> None:
        raise ValueError("assignment destination is read-only")

    def __contains__(self, value: Any) -> bool:
        return value in self._floats()

    def __bool__(self) -> bool:
        return bool(self._floats())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        return getattr(self._floats(), name)

    def _floats(self) -> np.ndarray:
        floats = _kept(self._tiles) if self.size <= LARGEST_KEPT else self._tiles.dequantise()
        floats.flags.writeable = False
        return floats.T if self._transposed else floats.view()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._floats().astype(dtype or self.dtype, copy=bool(copy))

    def _contract(self, axis: int, x: Any, x_axis: int = -1) -> np.ndarray | None:
        """Sum over an axis of each, if that is the fast product. The outputs' axis comes last."""
        if axis not in (self._input_axis, self._input_axis - 2):
            return None
        kind, x = type(x), np.asarray(x)
        if x.dtype.kind not in "biuf" or not -x.ndim <= x_axis < x.ndim:
            return None
        if x.shape[x_axis] != self.shape[axis]:
            return None
        product = self._tiles.project(x if x_axis == -1 else np.moveaxis(x, x_axis, -1))
        return product.view(Vectors) if kind is Vectors else product

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        plain_product = ufunc is np.matmul and method == "__call__" and not options
        if plain_product and (product := _matmul(*inputs)) is not None:
            return product
        return _on_floats(getattr(ufunc, method), inputs, options)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, arguments: tuple, options: dict[str, Any]
    ) -> Any:
        try:
            result = _FAST[function](*arguments, **options) if function in _FAST else None
        except (TypeError, ValueError):  # a rarer form of the call, or a fault for NumPy to word
            result = None
        return _on_floats(function, arguments, options) if result is None else result


class _LazyCopy(Int8Matrix):
    """What `astype` gives. The copy is made at the first use that could write to it."""

    def __init__(
        self, tiles: Tiles, transposed: bool, dtype: np.dtype, made: list[np.ndarray]
    ) -> None:
        super().__init__(tiles, transposed)
        self.dtype, self._made = dtype, made  # a list, so that its transposes share the copy

    def _view(self, transposed: bool) -> Int8Matrix:
        return _LazyCopy(self._tiles, transposed, self.dtype, self._made)

    def _floats(self) -> np.ndarray:
        if not self._made:
            self._made.append(self._tiles.dequantise().astype(self.dtype, copy=False))
        return self._made[0].T if self._transposed else self._made[0]

    def astype(self, *arguments: Any, **options: Any) -> Any:
        return self._floats().astype(*arguments, **options)

    def _contract(self, axis: int, x: Any, x_axis: int = -1) -> np.ndarray | None:
        return None if self._made else super()._contract(axis, x, x_axis)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self._floats())

    def __getitem__(self, index: Any) -> Any:
        if self._made or self._transposed or not isinstance(index, np.ndarray):
            return self._floats()[index]
        return super().__getitem__(index).astype(self.dtype)  # an array's would be a copy too

    def __setitem__(self, index: Any, value: Any) -> None:
        self._floats()[index] = value


class Vectors(np.ndarray):
    """An MLP's input. A plain array's `dot` method would make floats of an `Int8Matrix`."""

    def dot(self, other: Any, out: Any = None) -> Any:
        """As for any array."""
        return np.dot(self, other) if out is None else np.dot(self, other, out)


_MARKER = np.empty((1, 2))  # shows whether a call would transpose a matrix


def _is_everything(index: Any) -> bool:
    return isinstance(index, slice) and index == slice(None)


def _on_floats(function: Callable[..., Any], arguments: tuple, options: dict[str, Any]) -> Any:
    def plain(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(plain, value))
        return value._floats() if isinstance(value, Int8Matrix) else value

    return function(*plain(arguments), **{name: plain(each) for name, each in options.items()})


# Each of these gives None for a call that has no fast form.


def _matmul(a: Any, b: Any) -> np.ndarray | None:
    if isinstance(b, Int8Matrix):
        return b._contract(0, a)
    if np.ndim(b) < 2:
        return a._contract(1, b)
    product = a._contract(1, b, -2)
    return None if product is None else product.swapaxes(-1, -2)


def _dot(a: Any, b: Any) -> np.ndarray | None:
    return _tensordot(a, b, (-1, -2 if np.ndim(b) > 1 else -1))


def _tensordot(a: Any, b: Any, axes: Any = 2) -> np.ndarray | None:
    pair = (-1, 0) if isinstance(axes, int) and axes == 1 else axes
    (a_axis,), (b_axis,) = map(np.ravel, pair)
    if isinstance(b, Int8Matrix):
        return b._contract(b_axis, a, a_axis)
    product = a._contract(a_axis, b, b_axis)
    return None if product is None else np.moveaxis(product, -1, 0)


def _einsum(subscripts: str, x: Any, matrix: Any, *, optimize: Any = False) -> np.ndarray | None:
    if not isinstance(subscripts, str):
        return None
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    x_letters, letters = given.split(",")
    if not isinstance(matrix, Int8Matrix):
        x, matrix, x_letters, letters = matrix, x, letters, x_letters
    summed, kept = list(letters if matrix._transposed else letters[::-1])
    if x_letters.count(summed) != 1 or summed in wanted or kept in x_letters:
        return None
    before, _, after = x_letters.partition(summed)
    axis = -1 - len(after) if "..." in before else len(before)
    product = matrix._contract(matrix._input_axis, x, axis)
    return None if product is None else np.einsum(before + after + kept + arrow + wanted, product)


def _take(a: Any, indices: Any, axis: int | None = None) -> np.ndarray | None:
    if axis not in (0, -2) or a._transposed or isinstance(a, _LazyCopy):
        return None
    return a._tiles.rows(np.asarray(np.arange(len(a)).take(indices)))


_FAST: dict[Callable[..., Any], Callable[..., Any]] = {
    np.dot: _dot,
    np.tensordot: _tensordot,
    np.einsum: _einsum,
    np.take: _take,
    np.transpose: lambda a, axes=None: a.transpose(axes),
    np.swapaxes: Int8Matrix.swapaxes,
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
}
