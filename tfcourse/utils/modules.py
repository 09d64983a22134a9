"""Small tools for any PyTorch module."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

Module = TypeVar("Module", bound=nn.Module)
COMPILED = "_orig_mod"
"""What `torch.compile` calls the module that it wraps."""


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch dropout and gradients off for a while, then put the model back as it was."""
    was_training = model.training
    if was_training:
        model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        if was_training:
            model.train()


def unwrapped(model: Module) -> Module:
    """The model inside any wrappers from `torch.compile` and data parallelism."""
    inner: Any = model
    if isinstance(inner, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(inner.module)
    return unwrapped(getattr(inner, COMPILED)) if hasattr(inner, COMPILED) else model


def has_hooks(module: nn.Module) -> bool:
    """Whether any forward hook, its own or a global one, runs when a module is called."""
    everywhere = nn.modules.module
    own = module._forward_hooks or module._forward_pre_hooks
    return bool(own or everywhere._global_forward_hooks or everywhere._global_forward_pre_hooks)


def walk(model: nn.Module, path: str = "") -> Iterator[tuple[str, nn.Module]]:
    """As `named_modules`, but through wrappers, and with a shared module under each name."""
    model = unwrapped(model)
    yield path, model
    for name, child in model._modules.items():
        if child is not None:
            yield from walk(child, f"{path}.{name}" if path else name)


def named_weights(model: nn.Module) -> dict[str, Any]:
    """The parameters and lasting buffers themselves, under every name, as if never compiled."""
    state = model.state_dict(keep_vars=True)
    return {name.replace(f"{COMPILED}.", ""): value for name, value in state.items()}


class _SkipInit(TorchFunctionMode):
    def __torch_function__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == nn.init.__name__:
            return kwargs["tensor"]
        return func(*args, **(kwargs or {}))


@contextmanager
def shapes_only() -> Iterator[None]:
    """Modules made in this block have weights with shapes, and no numbers."""
    # Drawing random numbers on the meta device would import PyTorch's compiler, which is slow.
    with torch.device("meta"), _SkipInit():
        yield
