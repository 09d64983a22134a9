"""Text to a trained model's ids, and back."""

import json
from collections.abc import Iterable, Iterator, Sequence

import tokenizers
import torch
from tokenizers.implementations import BaseTokenizer, BertWordPieceTokenizer, ByteLevelBPETokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tfcourse.checkpoints.files import Checkpoint, NameOrPath
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json, tidy

Ids = Tensor | Iterable[int]


class Tokenizer:
    """A model's own way of cutting text into tokens."""

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        self.backend = backend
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
        ids = self.backend.encode(text, add_special_tokens=special).ids
        return torch.tensor(ids, dtype=torch.long)

    def batch(self, texts: str | Sequence[str]) -> tuple[Tensor, Tensor]:
        """The ids of several texts, padded on the right, and their mask: (batch, time) each."""
        rows = [self.encode(text) for text in ([texts] if isinstance(texts, str) else texts)]
        if not rows:
            raise UserError("A batch needs at least one text.")
        real = [torch.ones_like(row, dtype=torch.bool) for row in rows]
        return pad_sequence(rows, batch_first=True), pad_sequence(real, batch_first=True)

    def decode(self, ids: Ids, special: bool = False) -> str:
        """The text of one row of ids. Start, end and other special tokens are left out."""
        return self.backend.decode(_numbers(ids), skip_special_tokens=not special)

    def pieces(self, ids: Ids) -> list[str]:
        """The text of each token on its own."""
        return [self.decode([number], special=True) for number in _numbers(ids)]

    def stream(self, tokens: Iterable[Tensor | int], after: Ids = ()) -> Iterator[str]:
        """Text in pieces, as tokens arrive. `after` is the prompt, which can affect spacing.

        One character may be spread over several tokens, and is held back until it is whole.
        """
        ids = _numbers(after)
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


def _numbers(ids: Ids) -> list[int]:
    if isinstance(ids, Tensor) and ids.ndim != 1:
        raise UserError(f"Give one row of ids, such as ids[0], not the shape {tuple(ids.shape)}.")
    numbers = [int(number) for number in ids]
    if numbers and min(numbers) < 0:
        raise UserError(f"Token id {min(numbers)} is out of range: ids start at 0.")
    return numbers


def load_tokenizer(place: NameOrPath, revision: str | None = None) -> Tokenizer:
    """The tokenizer that belongs with `tfcourse.load(place)`."""
    checkpoint = Checkpoint(place, revision)
    config = checkpoint.optional("config.json")
    if config and isinstance(characters := read_json(config).get("characters"), str):
        return CharacterTokenizer(characters)
    path = checkpoint.optional("tokenizer.json")
    backend = None if path else _from_older_files(checkpoint)
    if backend is None:
        description = read_json(checkpoint.need("tokenizer.json"))
        try:
            backend = tokenizers.Tokenizer.from_str(json.dumps(description))
        except Exception as error:  # the library raises nothing narrower
            raise UserError(f"{path} does not describe a tokenizer ({error}).") from None
    return Tokenizer(backend)


def _from_older_files(checkpoint: Checkpoint) -> tokenizers.Tokenizer | None:
    options = checkpoint.optional("tokenizer_config.json")
    settings = read_json(options) if options else {}
    words = checkpoint.optional("vocab.txt")
    if words and settings.get("tokenizer_class") == "EsmTokenizer":
        return _for_proteins(words.read_text(encoding="utf-8-sig").split())
    pieces, merges = checkpoint.optional("vocab.json"), checkpoint.optional("merges.txt")
    older: BaseTokenizer
    try:
        if words:
            older = BertWordPieceTokenizer(
                str(words),
                lowercase=settings.get("do_lower_case", True),
                strip_accents=settings.get("strip_accents"),
                handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
            )
        elif pieces and merges:
            spaced = settings.get("add_prefix_space", False)
            older = ByteLevelBPETokenizer(str(pieces), str(merges), add_prefix_space=spaced)
            if older.token_to_id("<|endoftext|>") is not None:
                older.add_special_tokens(["<|endoftext|>"])
        else:
            return None
    except Exception as error:
        raise UserError(f"The vocabulary of {checkpoint.name} is damaged ({error}).") from None
    return tokenizers.Tokenizer.from_str(older.to_str())


def _for_proteins(tokens: list[str]) -> tokenizers.Tokenizer:
    """One token for each letter, between a start and an end token."""
    ids = {token: number for number, token in enumerate(tokens)}
    backend = tokenizers.Tokenizer(
        tokenizers.models.BPE(ids, merges=[], unk_token="<unk>", fuse_unk=True)
    )
    backend.add_special_tokens([token for token in tokens if token.startswith("<")])
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    ends = [(token, ids[token]) for token in ("<cls>", "<eos>")]
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "<cls> $A <eos>", special_tokens=ends
    )
    backend.decoder = tokenizers.decoders.Fuse()
    return backend
