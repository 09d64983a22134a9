"""Read safetensors files into NumPy.

The safetensors library has no build for the browser, and cannot give NumPy a bfloat16 tensor.
"""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfcourse.checkpoints.architecture import Architecture
from tfcourse.utils.errors import UserError

FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
# In the browser each read is copied on its way in, so a tensor comes in pieces.
NUMBERS_PER_READ = 1 << 20


@dataclass(frozen=True)
class StoredArray:
    """A tensor that is still in its file, from the byte `start` on."""

    file: Path
    name: str
    dtype: str
    shape: tuple[int, ...]
    start: int

    def read(self) -> np.ndarray:
        """Its numbers, as float32."""
        return self._read(0, math.prod(self.shape)).reshape(self.shape)

    def __getitem__(self, rows: slice) -> np.ndarray:
        """A run of a matrix's rows, as float32."""
        (first, end, _), width = rows.indices(self.shape[0]), self.shape[1]
        return self._read(first * width, (end - first) * width).reshape(-1, width)

    def _read(self, skipped: int, count: int) -> np.ndarray:
        if self.dtype not in FLOATS:
            raise UserError(
                f"{self.name} holds {self.dtype}, and quantised weights are not supported."
            )
        numbers = np.empty(count, np.float32)
        with self.file.open("rb") as opened:
            opened.seek(self.start + skipped * np.dtype(FLOATS[self.dtype]).itemsize)
            for first in range(0, numbers.size, NUMBERS_PER_READ):
                target = numbers[first : first + NUMBERS_PER_READ]
                piece = np.empty(target.size, FLOATS[self.dtype])
                if opened.readinto(piece.data) != piece.nbytes:
                    raise _damaged(self.file, f"{self.name} ends early")
                if self.dtype == "BF16":  # the upper half of a float32
                    piece = (piece.astype(np.uint32) << 16).view(np.float32)
                target[:] = piece
        return numbers

    def equals(self, other: "StoredArray") -> bool:
        """Whether two tensors hold the same numbers, whatever their types."""
        return np.array_equal(self.read(), other.read())


def list_arrays(files: list[Path], architecture: Architecture) -> dict[str, StoredArray]:
    """Every tensor that may be of use, under its canonical name."""
    found: dict[str, StoredArray] = {}
    for file in files:
        try:
            found |= {architecture.canonical_name(each.name): each for each in _contents(file)}
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise _damaged(file, error) from None
    return {
        name: each for name, each in found.items() if not re.fullmatch(architecture.ignored, name)
    }


def _contents(file: Path) -> list[StoredArray]:
    """A file is its header's length, a JSON header, and then the tensors' bytes."""
    size = file.stat().st_size
    with file.open("rb") as opened:
        body = 8 + int.from_bytes(opened.read(8), "little")
        if body > size:
            raise ValueError("its header is longer than the file")
        header = json.loads(opened.read(body - 8))
    header.pop("__metadata__", None)
    arrays = []
    for name, entry in sorted(header.items()):  # where two spellings meet, the same one wins
        (start, end), dtype, shape = entry["data_offsets"], entry["dtype"], tuple(entry["shape"])
        if not 0 <= start <= end <= size - body:
            raise ValueError(f"{name} lies outside it")
        if dtype in FLOATS and math.prod(shape) * np.dtype(FLOATS[dtype]).itemsize != end - start:
            raise ValueError(f"the bytes of {name} do not fit its shape")
        arrays.append(StoredArray(file, name, dtype, shape, body + start))
    return arrays


def _damaged(file: Path, cause: object) -> UserError:
    return UserError(f"{file} is damaged or cut short ({cause}): delete it, and fetch it again.")
