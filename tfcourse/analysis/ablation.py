"""Ablation: take a part away, to see what it was for.

To remove the norms, build the model with `norm=torch.nn.Identity`.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from tfcourse.analysis.sublayers import named_sublayers
from tfcourse.model.attention import NO_CONTEXT, AttentionContext
from tfcourse.model.block import Block
from tfcourse.model.config import Config
from tfcourse.model.transformer import Transformer
from tfcourse.utils.errors import UserError
from tfcourse.utils.modules import unwrapped
from tfcourse.validation.tensors import check_has_source


@contextmanager
def switch_off(model: Transformer, *names: str) -> Iterator[None]:
    """Within a `with` block, make the named sublayers write zeros.

    A name is whole ("decoder.0.mlp"), or a kind ("mlp") to mean that sublayer in every block.
    """
    known = named_sublayers(unwrapped(model))
    with ExitStack() as undo:
        for name in names:
            chosen = [known[full] for full in known if name in (full, full.split(".")[-1])]
            if not chosen:
                raise UserError(
                    f"This model has no sublayer {name!r}: it has {', '.join(known) or 'none'}."
                )
            for sublayer in chosen:
                undo.enter_context(sublayer.register_forward_hook(_write_zeros))
        yield


def _write_zeros(_module: nn.Module, _inputs: object, output: Tensor) -> Tensor:
    return torch.zeros_like(output)


class NoResidualBlock(Block):
    """A block of any design, in which each sublayer replaces the stream and adds nothing to it."""

    def __init__(self, config: Config, *arguments: Any, **parts: Any) -> None:
        super().__init__(config, *arguments, **parts)
        self.pre_norm = config.norm_placement == "pre"

    def forward(
        self,
        x: Tensor,
        context: AttentionContext = NO_CONTEXT,
        source: Tensor | None = None,
        source_context: AttentionContext = NO_CONTEXT,
    ) -> Tensor:
        x = self._replace(x, self.attention_norm, self.attention, context)
        if hasattr(self, "cross"):
            check_has_source(source)
            x = self._replace(x, self.cross_norm, self.cross, source_context, source)
        return self._replace(x, self.mlp_norm, self.mlp)

    def _replace(self, x: Tensor, norm: nn.Module, sublayer: nn.Module, *more: Any) -> Tensor:
        return sublayer(norm(x), *more) if self.pre_norm else norm(sublayer(x, *more))
