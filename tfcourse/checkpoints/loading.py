"""`tfcourse.load`: a config, then an empty model, then its weights."""

import warnings
from dataclasses import replace
from typing import Any

import torch

from tfcourse.adapters.parts import given_parts
from tfcourse.checkpoints.architecture import Settings
from tfcourse.checkpoints.configs import interpret, with_generation_settings, with_stored_head
from tfcourse.checkpoints.files import Checkpoint, NameOrPath
from tfcourse.checkpoints.parts import Record, difference, place_parts
from tfcourse.checkpoints.read_back import gives
from tfcourse.checkpoints.saved import SAVED, architecture_for
from tfcourse.checkpoints.weights import fill, list_tensors
from tfcourse.model.block import Part
from tfcourse.model.transformer import Transformer
from tfcourse.utils.devices import find_device
from tfcourse.utils.errors import UserError
from tfcourse.utils.modules import shapes_only
from tfcourse.utils.textfiles import read_json


def load(
    place: NameOrPath,
    revision: str | None = None,
    *,
    device: str | torch.device = "cpu",
    attention: Part | None = None,
    mlp: Part | None = None,
    norm: Part | None = None,
    block: Part | None = None,
) -> Transformer:
    """A trained model, from a folder or by its name on the hub, in float32 and eval mode.

    The chapters' models come at pinned revisions, and any other at its newest, unless `revision`
    names a branch or a commit. `device` is "cpu", "cuda", "mps" or "auto".

    `attention=`, `mlp=`, `norm=` and `block=` are as `Transformer` takes them. Your part's layers
    get the trained weights of the package's layers of the same names.
    """
    checkpoint, target = Checkpoint(place, revision), find_device(device)
    settings = Settings(read_json(checkpoint.need("config.json")))
    architecture, config = interpret(checkpoint, settings)
    config = with_generation_settings(config, checkpoint)
    if architecture is SAVED:
        architecture, saved_parts = architecture_for(settings.values), settings.get("parts", {})
        files = [checkpoint.need(settings.get("weights"))]
    else:
        files, saved_parts = checkpoint.weight_files(), {}
    tensors = list_tensors(files, architecture)
    if speeds := tensors.pop(architecture.speeds, None):
        config = replace(config, rope_speeds=tuple(speeds.read().tolist()))
    config = with_stored_head(config, settings, tensors, architecture)
    parts = given_parts(attention=attention, mlp=mlp, norm=norm, block=block)
    try:
        # A user's part may make tensors that no checkpoint holds, so it needs real ones.
        with torch.device("cpu") if parts else shapes_only():
            model = Transformer(config, **parts)
            place_parts(saved_parts, model)
        fill(model, tensors, architecture, target, saved_parts)
    except UserError as error:
        raise UserError(f"Cannot load {checkpoint.name}: {error}") from None
    model.to(target).eval()
    if saved_parts:
        _compare(model, saved_parts, settings.get("sample"))
    return model


def _compare(model: Transformer, saved: Record, sample: Any) -> None:
    """Other classes than were saved may be meant, so this warns and does not refuse."""
    clause = difference(saved, model)
    same_kinds = model.own_parts.keys() <= {part["kind"] for part in saved.values()}
    if not clause and same_kinds and not gives(model, sample):
        clause = "it gives other results, so the code of one of its parts must differ"
    if clause:
        warnings.warn(f"This is not quite the model that was saved: {clause}.", stacklevel=3)
