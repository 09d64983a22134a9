"""Text to ids and back."""

import re
from collections.abc import Iterable
from pydoc_data.topics import topics

import torch
from torch import Tensor

from tfcourse.utils.errors import UserError


class Vocabulary:
    """A numbered list of tokens. Repeats are dropped, and the order is kept."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = list(dict.fromkeys(tokens))
        self.ids = {token: number for number, token in enumerate(self.tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> Tensor:
        """The id of each token: (time,). A string counts as its characters."""
        try:
            return torch.tensor([self.ids[token] for token in tokens], dtype=torch.long)
        except KeyError as unknown:
            raise UserError(f"The token {unknown} is not in this vocabulary.") from None

    def decode(self, ids: Tensor | Iterable[int], separator: str = "") -> str:
        """The tokens of one row of ids, joined."""
        numbers = [int(number) for number in ids]
        for number in numbers:
            if not 0 <= number < len(self):
                raise UserError(
                    f"Token id {number} is out of range: ids run from 0 to {len(self) - 1}."
                )
        return separator.join(self.tokens[number] for number in numbers)


def python_manual() -> str:
    """The English prose of Python's built-in help, in lower-case letters, spaces, "," and ".".

    The text ships with Python, so it varies a little from one version to the next.
    """
    paragraphs = (part for name in sorted(topics) for part in topics[name].split("\n\n"))
    # Indented paragraphs are mostly code, and several topics repeat whole sections.
    prose = dict.fromkeys(p for p in paragraphs if p[:1].isalpha() and p.rstrip().endswith("."))
    letters = re.sub(r"[^a-z,.]+", " ", " ".join(prose).lower())
    return re.sub(r" ([,.])", r"\1", letters).strip()


def windows(ids: Tensor, count: int, length: int) -> tuple[Tensor, Tensor]:
    """Random stretches of a text, and the same stretches one token later: (count, length) each."""
    if len(ids) <= length:
        raise UserError(f"A text of {len(ids)} tokens is too short for windows of {length}.")
    stretches = ids[torch.randint(len(ids) - length, (count, 1)) + torch.arange(length + 1)]
    return stretches[:, :-1], stretches[:, 1:]
