"""The training loop that every experiment in the course shares."""

import sys
from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from tfcourse.training.muon import Muon
from tfcourse.utils.devices import cpu_threads
from tfcourse.utils.progress import bars_hidden

IGNORE = -100
"""A target that the loss skips. PyTorch's cross-entropy uses the same value."""

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str = "") -> Iterable[Item]:
    """Show a bar while looping, and erase it afterwards. TFCOURSE_PROGRESS=0 hides it."""
    # Standard output, because Jupyter paints standard error red.
    return tqdm(
        items, desc=label, leave=False, file=sys.stdout, disable=bars_hidden(sys.stdout), ncols=80
    )


def token_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Mean cross-entropy of logits (..., vocab) against targets (...), skipping `IGNORE`."""
    return F.cross_entropy(logits.flatten(0, -2), targets.flatten(), ignore_index=IGNORE)


def warmup_linear(step: int, steps: int) -> float:
    """A schedule: the share of the full rate climbs for a tenth of the steps, then falls to 0."""
    return min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps), 1.0)


def constant_linear(step: int, steps: int) -> float:
    """A schedule: the full rate for three tenths of the steps, then a straight fall to 0."""
    return min((steps - step) / (0.7 * steps), 1.0)


class Optimiser:
    """AdamW at `rate`. If `muon` is given, Muon takes the blocks' matrices, at that rate."""

    def __init__(self, model: nn.Module, rate: float, muon: float = 0.0) -> None:
        self.model, named = model, dict(model.named_parameters())
        matrices = {n: p for n, p in named.items() if muon and "blocks." in n and p.ndim == 2}
        rest = [parameter for name, parameter in named.items() if name not in matrices]
        adam = torch.optim.AdamW(rest, rate, betas=(0.9, 0.98), fused=True)
        self.optimisers = [adam, *([Muon(matrices.values(), muon)] if matrices else [])]

    def step(self, loss: Tensor, share: float = 1.0) -> None:
        """Update the weights once, at this share of the full rates."""
        self.model.zero_grad()
        loss.backward()
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * share
            optimiser.step()

    def state(self) -> dict[str, Tensor]:
        """The running averages, each under the name of its parameter."""
        return {
            f"{name}:{kind}": value
            for name, parameter in self.model.named_parameters()
            for optimiser in self.optimisers
            for kind, value in optimiser.state.get(parameter, {}).items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        """Put back what `state` returned."""
        owners = {
            p: o for o in self.optimisers for group in o.param_groups for p in group["params"]
        }
        for label, value in state.items():
            name, _, kind = label.partition(":")
            parameter = self.model.get_parameter(name)
            owners[parameter].state[parameter][kind] = value.to(parameter.device)


def fit(
    model: nn.Module,
    batch_loss: Callable[[], Tensor],
    steps: int,
    rate: float = 3e-3,
    label: str = "training",
    threads: int = 1,
    *,
    muon: float = 0.0,
    schedule: Callable[[int, int], float] = warmup_linear,
) -> list[float]:
    """Lower `batch_loss()`, return each step's loss, and leave the model in eval mode.

    AdamW does the work at `rate`, except that with `muon` the blocks' matrices go to Muon at that
    rate. `schedule(step, steps)` gives the share of both rates to use at each step.
    Raise `threads` only for a large model: a small one gains little, and on a busy machine its
    threads spend most of their time waiting for each other.
    """
    optimiser, losses = Optimiser(model, rate, muon), []
    model.train()
    with cpu_threads(threads):
        for step in progress(range(steps), label):
            loss = batch_loss()
            optimiser.step(loss, schedule(step, steps))
            losses.append(loss.item())
    model.eval()
    return losses
