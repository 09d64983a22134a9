"""A tuned way to do one thing: feed one more token of one text to a cached decoder, on a CPU.

Nothing else needs this file, and a test holds its logits equal to the model's own. Such a step
spends its time fetching weights, so the gains come from two places. Each matrix is cut into many
small products, which all the cores share, in an order that memory can run ahead of. And little runs
in between: buffers are made once, and the smallest steps use NumPy, whose calls cost less.
"""

import platform
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfcourse.inference.cache import Cache
from tfcourse.model.attention import Attention
from tfcourse.model.block import MLP, Block, GatedMLP, Residual
from tfcourse.model.embedding import TokenTable
from tfcourse.model.position import Learned, Rotary
from tfcourse.model.transformer import Head, Stack, Transformer

MEASURED_ON = ("x86_64", "AMD64")
"""The processors on which this step is known to beat the plain one."""
LANES = 4
"""How many stretches of a matrix a core reads at once. Four measured faster than 8 or 16."""
KNOWN_PARTS = {
    *(Transformer, Stack, TokenTable, Learned, Rotary, Head, Block, Residual, Attention, MLP),
    *(GatedMLP, nn.Linear, nn.LayerNorm, nn.RMSNorm, nn.Embedding, nn.Dropout, nn.ModuleList),
}


def suits(model: Transformer) -> bool:
    """Whether `QuickStep` would compute what this model does, and do it faster."""
    config = model.config
    usual = (
        (config.family, config.norm_placement, config.output) == ("decoder", "pre", "plain")
        and config.position in ("learned", "rope")
        and config.norm != "none"
        and config.residual
        and not (config.segments or config.input_norm)
    )
    on_cpu = all(
        p.is_cpu and p.dtype == torch.float32 and p.is_contiguous() for p in model.parameters()
    )
    return usual and on_cpu and platform.machine() in MEASURED_ON and _as_built(model)


def _as_built(model: Transformer) -> bool:
    """The step goes round the modules, so it would miss a hook, or a part that was swapped."""
    parts = {type(part) for part in model.modules() if part is not model.decoder.input_norm}
    return parts <= KNOWN_PARTS and not any(
        part._forward_hooks or part._forward_pre_hooks or "forward" in vars(part)
        for part in model.modules()
    )


def _product(layer: nn.Linear, x: Tensor, out: Tensor) -> Callable[[], None]:
    """A function that sets `out` to `layer(x)`. It uses views of the weights, and no copy."""
    weight, even = layer.weight.detach(), len(out) - len(out) % LANES
    # Product n takes the nth row of each lane, so every lane is read straight through memory.
    rows = weight[:even].unflatten(0, (LANES, even // LANES)).permute(1, 2, 0)
    inputs, products = x.expand(len(rows), 1, -1), torch.empty(len(rows), 1, LANES)
    by_lane, whole = products[:, 0].T.numpy(), out.numpy()
    ordered = whole[:even].reshape(by_lane.shape)
    bias = None if layer.bias is None else layer.bias.detach().numpy()

    def run() -> None:
        torch.bmm(inputs, rows, out=products)
        ordered[:] = by_lane
        if even < len(whole):
            torch.mv(weight[even:], x, out=out[even:])
        if bias is not None:
            np.add(whole, bias, out=whole)

    return run


def _norm(norm: nn.Module, x: np.ndarray, out: np.ndarray) -> Callable[[], None]:
    """A function that sets `out` to `norm(x)`."""
    assert isinstance(norm, nn.LayerNorm | nn.RMSNorm)
    gain, eps, centre = norm.weight.detach().numpy(), norm.eps, isinstance(norm, nn.LayerNorm)
    bias = norm.bias.detach().numpy() if getattr(norm, "bias", None) is not None else None  # type: ignore[operator]

    def run() -> None:
        h = x - np.add.reduce(x) / len(x) if centre else x
        np.multiply(h * (float(h.dot(h)) / len(h) + (eps or 0)) ** -0.5, gain, out=out)
        if bias is not None:
            np.add(out, bias, out=out)

    return run


class QuickStep:
    """Call it with a token to get the next logits, (1, vocab), and to extend the cache.

    The cache must already hold the start of one text, with no padding.
    """

    def __init__(self, model: Transformer, cache: Cache) -> None:
        assert model.head is not None
        self.config, self.decoder, self.cache = model.config, model.decoder, cache
        self.stream, self.read, self.write = torch.empty(3, self.config.width)
        self.table = self.decoder.get_parameter("tokens.weight")
        self.turn = torch.eye(self.config.head_dim)
        self.logits = torch.empty(self.config.vocab)
        self.steps = [step for block in self.decoder.blocks for step in self._block(block)]
        self.steps += [
            _norm(self.decoder.final_norm, self.stream.numpy(), self.read.numpy()),
            _product(model.head, self.read, self.logits),
        ]

    def __call__(self, token: int) -> Tensor:
        scheme, place = self.decoder.position, torch.tensor([[self.cache.length]])
        self.stream.copy_(scheme.add(self.table[token], place).flatten())
        if rotate := scheme.rotation(place, torch.float32):
            # Turning each unit vector gives the turn as a matrix, which every block can reuse.
            self.turn.copy_(rotate(torch.eye(self.config.head_dim)[None, None])[0, 0])
        for step in self.steps:
            step()
        self.cache.mask = torch.ones(1, self.cache.length + 1, dtype=torch.bool)
        return self.logits[None].clone()

    def _block(self, block: Any) -> list[Callable[[], object]]:
        config, attention, mlp = self.config, block.attention, block.mlp
        stream, read, write = self.stream.numpy(), self.read.numpy(), self.write.numpy()
        sizes = [config.heads, config.groups, config.groups]
        projected = torch.empty(sum(sizes), config.head_dim)
        mixed, (up, gate) = (
            torch.empty(config.heads * config.head_dim),
            torch.empty(2, config.hidden),
        )
        layers = zip(
            (attention.query, attention.key, attention.value), projected.split(sizes), strict=True
        )

        def bend() -> Tensor:
            return up.mul_(mlp.activation(gate)) if config.gated else up.copy_(mlp.activation(up))

        return [
            _norm(block.attention_residual.norm, stream, read),
            *(_product(layer, self.read, out.flatten()) for layer, out in layers),
            self._attend(attention, projected, mixed),
            _product(attention.output, mixed, self.write),
            lambda: np.add(stream, write, out=stream),
            _norm(block.mlp_residual.norm, stream, read),
            _product(mlp.up, self.read, up),
            *([_product(mlp.gate, self.read, gate)] if config.gated else []),
            bend,
            _product(mlp.down, up, self.write),
            lambda: np.add(stream, write, out=stream),
        ]

    def _attend(self, attention: Attention, projected: Tensor, mixed: Tensor) -> Callable[[], None]:
        # A step that referred to `self` would make a cycle, and keep a deleted model in memory.
        config, cache, turn = self.config, self.cache, self.turn
        heads, groups = config.heads, config.groups
        turning = projected[: heads + groups]
        # The heads that share keys and values count as several queries of one head.
        queries = projected[:heads].view(1, groups, -1, config.head_dim)
        new, results = projected[heads:].view(2, 1, groups, -1).numpy(), mixed.view_as(queries)
        scale = None if config.scale_scores else 1.0

        def run() -> None:
            if config.position == "rope":
                turning.copy_(turning.mm(turn))
            length = cache.length
            store = cache.room(attention, length + 1)
            store.numpy()[:, :, :, length] = new
            keys, values = store.narrow(3, 0, length + 1).unbind()
            results.copy_(F.scaled_dot_product_attention(queries, keys, values, scale=scale))

        return run
