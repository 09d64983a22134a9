"""Text in, text out: what `tfcourse generate` does."""

from collections.abc import Iterator
from typing import Any

import torch

from tfcourse.checkpoints.loading import load
from tfcourse.checkpoints.tokenizer import load_tokenizer
from tfcourse.inference.generation import stream
from tfcourse.inference.sampling import Sampling
from tfcourse.utils.errors import UserError
from tfcourse.validation.settings import as_tuple

DEFAULT_LENGTH = 100


def write(
    place: str, prompt: str, length: int | None, device: str, seed: Any, **sampling: Any
) -> Iterator[str]:
    """A model's text, in pieces. A decoder's begins with the prompt that it continues."""
    Sampling(**sampling)  # refuse a bad setting before the download
    model, tokenizer = load(place, device=device), load_tokenizer(place)
    config, ids = model.config, tokenizer.encode(prompt)
    if not len(ids):
        if config.end_token is None:
            raise UserError("The prompt is empty: give the model at least one character.")
        ids = torch.tensor(as_tuple(config.end_token)[:1])  # one text ends where the next begins
    continues = config.family == "decoder"
    if length is None:
        remaining = config.context + 1 - (len(ids) if continues else 1)
        length = (
            max(1, min(remaining, DEFAULT_LENGTH))
            if config.position == "learned"
            else DEFAULT_LENGTH
        )
    tokens = stream(model, ids[None], length, seed=seed, **sampling)
    if continues:
        yield prompt
    yield from tokenizer.stream(tokens, after=ids if continues else ())
