"""Attention: the only place where tokens exchange information."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfcourse.inference.cache import Cache
from tfcourse.model.config import Config
from tfcourse.model.position import Rotation


@dataclass(frozen=True)
class Sight:
    """How queries see keys. A stack works this out once, for all of its blocks.

    Attributes:
        mask: True where a query may attend to a key: (batch, 1, queries, keys).
        bias: Added to the scores: (batch, heads, queries, keys).
        rotate: Applied to the queries and to the keys.
        cache: The keys and values of earlier tokens.
    """

    mask: Tensor | None = None
    bias: Tensor | None = None
    rotate: Rotation | None = None
    cache: Cache | None = None


SEE_ALL = Sight()


def attention_weights(q: Tensor, k: Tensor, sight: Sight = SEE_ALL) -> Tensor:
    """softmax(q kᵀ / √d): how much each query takes from each key."""
    scores = q @ k.mT / q.shape[-1] ** 0.5  # (..., queries, keys)
    if sight.bias is not None:
        scores = scores + sight.bias
    if sight.mask is None:
        return scores.softmax(dim=-1)
    # Not -inf: a query with no key to read must give zeros, not NaN.
    scores = scores.masked_fill(~sight.mask, torch.finfo(scores.dtype).min)
    return scores.softmax(dim=-1) * sight.mask


def fused_attention(q: Tensor, k: Tensor, v: Tensor, sight: Sight = SEE_ALL) -> Tensor:
    """`attention_weights(q, k, sight) @ v`, by PyTorch's kernel, which keeps no map."""
    mask = sight.mask
    if sight.bias is not None:
        mask = sight.bias if mask is None else torch.where(mask, sight.bias, -torch.inf)
    grouped = q.ndim > 2 and q.shape[-3] != k.shape[-3]
    return F.scaled_dot_product_attention(q, k, v, attn_mask=mask, enable_gqa=grouped)


class Attention(nn.Module):
    """Multi-head attention: over `x` itself, or over `source` when there is one."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        inner, shared = config.heads * config.head_dim, config.groups * config.head_dim
        self.query = nn.Linear(config.width, inner, config.has_bias("query"))
        self.key = nn.Linear(config.width, shared, config.has_bias("key"))
        self.value = nn.Linear(config.width, shared, config.has_bias("value"))
        self.output = nn.Linear(inner, config.width, config.has_bias("output"))
        self.on_map: Callable[[Tensor], None] | None = None  # set while tracing

    def forward(self, x: Tensor, sight: Sight = SEE_ALL, source: Tensor | None = None) -> Tensor:
        q = self.split(self.query(x), sight.rotate)  # (batch, heads, queries, head width)
        k, v = self.keys_and_values(x, sight, source)  # (batch, groups, keys, head width)
        if not self.config.scale_scores:
            q = q * q.shape[-1] ** 0.5  # cancels the division to come
        if self.on_map is None:
            mixed = fused_attention(q, k, v, sight)
        else:
            per_group = self.config.heads // self.config.groups
            k, v = k.repeat_interleave(per_group, -3), v.repeat_interleave(per_group, -3)
            weights = attention_weights(q, k, sight)  # (batch, heads, queries, keys)
            self.on_map(weights)
            mixed = weights @ v
        return self.output(mixed.transpose(-3, -2).flatten(-2))  # (batch, queries, width)

    def keys_and_values(
        self, x: Tensor, sight: Sight, source: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """What there is to read. With a cache, no token's are worked out twice."""
        cache, read = sight.cache, x if source is None else source
        if cache is not None and self in cache.sources:
            return cache.sources[self]
        k, v = self.split(self.key(read), sight.rotate), self.split(self.value(read))
        if cache is None:
            return k, v
        if source is None:
            return cache.extend(self, k, v)
        return cache.sources.setdefault(self, (k, v))

    def split(self, x: Tensor, rotate: Rotation | None = None) -> Tensor:
        """Give each head its slice of every token's vector."""
        x = x.unflatten(-1, (-1, self.config.head_dim)).transpose(-3, -2)
        return x if rotate is None else rotate(x)
