"""The quick recipe for a character-level decoder: its sizes, design and starting weights."""

from dataclasses import dataclass

import torch
from torch import nn

from tfcourse.model.config import Config
from tfcourse.model.transformer import Transformer
from tfcourse.utils.errors import UserError
from tfcourse.validation.settings import check_count

MAX_PARAMETERS = 10**9


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that decides a training run, besides its text.

    Attributes:
        width: The length of each token's vector.
        layers: How many blocks are stacked.
        heads: How many attention heads each has.
        context: The length of the stretches that it trains on, in characters.
        batch: How many stretches each step reads.
        steps: How many times the weights are updated.
        rate: The learning rate of the tables and norms. The blocks' matrices get 0.4 of it.
        seed: Decides the starting weights and the batches.
    """

    width: int = 64
    layers: int = 1
    heads: int = 4
    context: int = 64
    batch: int = 16
    steps: int = 340
    rate: float = 0.01
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("width", "layers", "heads", "context", "batch", "steps", "seed"):
            check_count(name, getattr(self, name), 0 if name == "seed" else 1)
        if not 0 < self.rate < float("inf"):
            raise UserError(f"rate must be above 0, not {self.rate}.")
        if 13 * self.layers * self.width**2 > MAX_PARAMETERS:
            raise UserError(
                f"{self.layers} layers of width {self.width} make over a billion parameters, "
                "which is too many for this trainer."
            )
        self.config(1)

    def config(self, vocab: int) -> Config:
        """The model's design."""
        return Config(
            vocab=vocab,
            width=self.width,
            layers=self.layers,
            heads=self.heads,
            context=self.context,
            position="relative",
            gated=True,
            activation="silu",
            mlp_width=3 * self.width,
            bias=False,
            tie_output=False,
        )

    def model(self, vocab: int) -> Transformer:
        """A model that is ready to train. PyTorch's own random stream is left as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed % 2**63)
            model = Transformer(self.config(vocab))
            for table in ("decoder.tokens.weight", "head.weight"):
                nn.init.normal_(model.get_parameter(table), std=0.8 / self.width**0.5)
        look_nearby(model)
        return model


def look_nearby(model: Transformer) -> None:
    """Set relative positions so that head h starts out looking about h tokens back."""
    table = model.decoder.get_parameter("position.table.weight")
    buckets, heads = table.shape
    with torch.no_grad():
        table.copy_(-(torch.arange(buckets)[:, None] - torch.arange(heads)).abs())
