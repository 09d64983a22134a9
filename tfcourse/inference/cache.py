"""The key-value cache: what a decoder keeps about the tokens that it has already read."""

import torch
from torch import Tensor, nn

from tfcourse.utils.errors import UserError


class Cache:
    """Each attention layer's keys and values so far. Use one cache for one batch of texts.

    `model(ids, cache=cache)` treats `ids` as the continuation of everything that this cache has
    seen, and returns the logits for the new tokens only.

    Attributes:
        mask: True at each real token so far: (batch, time).
        sources: The keys and values of cross-attention, which never change.
    """

    def __init__(self) -> None:
        self.mask: Tensor | None = None
        self.sources: dict[nn.Module, tuple[Tensor, Tensor]] = {}
        self._stores: dict[nn.Module, Tensor] = {}

    @property
    def length(self) -> int:
        """How many tokens of each row have been read, padding included."""
        return 0 if self.mask is None else self.mask.shape[1]

    @property
    def bytes(self) -> int:
        """The size of the keys and values in use."""
        own = [store[..., : self.length, :] for store in self._stores.values()]
        return sum(each.nbytes for each in own + [x for kv in self.sources.values() for x in kv])

    def mask_with(self, new: Tensor) -> Tensor:
        """The mask of the tokens so far, followed by that of some new ones."""
        if self.mask is None:
            return new
        if len(new) != len(self.mask):
            raise UserError(f"This cache holds {len(self.mask)} rows, but ids has {len(new)}.")
        return torch.cat([self.mask, new], dim=1)

    def extend(self, layer: nn.Module, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Keep a layer's new keys and values, and return all that it has."""
        start, end = self.length, self.length + k.shape[-2]
        if layer not in self._stores:
            if start:
                raise UserError("This cache was filled by another model: make a new Cache().")
            self._stores[layer] = k.new_empty(2, *k.shape[:-2], 0, k.shape[-1])
        store = self.room(layer, end)
        store[0, ..., start:end, :], store[1, ..., start:end, :] = k, v
        return store[0, ..., :end, :], store[1, ..., :end, :]

    def room(self, layer: nn.Module, tokens: int) -> Tensor:
        """A layer's store, (2, batch, heads, at least `tokens`, head width)."""
        store = self._stores[layer]
        if store.shape[-2] < tokens:
            # Leave spare room: growing by one token would copy the whole past at every step.
            larger = store.new_empty(*store.shape[:-2], tokens + tokens // 2, store.shape[-1])
            larger[..., : store.shape[-2], :] = store
            store = self._stores[layer] = larger
        return store
