"""Writing text: predict a token, append it, and go again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from tfcourse.inference import fast_step as quick
from tfcourse.inference.cache import Cache
from tfcourse.inference.sampling import Sampling, rngs_for
from tfcourse.model.transformer import Transformer
from tfcourse.utils.errors import UserError
from tfcourse.validation.settings import as_tuple, check_count, check_token
from tfcourse.validation.tensors import check_ids, check_mask


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch dropout and gradients off for a while, then put the model back as it was."""
    was_training = model.training
    if was_training:
        model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        if was_training:
            model.train()


def generate(
    model: Transformer,
    ids: Tensor,
    max_new_tokens: int = 20,
    temperature: float = 0.0,
    mask: Tensor | None = None,
    **options: Any,
) -> Tensor:
    """Continue each row of `ids`, and return the new tokens only: (batch, new).

    A row that has ended repeats its end token until every row has. The options are `stream`'s.
    """
    tokens = list(stream(model, ids, max_new_tokens, temperature, mask, **options))
    return torch.stack(tokens, dim=1) if tokens else ids.new_empty(len(ids), 0, dtype=torch.long)


def stream(
    model: Transformer,
    ids: Tensor,
    max_new_tokens: int = 20,
    temperature: float = 0.0,
    mask: Tensor | None = None,
    *,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    end_tokens: int | Sequence[int] | None = None,
    prefix: Tensor | None = None,
    cache: bool = True,
    tuned: bool = True,
) -> Iterator[Tensor]:
    """Yield each step's new tokens, (batch,), as soon as they are chosen.

    Args:
        model: A decoder or an encoder-decoder.
        ids: The prompts, or an encoder-decoder's sources. They are moved to the model's device.
        max_new_tokens: The most steps to take.
        temperature: 0 takes the likeliest token, and 1 draws from the model's probabilities.
        mask: True at real tokens. Padding may stand on either side.
        top_k: Draw from only this many of the likeliest tokens.
        top_p: Draw from only the fewest likeliest tokens that together have this probability.
        seed: Makes the draws repeat. A prompt's draws do not depend on the rest of its batch.
        end_tokens: The ids that end a row, in place of `config.end_token`. Give () for none.
        prefix: What an encoder-decoder's decoder starts from, in place of `config.start_token`.
        cache: False reads the whole text again at every step, which gives the same tokens slowly.
        tuned: False never uses the faster step that there is for one text on a CPU.
    """
    sampling = Sampling(temperature, top_k, top_p)
    ends = as_tuple(model.config.end_token if end_tokens is None else end_tokens)
    check_count("max_new_tokens", max_new_tokens, 0)
    check_count("seed", 0 if seed is None else seed, 0)
    for end in ends:
        check_token("The end token", end, model.config.vocab)
    with evaluating(model):
        text = Text(model, ids, mask, prefix, cache, tuned)
    text.check_room(max_new_tokens)
    prompts = (
        list(ids)
        if mask is None or ids.ndim > 2
        else [row[real] for row, real in zip(ids, mask, strict=True)]
    )
    dice = rngs_for(prompts, seed) if temperature else []

    def steps() -> Iterator[Tensor]:
        end_ids = text.ids.new_tensor(ends)
        ended = torch.zeros_like(text.mask[:, 0])
        for _ in range(max_new_tokens):
            with evaluating(model):  # not around the yield: the caller's code runs there
                token = sampling.choose(text.next_logits(), dice)
            token = torch.where(ended, text.ids[:, -1], token)
            ended = torch.isin(token, end_ids)
            text.append(token, ~ended)
            yield token
            if ended.all():
                return

    return steps()


class Text:
    """A batch of texts being written, and what the model has already worked out about them."""

    def __init__(
        self,
        model: Transformer,
        ids: Tensor,
        mask: Tensor | None,
        prefix: Tensor | None,
        cache: bool,
        tuned: bool,
    ) -> None:
        if model.config.family == "encoder" or model.head is None:
            kind = (
                "An encoder" if model.config.family == "encoder" else "A model with no output layer"
            )
            raise UserError(f"{kind} cannot generate: it is not trained to predict what is next.")
        self.model, self.head, self.cache = model, model.head, Cache() if cache else None
        device = model.head.weight.device
        ids, mask = _moved(ids, device), _moved(mask, device)
        self.source = self.source_mask = None
        if model.config.family == "encoder-decoder":
            self.source, self.source_mask = model.encoder(ids, mask), mask
            ids, mask = _decoder_start(model, len(ids), prefix).to(device), None
        elif prefix is not None:
            raise UserError("prefix= is for encoder-decoders: give a decoder its prompt as ids.")
        check_ids(ids, model.config.vocab)
        check_mask(mask, ids)
        self.ids = ids.long()
        self.mask = torch.ones_like(ids, dtype=torch.bool) if mask is None else mask
        if not all(
            real.any(dim=1).all() for real in (self.mask, self.source_mask) if real is not None
        ):
            raise UserError("Every row needs at least one real token to continue from.")
        self.quick: quick.QuickStep | None = None
        if (
            tuned
            and self.cache is not None
            and len(ids) == 1
            and self.mask.all()
            and quick.suits(model)
        ):
            self.quick = quick.QuickStep(model, self.cache)

    def check_room(self, new: int) -> None:
        """Refuse at once, and not after a long wait, a text that would outgrow the model."""
        config, length = self.model.config, int(self.mask.sum(dim=1).max())
        room = config.context + 1 - length  # the last token is chosen but never read
        if config.position == "learned" and new > room:
            advice = f"ask for at most {room} new tokens" if room > 0 else "shorten the prompt"
            raise UserError(
                f"A prompt of {length} tokens and {new} new ones do not fit: the learned position "
                f"table has only {config.context} rows (context={config.context}), so {advice}."
            )

    def next_logits(self) -> Tensor:
        """The logits for each row's next token: (batch, vocab)."""
        read = 0 if self.cache is None else self.cache.length
        if read and self.quick is not None:
            return self.quick(int(self.ids[0, -1]))
        ids, mask = self.ids[:, read:], self.mask[:, read:]
        states = self.model.decoder(ids, mask, self.source, self.source_mask, self.cache)
        last_real = mask.cumsum(dim=1).argmax(dim=1)  # argmax takes the first of equals
        return self.head(states[range(len(ids)), last_real])

    def append(self, token: Tensor, real: Tensor) -> None:
        """Add one token to each row."""
        self.ids = torch.cat([self.ids, token[:, None]], dim=1)
        self.mask = torch.cat([self.mask, real[:, None]], dim=1)


def _moved(value: Any, device: torch.device) -> Any:
    return value.to(device) if isinstance(value, Tensor) else value


def _decoder_start(model: Transformer, rows: int, prefix: Tensor | None) -> Tensor:
    if prefix is None:
        if model.config.start_token is None:
            raise UserError("The decoder needs a start: pass prefix=, or set config.start_token.")
        prefix = torch.tensor([[model.config.start_token]])
    check_ids(prefix, model.config.vocab)
    if len(prefix) not in (1, rows):
        raise UserError(f"prefix has {len(prefix)} rows, but the source has {rows}.")
    return prefix.expand(rows, -1)
