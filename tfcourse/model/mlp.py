"""The MLP: it works on each token's vector alone."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

from tfcourse.model.config import Config
from tfcourse.model.init import init_sublayer

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": partial(F.gelu, approximate="tanh"),
    "gelu-exact": F.gelu,
    "relu": F.relu,
    "silu": F.silu,
}


class MLP(nn.Module):
    """Widen each vector, apply the activation, and narrow it again."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.up = nn.Linear(config.width, config.hidden, bias=config.has_bias("up"))
        self.activation = ACTIVATIONS[config.activation]
        self.down = nn.Linear(config.hidden, config.width, bias=config.has_bias("down"))
        self.resid_dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor) -> Tensor:
        return self.resid_dropout(self.down(self.activation(self.up(x))))

    def init_weights(self) -> None:
        init_sublayer(self.config, self.up, last=self.down)


class GatedMLP(MLP):
    """LLaMA's SwiGLU: two layers widen the vector, and their results multiply, entry by entry."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.gate = nn.Linear(config.width, config.hidden, bias=config.has_bias("gate"))

    def forward(self, x: Tensor) -> Tensor:
        return self.resid_dropout(self.down(self.activation(self.gate(x)) * self.up(x)))

    def init_weights(self) -> None:
        init_sublayer(self.config, self.gate, self.up, last=self.down)


def make_mlp(config: Config) -> nn.Module:
    return GatedMLP(config) if config.gated else MLP(config)
