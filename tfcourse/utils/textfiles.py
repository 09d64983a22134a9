"""Text files as people save them."""

import json
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfcourse.utils.errors import UserError

# Given more to choose from, the library reads a short list of Western names as Baltic or Chinese.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# The library's measure. Above this, old Cyrillic or Greek text would pass as Windows-1252.
MAX_MESS = 0.3


def decode_text(data: bytes, name: object = "The file", errors: str = "strict") -> tuple[str, str]:
    """The text, with any byte-order mark, and the encoding that turns it back into `data`.

    Bytes that fit no encoding are taken for damaged UTF-8, and treated as `errors` says.
    """
    from charset_normalizer import from_bytes  # the page imports this module, and has NumPy alone

    matches = from_bytes(
        data, cp_isolation=ENCODINGS, threshold=MAX_MESS, preemptive_behaviour=False
    )
    # They come best first, but a few names in UTF-8 can look tidier as Windows-1252.
    encoding = min((each.encoding for each in matches), key=lambda e: e != "utf_8", default="utf_8")
    if encoding in ("utf_16", "utf_32"):  # these would drop the mark, and forget the byte order
        encoding += "_le" if data[0] == 0xFF else "_be"
    del matches  # they hold copies of the text
    try:
        return data.decode(encoding, errors), encoding
    except UnicodeDecodeError as error:
        raise UserError(
            f"{name} is damaged at byte {error.start:,}, or is a binary file, or is in an old "
            "encoding that cannot be guessed: save it again as UTF-8."
        ) from None


def tidy(text: str) -> str:
    """One form of line end, one spelling of each accented letter, and no marks at either end."""
    text = re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").rstrip("\x1a\0"))


def read_json(path: Path, object_pairs_hook: Callable[..., Any] | None = None) -> dict[str, Any]:
    """A JSON object, in UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        found = json.loads(path.read_bytes(), object_pairs_hook=object_pairs_hook)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(
            f"{path} is damaged or cut short: it is not valid JSON ({error})."
        ) from None
    if not isinstance(found, dict):
        raise UserError(f"{path} should hold a JSON object, in curly brackets.")
    return found
