"""The whole model: embed the tokens, run one or two stacks of blocks, score the vocabulary."""

from typing import Any

import torch
from torch import Tensor, nn

from tfcourse.inference.cache import Cache
from tfcourse.model.attention import Sight
from tfcourse.model.block import ACTIVATIONS, Block, make_norm
from tfcourse.model.config import Config
from tfcourse.model.embedding import FRONTS
from tfcourse.model.position import SCHEMES
from tfcourse.utils.errors import UserError
from tfcourse.validation.tensors import check_mask, check_segments, check_source

# The starting size of the tables. Small logits mean that an untrained model guesses about evenly.
SMALL = 0.02


def hide_padding(mask: Tensor | None) -> Tensor | None:
    """From one flag per token to one per key, for every head and query."""
    return None if mask is None else mask[:, None, None, :]


class Stack(nn.Module):
    """A front end, a position scheme and a pile of blocks: an encoder or a decoder."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.causal = config.family != "encoder"
        self.tokens = FRONTS[config.front](config)
        self.segments = nn.Embedding(config.segments, config.width) if config.segments else None
        self.position = SCHEMES[config.position](config)
        self.input_norm = make_norm(config) if config.input_norm else nn.Identity()
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        # A post-norm block already ends in a norm.
        self.final_norm = make_norm(config) if config.norm_placement == "pre" else nn.Identity()
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif name.endswith(("tokens.weight", "segments.weight", "table.weight")):
                nn.init.normal_(parameter, std=SMALL)
            elif name.endswith(("output.weight", "down.weight")):
                # These write to the stream: the more of them, the quieter each must start.
                nn.init.normal_(parameter, std=SMALL / (2 * config.layers) ** 0.5)

    def forward(
        self,
        ids: Tensor,
        mask: Tensor | None = None,
        source: Tensor | None = None,
        source_mask: Tensor | None = None,
        cache: Cache | None = None,
        segments: Tensor | None = None,
    ) -> Tensor:
        x = self.tokens(ids, mask)  # (batch, time, width)
        check_mask(mask, x)
        check_segments(segments, x, self.segments)
        if self.segments is not None:
            x = x + (self.segments.weight[0] if segments is None else self.segments(segments))
        if cache is not None:
            mask = cache.mask_with(x.new_ones(x.shape[:2]).bool() if mask is None else mask)

        # Every token so far is a key. The queries are the new ones, which stand last.
        new = x.shape[1]
        slots = torch.arange(new if mask is None else mask.shape[1], device=x.device)
        keys = slots[None] if mask is None else (mask.cumsum(dim=1) - 1).clamp(min=0)
        queries = keys[:, -new:]
        allowed = hide_padding(mask)
        if self.causal:
            not_later = slots[None, :] <= slots[-new:, None]  # (queries, keys)
            allowed = not_later if allowed is None else allowed & not_later
        bias = self.position.bias(queries, keys, x.dtype)
        sight = Sight(allowed, bias, self.position.rotation(queries, x.dtype), cache)
        source_sight = Sight(hide_padding(source_mask), cache=cache)

        x = self.dropout(self.input_norm(self.position.add(x, queries)))
        for block in self.blocks:
            x = block(x, sight, source, source_sight)
        if cache is not None:
            cache.mask = mask
        return self.final_norm(x)


class Head(nn.Linear):
    """The output layer: from a token's final vector to a logit for every token."""

    def __init__(self, config: Config) -> None:
        super().__init__(config.width, config.vocab, bias=config.output in ("mlp", "classes"))
        self.config = config
        nn.init.normal_(self.weight, std=SMALL)
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        if config.output == "mlp":
            self.dense, self.norm = nn.Linear(config.width, config.width), make_norm(config)

    def forward(self, x: Tensor) -> Tensor:
        if self.config.output == "mlp":
            x = self.norm(ACTIVATIONS[self.config.activation](self.dense(x)))
        if self.config.output == "scaled":
            x = x * self.config.width**-0.5
        return super().forward(x[:, 0] if self.config.output == "classes" else x)


class Transformer(nn.Module):
    """An encoder, a decoder or an encoder-decoder, as `config.family` says.

    Masks are boolean, (batch, time), and True at real tokens. Positions count real tokens only,
    so padding may stand anywhere. Outputs at padded places mean nothing. In an encoder-decoder,
    `source` feeds the encoder and `ids` the decoder.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        if config.family == "encoder-decoder":
            self.encoder = Stack(config.stacks["encoder"])
            self.decoder = Stack(config)
        else:
            self.add_module(config.family, Stack(config))
        self.head = None if config.output == "none" else Head(config)
        if self.head is not None and config.tie_output:
            self.head.weight = self.last_stack.get_parameter("tokens.weight")
        if config.share_tokens:
            self.encoder.tokens = self.decoder.tokens

    @property
    def last_stack(self) -> Stack:
        """The stack that reads `ids` and feeds the head."""
        return self.encoder if self.config.family == "encoder" else self.decoder

    def states(
        self,
        ids: Tensor,
        mask: Tensor | None = None,
        *,
        source: Tensor | None = None,
        source_mask: Tensor | None = None,
        cache: Cache | None = None,
        segments: Tensor | None = None,
    ) -> Tensor:
        """Each token's final vector: (batch, time, width)."""
        check_source(self.config.family, ids, source, source_mask)
        if cache is not None and not self.last_stack.causal:
            raise UserError("An encoder cannot use a cache: a new token changes all the others.")
        encoded = None if source is None else self.encoder(source, source_mask)
        return self.last_stack(ids, mask, encoded, source_mask, cache, segments)

    def forward(self, ids: Tensor, mask: Tensor | None = None, **more: Any) -> Tensor:
        """The logits, (batch, time, vocab), or (batch, classes). The arguments are `states`'s."""
        if self.head is None:
            raise UserError("This model has no output layer: call model.states(ids) instead.")
        return self.head(self.states(ids, mask, **more))
