"""The block: attention between tokens, then an MLP within each, both added to the stream."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

from tfcourse.model.attention import SEE_ALL, Attention, Sight
from tfcourse.model.config import Config
from tfcourse.utils.errors import UserError

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": partial(F.gelu, approximate="tanh"),
    "gelu-exact": F.gelu,
    "relu": F.relu,
    "silu": F.silu,
}


def make_norm(config: Config) -> nn.Module:
    """The norm that the config asks for."""
    if config.norm == "none":
        return nn.Identity()
    if config.norm == "rms":
        return nn.RMSNorm(config.width, eps=config.norm_eps)
    return nn.LayerNorm(config.width, eps=config.norm_eps, bias=config.bias)


class MLP(nn.Module):
    """Widen each token's vector, bend it, and narrow it again."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.up = nn.Linear(config.width, config.hidden, config.has_bias("up"))
        self.activation = ACTIVATIONS[config.activation]
        self.down = nn.Linear(config.hidden, config.width, config.has_bias("down"))

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.up(x)))


class GatedMLP(MLP):
    """Widen each vector twice, and let one result turn the other up or down."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.gate = nn.Linear(config.width, config.hidden, config.has_bias("gate"))

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.gate(x)) * self.up(x))


class Residual(nn.Module):
    """The wiring around one sublayer: a norm and a residual connection."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.norm = make_norm(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        kept = x if self.config.residual else 0
        if self.config.norm_placement == "pre":
            return kept + self.dropout(sublayer(self.norm(x)))
        return self.norm(kept + self.dropout(sublayer(x)))


class Block(nn.Module):
    """One layer of any transformer: (batch, time, width) in, and the same shape out.

    A block knows nothing of order or masks except through `sight`, so `block(x)` lets every
    token read every other. In an encoder-decoder's decoder it also reads `source`.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention, self.attention_residual = Attention(config), Residual(config)
        self.reads_source = config.family == "encoder-decoder"
        if self.reads_source:
            self.cross, self.cross_residual = Attention(config), Residual(config)
        self.mlp, self.mlp_residual = (GatedMLP if config.gated else MLP)(config), Residual(config)

    def forward(
        self,
        x: Tensor,
        sight: Sight = SEE_ALL,
        source: Tensor | None = None,
        source_sight: Sight = SEE_ALL,
    ) -> Tensor:
        if self.reads_source and source is None:
            raise UserError("A block with cross-attention needs a source to read.")
        x = self.attention_residual(x, lambda h: self.attention(h, sight))
        if self.reads_source:
            x = self.cross_residual(x, lambda h: self.cross(h, source_sight, source))
        return self.mlp_residual(x, self.mlp)
