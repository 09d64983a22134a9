"""What a deep stack of untrained blocks does to a signal going up, and a gradient coming down."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from tfcourse.model.block import Part, block_class
from tfcourse.model.config import Config
from tfcourse.utils.devices import cpu_threads


@dataclass(frozen=True)
class DepthProfile:
    """Measurements at the input and after each block. Each is (seeds, layers + 1).

    Attributes:
        size: The root mean square of the stream.
        gradient: The same for the gradient, when one of size 1 is sent in at the top.
        variety: How far tokens lie from their text's average token, relative to `size`.
    """

    size: Tensor
    gradient: Tensor
    variety: Tensor


def depth_profile(
    config: Config, seeds: Iterable[int], block: Part | None = None, **parts: Part
) -> DepthProfile:
    """Send random vectors of size 1 through `config.layers` fresh blocks, with no mask.

    Each matrix is drawn so that, alone, it keeps the size of its input: whatever grows or shrinks
    does so because of the wiring. Double precision keeps the extremes finite. `block=` and the
    other parts are as `Transformer` takes them.
    """
    make_block = partial(block or block_class(config), config, **parts)
    with cpu_threads(1):
        runs = [_measure(config, seed, make_block) for seed in seeds]
    return DepthProfile(*torch.stack(runs, dim=1))


def _measure(config: Config, seed: int, make_block: Part) -> Tensor:
    torch.manual_seed(seed)
    stream = [torch.randn(4, 16, config.width, dtype=torch.float64, requires_grad=True)]
    for _ in range(config.layers):
        block = make_block().double()
        for name, parameter in block.named_parameters():
            if parameter.ndim == 2:
                nn.init.normal_(parameter, std=parameter.shape[1] ** -0.5)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)
        stream.append(block(stream[-1]))
    gradients = torch.autograd.grad(stream[-1], stream, torch.randn_like(stream[-1]))
    states = torch.stack(stream).detach()  # (layers + 1, batch, time, width)
    spread = states - states.mean(dim=2, keepdim=True)
    return torch.stack(
        [_size(states), _size(torch.stack(gradients)), _size(spread) / _size(states)]
    )


def _size(layers: Tensor) -> Tensor:
    return layers.square().mean(dim=(1, 2, 3)).sqrt()
