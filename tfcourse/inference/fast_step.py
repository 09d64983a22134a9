"""A faster way to do one thing: feed one more token of one text to a cached decoder, on a CPU.

It restates GPT-2's and LLaMA's blocks, and is used only for a model that is exactly one of those.
Any other takes its own forward pass, so a new idea never has to be written here.

Such a step spends its time fetching weights, so the gains come from two places. Each matrix is cut
into many small products, which all the cores share, in an order that memory can run ahead of. And
little runs in between: buffers are made once, and the smallest steps use NumPy, which costs less.
"""

import platform
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfcourse.analysis.changes import is_unchanged
from tfcourse.inference.cache import Cache
from tfcourse.model.attention import Attention
from tfcourse.model.transformer import Transformer
from tfcourse.utils.modules import has_hooks

MEASURED_ON = ("x86_64", "AMD64")
"""The processors on which this step is known to beat the plain one."""
LANES = 4
"""How many stretches of a matrix a core reads at once. Four measured faster than 8 or 16."""


def suits(model: Transformer) -> bool:
    """Whether `FastStep` would compute what this model does, and do it faster."""
    config = model.config
    return (
        (config.family, config.norm_placement, config.output) == ("decoder", "pre", "plain")
        and config.position in ("learned", "rope")
        and config.norm != "none"
        and config.residual
        and not (config.segments or config.input_norm)
        and platform.machine() in MEASURED_ON
        and all(map(_is_plain_float32, model.parameters()))
        and not torch.is_autocast_enabled("cpu")
        and all(map(_runs_as_built, model.modules()))
        and is_unchanged(model)
    )


def _runs_as_built(module: nn.Module) -> bool:
    home = getattr(type(module).forward, "__globals__", {}).get("__name__", "")
    return home.startswith(("torch.nn.", "tfcourse.")) and not (
        module.training or has_hooks(module)
    )


def _is_plain_float32(weight: Tensor) -> bool:
    plain = type(weight) is nn.Parameter and weight.is_cpu and weight.is_contiguous()
    return plain and weight.dtype == torch.float32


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


class FastStep:
    """Call it with a token to get the next logits, (1, vocab), and to extend the cache.

    The cache must already hold the start of one text, with no padding.
    """

    def __init__(self, model: Transformer, cache: Cache) -> None:
        assert model.head is not None
        self.config, self.decoder, self.cache = model.config, model.decoder, cache
        self.stream, self.read, self.write = torch.empty(3, self.config.width)
        self.table = self.decoder.get_parameter("tokens.weight")
        self.rotation = torch.eye(self.config.head_dim)
        self.logits = torch.empty(self.config.vocab)
        self.steps = [step for block in self.decoder.blocks for step in self._block(block)]
        self.steps += [
            _norm(self.decoder.final_norm, self.stream.numpy(), self.read.numpy()),
            _product(model.head, self.read, self.logits),
        ]

    def __call__(self, token: int) -> Tensor:
        scheme, position = self.decoder.position, torch.tensor([[self.cache.length]])
        self.stream.copy_(scheme.add(self.table[token], position).flatten())
        if rotate := scheme.rotation(position, torch.float32):
            # Rotating each unit vector gives RoPE as a matrix, which every block can reuse.
            self.rotation.copy_(rotate(torch.eye(self.config.head_dim)[None, None])[0, 0])
        for step in self.steps:
            step()
        self.cache.mask = torch.ones(1, self.cache.length + 1, dtype=torch.bool)
        return self.logits[None].clone()

    def _block(self, block: Any) -> list[Callable[[], object]]:
        config, attention, mlp = self.config, block.attention, block.mlp
        stream, read, write = self.stream.numpy(), self.read.numpy(), self.write.numpy()
        sizes = [config.heads, config.num_kv_heads, config.num_kv_heads]
        projected = torch.empty(sum(sizes), config.head_dim)
        mixed, (up, gate) = (
            torch.empty(config.heads * config.head_dim),
            torch.empty(2, config.hidden),
        )
        layers = zip(
            (attention.query, attention.key, attention.value), projected.split(sizes), strict=True
        )

        def activate() -> Tensor:
            return up.mul_(mlp.activation(gate)) if config.gated else up.copy_(mlp.activation(up))

        return [
            _norm(block.attention_norm, stream, read),
            *(_product(layer, self.read, out.flatten()) for layer, out in layers),
            self._attend(attention, projected, mixed),
            _product(attention.output, mixed, self.write),
            lambda: np.add(stream, write, out=stream),
            _norm(block.mlp_norm, stream, read),
            _product(mlp.up, self.read, up),
            *([_product(mlp.gate, self.read, gate)] if config.gated else []),
            activate,
            _product(mlp.down, up, self.write),
            lambda: np.add(stream, write, out=stream),
        ]

    def _attend(self, attention: Attention, projected: Tensor, mixed: Tensor) -> Callable[[], None]:
        # A step that referred to `self` would make a cycle, and keep a deleted model in memory.
        config, cache, rotation = self.config, self.cache, self.rotation
        heads, kv_heads = config.heads, config.num_kv_heads
        rotated = projected[: heads + kv_heads]
        # The heads that share keys and values count as several queries of one head.
        queries = projected[:heads].view(1, kv_heads, -1, config.head_dim)
        new, results = projected[heads:].view(2, 1, kv_heads, -1).numpy(), mixed.view_as(queries)
        scale = config.score_scale

        def run() -> None:
            if config.position == "rope":
                rotated.copy_(rotated.mm(rotation))
            length = cache.length
            store = cache.reserve(attention, length + 1)
            store.numpy()[:, :, :, length] = new
            keys, values = store.narrow(3, 0, length + 1).unbind()
            results.copy_(F.scaled_dot_product_attention(queries, keys, values, scale=scale))

        return run
