"""`tfcourse.load`: a config, then an empty model, then its weights."""

import re
import warnings
from dataclasses import replace
from typing import Any

import torch

from tfcourse.adapters.parts import given_parts
from tfcourse.checkpoints.architecture import Architecture, Settings
from tfcourse.checkpoints.configs import interpret
from tfcourse.checkpoints.files import Checkpoint, NameOrPath
from tfcourse.checkpoints.parts import Record, difference, place_parts
from tfcourse.checkpoints.read_back import gives
from tfcourse.checkpoints.saved import SAVED, architecture_for
from tfcourse.checkpoints.weights import Stored, fill, list_tensors
from tfcourse.model.block import Part
from tfcourse.model.config import Config
from tfcourse.model.transformer import Transformer
from tfcourse.utils.devices import find_device
from tfcourse.utils.errors import UserError
from tfcourse.utils.modules import shapes_only
from tfcourse.utils.textfiles import read_json

HAS_A_HEAD = r"LMHead|MaskedLM|CausalLM|PreTraining|ConditionalGeneration|ImageClassification"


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
    config = _with_generation_settings(config, checkpoint)
    if architecture is SAVED:
        architecture, saved_parts = architecture_for(settings.values), settings.get("parts", {})
        files = [checkpoint.need(settings.get("weights"))]
    else:
        files, saved_parts = checkpoint.weight_files(), {}
    tensors = list_tensors(files, architecture)
    if speeds := tensors.pop(architecture.speeds, None):
        config = replace(config, rope_speeds=tuple(speeds.read().tolist()))
    config = _with_stored_head(config, settings, tensors, architecture)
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


def _with_generation_settings(config: Config, checkpoint: Checkpoint) -> Config:
    """Chat models often name their real end tokens only in a second file."""
    path = config.family != "encoder" and checkpoint.optional("generation_config.json")
    if not path:
        return config
    settings = Settings(read_json(path))
    ends = settings.end_token(config.vocab)
    return replace(
        config,
        start_token=settings.get("decoder_start_token_id", config.start_token),
        end_token=config.end_token if ends is None else ends,
    )


def _with_stored_head(
    config: Config, settings: Settings, tensors: dict[str, Stored], architecture: Architecture
) -> Config:
    """Where the config and the weights disagree about the output layer, the weights are right."""
    if config.output == "none":
        return config
    head = tensors.get(architecture.their_name("head.weight"))
    tokens = f"{list(config.stacks)[-1]}.tokens.weight"
    table = tensors.get(architecture.their_name(tokens)) if config.tie_output else None
    if head and table and not torch.equal(head.read().float(), table.read().float()):
        return replace(config, tie_output=False)
    if config.output == "mlp":
        bare = architecture.their_name("head.dense.weight") not in tensors
    else:
        bare = head is None and not config.tie_output
    if bare and not re.search(HAS_A_HEAD, str(settings.get("architectures"))):
        return replace(config, output="none")
    return config
