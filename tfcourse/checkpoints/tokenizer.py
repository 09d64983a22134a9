"""Text to a trained model's ids, and back."""

from collections.abc import Iterable, Iterator, Sequence

import tokenizers
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tfcourse.checkpoints.files import Checkpoint, NameOrPath
from tfcourse.checkpoints.tokenization.backend import refusing
from tfcourse.checkpoints.tokenization.chat import ChatTemplate, Messages
from tfcourse.checkpoints.tokenization.files import read_tokenizer_files
from tfcourse.checkpoints.tokenization.pipelines import build_pipeline
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import tidy

Ids = Tensor | Iterable[int]


class Tokenizer:
    """A model's own way of cutting text into tokens."""

    def __init__(self, backend: tokenizers.Tokenizer, template: ChatTemplate | None = None) -> None:
        self.backend, self._template = backend, template
        # Some files ask for these, which would drop or add tokens unannounced.
        backend.no_truncation()
        backend.no_padding()

    def __len__(self) -> int:
        return self.backend.get_vocab_size()

    def encode(self, text: str, special: bool = True) -> Tensor:
        """A text's ids, (time,), with any start and end tokens that the model expects."""
        if not isinstance(text, str):
            raise TypeError(f"encode takes one string, not a {type(text).__name__}: see batch.")
        if text.encode(errors="replace").decode() != text:
            raise UserError("The text holds bytes that are not characters: check its encoding.")
        with refusing("This tokenizer cannot encode the text"):
            ids = self.backend.encode(text, add_special_tokens=special).ids
        return torch.tensor(ids, dtype=torch.long)

    def chat(self, messages: Messages) -> Tensor:
        """A chat's ids, (time,), ready for the reply. Each message has a role and a content."""
        if self._template is None:
            raise UserError("This tokenizer has no chat template: use encode.")
        return self.encode(self._template.render(messages), special=False)

    def batch(self, texts: str | Sequence[str]) -> tuple[Tensor, Tensor]:
        """The ids of several texts, padded on the right, and their mask: (batch, time) each."""
        rows = [self.encode(text) for text in ([texts] if isinstance(texts, str) else texts)]
        if not rows:
            raise UserError("A batch needs at least one text.")
        real = [torch.ones_like(row, dtype=torch.bool) for row in rows]
        return pad_sequence(rows, batch_first=True), pad_sequence(real, batch_first=True)

    def decode(self, ids: Ids, special: bool = False) -> str:
        """The text of one row of ids. Start, end and other special tokens are left out."""
        return self.backend.decode(_id_list(ids), skip_special_tokens=not special)

    def pieces(self, ids: Ids) -> list[str]:
        """The text of each token on its own."""
        return [self.decode([number], special=True) for number in _id_list(ids)]

    def stream(self, tokens: Iterable[Tensor | int], after: Ids = ()) -> Iterator[str]:
        """Text in pieces, as tokens arrive. `after` is the prompt, which can affect spacing.

        One character may be spread over several tokens, and is held back until it is whole.
        """
        ids = _id_list(after)
        text = self.decode(ids)
        shown = len(text)
        for token in tokens:
            ids.append(int(token))
            text = self.decode(ids)
            whole = len(text.rstrip("\ufffd"))
            if whole > shown:
                yield text[shown:whole]
                shown = whole
        if text[shown:]:
            yield text[shown:]


class CharacterTokenizer(Tokenizer):
    """The tokenizer of a model from `tfcourse train`: each character is a token."""

    def __init__(self, characters: str) -> None:
        self.ids = {character: number for number, character in enumerate(characters)}
        backend = tokenizers.Tokenizer(tokenizers.models.BPE(self.ids, merges=[]))
        backend.decoder = tokenizers.decoders.Fuse()
        super().__init__(backend)

    def encode(self, text: str, special: bool = True) -> Tensor:
        """A text's ids, (time,). A character that training never met is refused."""
        text = tidy(text) if isinstance(text, str) else text
        ids = super().encode(text, special)
        if unseen := sorted(set(text) - set(self.ids)):
            listed = ", ".join(map(repr, unseen[:10]))
            raise UserError(f"This model has no token for {listed}: its training text had none.")
        return ids


def _id_list(ids: Ids) -> list[int]:
    if isinstance(ids, Tensor) and ids.ndim != 1:
        raise UserError(f"Give one row of ids, such as ids[0], not the shape {tuple(ids.shape)}.")
    numbers = [int(number) for number in ids]
    if numbers and min(numbers) < 0:
        raise UserError(f"Token id {min(numbers)} is out of range: ids start at 0.")
    if numbers and max(numbers) >= 2**32:
        raise UserError(f"Token id {max(numbers)} is out of range for any vocabulary.")
    return numbers


def load_tokenizer(place: NameOrPath, revision: str | None = None) -> Tokenizer:
    """The tokenizer that belongs with `tfcourse.load(place)`."""
    checkpoint = Checkpoint(place, revision)
    files = read_tokenizer_files(checkpoint)
    if isinstance(characters := files.config.get("characters"), str):
        return CharacterTokenizer(characters)
    try:
        return Tokenizer(build_pipeline(files), ChatTemplate(checkpoint, files.settings))
    except UserError as error:
        raise UserError(f"In the tokenizer of {checkpoint.name}: {error}") from None
