"""Look inside a model, or switch parts of it off, without touching the model's code.

A sublayer's name is its stack, its block's number and its kind: "decoder.0.attention",
"decoder.0.cross", "encoder.1.mlp".
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tfcourse.model.attention import Attention
from tfcourse.model.transformer import Transformer
from tfcourse.utils.errors import UserError


@dataclass
class Trace:
    """What happened in one forward pass. Each dict is in the order of computation.

    Attributes:
        logits: The model's output.
        maps: Attention weights by sublayer: (batch, heads, queries, keys).
        writes: What each sublayer returned: (batch, time, width).
        stream: The residual stream after each sublayer, and also before the first block
            ("decoder.input") and after the final norm ("decoder.output").
    """

    logits: Tensor = field(init=False)
    maps: dict[str, Tensor] = field(default_factory=dict)
    writes: dict[str, Tensor] = field(default_factory=dict)
    stream: dict[str, Tensor] = field(default_factory=dict)


def sublayers(model: Transformer) -> dict[str, tuple[nn.Module, nn.Module]]:
    """Each sublayer and the residual wiring around it, by name."""
    return {
        f"{stack}.{number}.{kind}": (getattr(block, kind), getattr(block, f"{kind}_residual"))
        for stack in model.config.stacks
        for number, block in enumerate(getattr(model, stack).blocks)
        for kind in ("attention", "cross", "mlp")
        if hasattr(block, kind)
    }


def trace(model: Transformer, ids: Tensor, mask: Tensor | None = None, **source: Any) -> Trace:
    """Run `model(ids, mask, ...)` and keep every attention map and every residual state."""
    record = Trace()

    def keep(store: dict[str, Tensor], name: str) -> Callable[..., None]:
        return lambda _module, _inputs, output: store.update({name: output})

    with ExitStack() as undo:
        for name in model.config.stacks:
            stack = getattr(model, name)
            for module, point in ((stack.dropout, "input"), (stack, "output")):
                hook = keep(record.stream, f"{name}.{point}")
                undo.enter_context(module.register_forward_hook(hook))
        for name, (sublayer, residual) in sublayers(model).items():
            undo.enter_context(sublayer.register_forward_hook(keep(record.writes, name)))
            undo.enter_context(residual.register_forward_hook(keep(record.stream, name)))
            if isinstance(sublayer, Attention):
                undo.callback(setattr, sublayer, "on_map", sublayer.on_map)
                sublayer.on_map = partial(record.maps.__setitem__, name)
        record.logits = model(ids, mask, **source)
    return record


@contextmanager
def switch_off(model: Transformer, *names: str) -> Iterator[None]:
    """Within a `with` block, make the named sublayers write zeros.

    A name is whole ("decoder.0.mlp"), or a kind ("mlp") to mean that sublayer in every block.
    """
    known = sublayers(model)
    with ExitStack() as undo:
        for name in names:
            chosen = [known[full][0] for full in known if name in (full, full.split(".")[-1])]
            if not chosen:
                raise UserError(
                    f"This model has no sublayer {name!r}: it has {', '.join(known) or 'none'}."
                )
            for sublayer in chosen:
                undo.enter_context(sublayer.register_forward_hook(_write_zeros))
        yield


def _write_zeros(_module: nn.Module, _inputs: object, output: Tensor) -> Tensor:
    return torch.zeros_like(output)
