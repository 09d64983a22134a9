"""Help for the drivers of PyTorch exercises: the checker's weights in a learner's module.

Layers are recognised by type, shape and order of use, so attribute names do not matter.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from tfcourse.checker.running import Unusable


def tensor(array: np.ndarray | None) -> torch.Tensor | None:
    """An array as a tensor, with floats in PyTorch's usual single precision."""
    if array is None:
        return None
    return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None)


def linear(weight: np.ndarray, bias: np.ndarray) -> nn.Linear:
    """A linear layer with these parameters."""
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    fill(layer, weight=weight, bias=bias)
    return layer


def fill(layer: nn.Module, **values: np.ndarray) -> None:
    """Overwrite a layer's parameters."""
    for name, value in values.items():
        parameter = getattr(layer, name)
        if parameter is None or parameter.shape != value.shape:
            raise Unusable(f"Your `{layer}` should have a {name} of shape {value.shape}.")
        parameter.data = tensor(value)


def build(answer: Callable[..., Any], *arguments: Any) -> nn.Module:
    """An instance of the learner's class, in eval mode."""
    module = answer(*arguments)
    if not isinstance(module, nn.Module):
        raise Unusable("The answer should be a class that inherits from `nn.Module`.")
    return module.eval()


def layers_in_use(
    module: nn.Module, kind: type[nn.Module], count: int, *inputs: Any
) -> list[nn.Module]:
    """The module's `count` layers of one kind, in the order that a forward pass uses them."""
    used: dict[nn.Module, None] = {}
    owned = [layer for layer in module.modules() if isinstance(layer, kind)]
    hooks = [layer.register_forward_pre_hook(lambda it, _: used.setdefault(it)) for layer in owned]
    try:
        module(*(each.clone() if isinstance(each, torch.Tensor) else each for each in inputs))
    finally:
        for hook in hooks:
            hook.remove()
    if len(owned) != count:
        raise Unusable(
            f"The module should own {count} separate `nn.{kind.__name__}` layers, and it owns "
            f"{len(owned)}. One layer under two names counts once. A layer that is made in "
            "`forward`, or kept in a plain list, does not count, because it is never trained."
        )
    if len(used) != count:
        raise Unusable(
            f"Of your {count} `nn.{kind.__name__}` layers, `forward` uses only {len(used)}. "
            "Is one left out, or used in place of another?"
        )
    return list(used)


def forward(answer: Callable[..., Any], **inputs: Any) -> Any:
    """Call an answer by position, and insist on a tensor that training can go back through."""
    tensors = {name: each for name, each in inputs.items() if isinstance(each, torch.Tensor)}
    with torch.enable_grad():
        # A copy of a leaf, unlike the leaf, lets an in-place operation run so that we can name it.
        copies = {
            name: each.clone().requires_grad_(each.is_floating_point()).clone()
            for name, each in tensors.items()
        }
        arguments = list((inputs | copies).values())
        result = answer(*arguments)
        for name, original in tensors.items():
            if not torch.equal(copies[name], original):
                raise Unusable(
                    f"It changed its input `{name}`, which the caller still needs. `+=`, "
                    "`a[...] = ...` and methods that end in `_` write into the original, even "
                    "under another name. Make a new tensor, or work on a `.clone()`."
                )
        if result is not None and not isinstance(result, torch.Tensor):
            raise Unusable(f"It returned a `{type(result).__name__}`, where a tensor is expected.")
        if result is not None and result.is_floating_point():
            own = dict(answer.named_parameters()) if isinstance(answer, nn.Module) else {}
            _check_gradients(result, own | copies, lambda: answer(*arguments))
    return result


def _check_gradients(
    result: torch.Tensor, sources: dict[str, torch.Tensor], again: Callable[[], torch.Tensor]
) -> None:
    """Whatever affects the result must get a gradient from it."""
    advice = "Use tensor operations all the way, without `.detach()`, `.data`, `.item()` or NumPy."
    if not result.requires_grad:
        raise Unusable(f"No gradient can flow back through the result. {advice}")
    total = result.sum()
    trainable = {name: each for name, each in sources.items() if each.requires_grad}
    gradients = trainable and torch.autograd.grad(total, [*trainable.values()], allow_unused=True)
    for (name, source), gradient in zip(trainable.items(), gradients, strict=True):
        if gradient is None:
            kept = source.data
            source.data = kept + torch.rand_like(kept)
            matters = not torch.allclose(again(), result, equal_nan=True)
            source.data = kept
            if matters:
                raise Unusable(
                    f"`{name}` affects the result, but no gradient flows back to it, so it could "
                    f"never be trained. {advice}"
                )
