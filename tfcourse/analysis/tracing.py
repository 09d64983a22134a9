"""Look inside a model while it runs, without touching its code."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from tfcourse.analysis.attention_maps import recording_map
from tfcourse.analysis.sublayers import named_blocks, sublayers_of
from tfcourse.model.transformer import Transformer
from tfcourse.utils.modules import unwrapped


@dataclass
class Trace:
    """What happened in one forward pass. Each dict is in the order of computation.

    A sublayer's name is its stack, its block's number and its kind: "decoder.0.attention",
    "decoder.0.cross", "encoder.1.mlp".

    Attributes:
        logits: The model's output, or None if it has no output layer.
        maps: Attention weights by sublayer: (batch, heads, queries, keys).
        writes: What each sublayer returned: (batch, time, width).
        stream: The residual stream after each sublayer, and also before the first block
            ("decoder.input") and after the final norm ("decoder.output").
    """

    logits: Tensor | None = field(init=False, default=None)
    maps: dict[str, Tensor] = field(default_factory=dict)
    writes: dict[str, Tensor] = field(default_factory=dict)
    stream: dict[str, Tensor] = field(default_factory=dict)


def trace(model: Transformer, ids: Tensor, mask: Tensor | None = None, **source: Any) -> Trace:
    """Run `model(ids, mask, ...)` and keep every attention map and every residual state."""
    model, record = unwrapped(model), Trace()
    with ExitStack() as undo:
        for name in model.config.stacks:
            stack = getattr(model, name)
            for module, point in ((stack.dropout, "input"), (stack, "output")):
                hook = _keep_output(record.stream, f"{name}.{point}")
                undo.enter_context(module.register_forward_hook(hook))
        for name, block in named_blocks(model):
            head_dim = model.config.stacks[name.partition(".")[0]].head_dim
            _watch_block(name, block, head_dim, record, undo)
        if model.head is None:
            model.states(ids, mask, **source)
        else:
            record.logits = model(ids, mask, **source)
    return record


def _watch_block(
    name: str, block: nn.Module, head_dim: int, record: Trace, undo: ExitStack
) -> None:
    previous = ""
    for kind, sublayer in sublayers_of(block).items():
        full = f"{name}.{kind}"
        undo.enter_context(sublayer.register_forward_hook(_keep_output(record.writes, full)))
        if kind != "mlp":
            undo.enter_context(recording_map(sublayer, full, head_dim, record.maps))
        # The stream after one sublayer is what the next reads: through its norm, or directly.
        norm = getattr(block, f"{kind}_norm", None)
        if previous and norm is not None:
            hook = _keep_first_input(record.stream, previous)
            for reader in (norm, sublayer):
                undo.enter_context(reader.register_forward_pre_hook(hook, with_kwargs=True))
        previous = full
    undo.enter_context(block.register_forward_hook(_keep_output(record.stream, f"{name}.mlp")))


def _keep_output(store: dict[str, Tensor], name: str) -> Callable[..., None]:
    return lambda _module, _inputs, output: store.update({name: output})


def _keep_first_input(store: dict[str, Tensor], name: str) -> Callable[..., None]:
    def hook(_module: nn.Module, inputs: tuple[Tensor, ...], keywords: dict[str, Tensor]) -> None:
        store.setdefault(name, [*inputs, *keywords.values()][0])

    return hook
