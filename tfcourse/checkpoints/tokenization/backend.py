"""Calls into the `tokenizers` library that a checkpoint's files can make fail."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tokenizers import Tokenizer, processors

from tfcourse.utils.errors import UserError


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """The library rejects data with a bare `Exception`, or a panic. Anything else is our bug."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ not in ("Exception", "PanicException"):
            raise
        raise UserError(f"{what} ({error}).") from None


def parse(description: dict[str, Any]) -> Tokenizer:
    """A pipeline from the form that tokenizer.json has, which the library checks in full."""
    with refusing("tokenizer.json or the vocabulary is damaged"):
        return Tokenizer.from_str(json.dumps(description))


def surround(backend: Tokenizer, before: Sequence[int], after: Sequence[int]) -> None:
    """Have these ids put around every text."""
    # Named by id, because a template would misread a token that holds a space or a colon.
    tokens = [
        {"id": f"#{number}", "ids": [number], "tokens": [backend.id_to_token(number) or ""]}
        for number in {*before, *after}
    ]
    single = [*(f"#{number}" for number in before), "$A", *(f"#{number}" for number in after)]
    backend.post_processor = processors.TemplateProcessing(single=single, special_tokens=tokens)
