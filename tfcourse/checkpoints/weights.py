"""Fill a model's parameters from safetensors files, one tensor at a time."""

import math
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from tfcourse.checkpoints.architecture import Architecture
from tfcourse.utils.errors import UserError

TASK_HEADS = r"(classifier|classification_head|qa_outputs|score|multiple_choice_head)\..*"


@dataclass(frozen=True)
class Stored:
    """A tensor that is still in its file."""

    file: Path
    name: str
    size: int

    def read(self) -> Tensor:
        """A view of the file. Opening it afresh lets its pages go as soon as the view does."""
        with safe_open(self.file, "pt") as opened:
            return opened.get_tensor(self.name)


def list_tensors(files: list[Path], architecture: Architecture) -> dict[str, Stored]:
    """Every tensor that may be of use, under its usual name."""
    found = {}
    for file in files:
        try:
            with safe_open(file, "pt") as opened:
                # Sorted, so that where two spellings meet, the same one always wins.
                for name in sorted(opened.keys()):
                    size = math.prod(opened.get_slice(name).get_shape())
                    found[architecture.canonical_name(name)] = Stored(file, name, size)
        except (SafetensorError, OSError) as error:
            raise UserError(
                f"{file} is damaged or cut short ({error}): delete it, and fetch it again."
            ) from None
    return {
        name: each for name, each in found.items() if not re.fullmatch(architecture.ignored, name)
    }


def fill(
    model: nn.Module, tensors: dict[str, Stored], architecture: Architecture, device: torch.device
) -> None:
    """Give real weights to a model that was built on the meta device."""
    sources: dict[nn.Parameter, tuple[str, str]] = {}
    unused = set(tensors)
    for ours, parameter in model.named_parameters(remove_duplicate=False):
        theirs = architecture.their_name(ours)
        unused.discard(theirs)
        if parameter not in sources or sources[parameter][1] not in tensors:  # tied: either name
            sources[parameter] = ours, theirs
    if missing := {theirs for _, theirs in sources.values()} - set(tensors):
        raise UserError(f"its weights lack {_some(missing)}, which its config.json calls for.")
    if strangers := {name for name in unused if not re.fullmatch(TASK_HEADS, name)}:
        raise UserError(f"its config.json has no place for the weights {_some(strangers)}.")
    if unused:
        warnings.warn(f"Left out the task's own last layer: {_some(unused)}.", stacklevel=3)

    # Largest first: a tensor is briefly in memory twice, which costs least while little else is.
    for parameter in sorted(sources, key=lambda each: -each.numel()):
        ours, theirs = sources[parameter]
        stored = tensors[theirs].read()
        if not stored.is_floating_point():
            raise UserError(
                f"{theirs} holds {stored.dtype}, and quantised weights are not supported."
            )
        value = architecture.reshape(ours, stored)
        if value.shape != parameter.shape:
            raise UserError(
                f"{theirs} has the shape {tuple(stored.shape)}, which does not fit its config.json."
            )
        filled = torch.empty(parameter.shape, dtype=torch.float32, device=device).copy_(value)
        torch.utils.swap_tensors(parameter, nn.Parameter(filled))


def _some(names: Iterable[str]) -> str:
    first, *rest = sorted(names)
    return f"{first} and {len(rest)} more" if len(rest) > 1 else " and ".join([first, *rest])
