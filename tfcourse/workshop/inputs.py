"""Checks on what an assembled model is fed. Arrays, tensors and lists are all taken."""

from typing import Any

import numpy as np

from tfcourse.utils.errors import UserError


def as_ids(ids: Any, count: int, name: str = "ids") -> np.ndarray:
    """A (batch, time) array of whole numbers below `count`."""
    array = _as_array(ids, name)
    if array.ndim != 2 or array.size == 0:
        raise UserError(
            f"{name} must have shape (batch, time) with at least one token, not {array.shape}."
        )
    if array.dtype.kind not in "iu":
        raise UserError(f"{name} must be integers, as in [[1, 2, 3]], not {array.dtype}.")
    for extreme in (array.min(), array.max()):
        if not 0 <= extreme < count:
            raise UserError(f"{extreme} is out of range: {name} run from 0 to {count - 1} here.")
    return array.astype(np.intp)


def as_mask(mask: Any, ids: np.ndarray, name: str = "mask") -> np.ndarray:
    """One boolean for each token. With no mask, every token is real."""
    array = np.ones(ids.shape, bool) if mask is None else _as_array(mask, name)
    if array.dtype != bool or array.shape != ids.shape:
        raise UserError(
            f"{name} must be boolean, True at real tokens, with the shape of its tokens, "
            f"{ids.shape}. It is {array.dtype}, with shape {array.shape}."
        )
    return array.copy()


def _as_array(value: Any, name: str) -> np.ndarray:
    if isinstance(value, str):
        raise UserError(f"{name} must be numbers, not text: see tfcourse.load_tokenizer.")
    try:
        return np.asarray(value.cpu() if hasattr(value, "cpu") else value)
    except ValueError:
        raise UserError(
            f"The rows of {name} differ in length: pad them, and give a mask."
        ) from None
