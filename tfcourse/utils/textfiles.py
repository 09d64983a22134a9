"""Text files as people save them."""

import codecs
import json
import re
import unicodedata
from pathlib import Path
from typing import Any

from tfcourse.utils.errors import UserError

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark begins the same way
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]


def guess_encoding(data: bytes) -> str:
    """Marked Unicode, UTF-16 by its zeros, UTF-8 if it mostly is, or else Windows-1252."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Whatever the script, spaces and line ends have a zero byte, always on the same side.
    odd, even = data[1:4096:2].count(0), data[0:4096:2].count(0)
    if max(odd, even) > 4 * min(odd, even) and max(odd, even) > max(2, min(len(data), 4096) / 200):
        return "utf-16-le" if odd > even else "utf-16-be"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        text = data.decode("utf-8", errors="replace")
        bad = text.count("\ufffd")
        good = len(text) - len(text.encode("ascii", errors="ignore")) - bad
        if good <= bad:
            return "cp1252"
    return "utf-8"


def tidy(text: str) -> str:
    """One form of line end, one spelling of each accented letter, and no marks at either end."""
    text = re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").rstrip("\x1a\0"))


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object, in UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        found = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(
            f"{path} is damaged or cut short: it is not valid JSON ({error})."
        ) from None
    if not isinstance(found, dict):
        raise UserError(f"{path} should hold a JSON object, in curly brackets.")
    return found
