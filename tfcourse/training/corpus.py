"""A learner's own text, as ids: nine tenths to train on, and the last tenth held out."""

import hashlib
import re
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import decode_text, tidy

MAX_BYTES = 200_000_000
MIN_CHARACTERS = 1000
CHUNK = 1 << 20
DOCUMENTS = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive, or a document such as .docx or .epub",
    b"{\\rtf": "a rich-text document",
    b"\x1f\x8b": "compressed with gzip",
}


def read_text(path: str | Path) -> str:
    """A plain-text file of up to 200 MB, in UTF-8, UTF-16 or Windows-1252, with any line ends."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise UserError(f"{path} is a folder: name one text file.")
    try:
        too_large = path.stat().st_size > MAX_BYTES
        with path.open("rb") as file:
            data = b"" if too_large else file.read(MAX_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if too_large or len(data) > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB: use a part of it.")
    for start, kind in DOCUMENTS.items():
        if data.startswith(start):
            raise UserError(f"{path} is {kind}: save it as plain text first.")
    text = tidy(decode_text(data, path)[0])
    sample = text[:100_000]
    control_codes = re.findall(r"[\x01-\x08\x0e-\x1a\x1c-\x1f]", sample)
    if "\0" in sample or len(control_codes) > len(sample) / 100:
        raise UserError(f"{path} is a binary file, not plain text.")
    if not text or text.isspace():
        raise UserError(f"{path} is empty.")
    return text


class Corpus:
    """A text whose tokens are its characters.

    Attributes:
        characters: The vocabulary, in order of id.
        training: The ids of the first nine tenths.
        held_out: The ids of the rest.
        digest: Tells this text from any other.
    """

    def __init__(self, text: str) -> None:
        if len(text) < MIN_CHARACTERS:
            raise UserError(
                f"The text is too short: it has {len(text):,} characters, and training needs at "
                f"least {MIN_CHARACTERS:,}. A hundred thousand or more work best."
            )
        self.characters = "".join(sorted(set(text)))
        lookup = np.zeros(0x110000, np.min_scalar_type(len(self.characters)))
        lookup[[ord(each) for each in self.characters]] = range(len(self.characters))
        ids, digest = np.empty(len(text), lookup.dtype), hashlib.sha256()
        for start in range(0, len(text), CHUNK):  # in pieces, to need no wide copy of the text
            codes = text[start : start + CHUNK].encode("utf-32-le")
            ids[start : start + CHUNK] = lookup[np.frombuffer(codes, "<u4")]
            digest.update(codes)
        self.training, self.held_out = np.split(ids, [len(ids) * 9 // 10])
        self.digest = digest.hexdigest()

    def batch(self, count: int, length: int, random: np.random.Generator) -> Tensor:
        """Random stretches of the training text, with one token to spare: (count, length + 1)."""
        return _windows(
            self.training, random.integers(len(self.training) - length, size=count), length
        )

    def held_out_windows(self, length: int, most: int) -> Tensor:
        """At most `most` stretches, spread evenly over the held-out text, with no overlap."""
        count = (len(self.held_out) - 1) // length
        if not count:
            raise UserError(
                f"The last tenth of the text has {len(self.held_out):,} characters, which is too "
                f"short for a context of {length:,}."
            )
        chosen = np.linspace(0, count - 1, min(count, most)).round().astype(int)
        return _windows(self.held_out, chosen * length, length)


def _windows(ids: np.ndarray, starts: np.ndarray, length: int) -> Tensor:
    return torch.from_numpy(ids[starts[:, None] + np.arange(length + 1)].astype(np.int64))
