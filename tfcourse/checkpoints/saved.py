"""The course's own folder for a trained model. docs/models.md describes its format.

A save writes the weights under a new name, and then swaps in a config.json that names them. So a
reader finds the old model or the new one, whole, wherever the writer is stopped.
"""

import json
import re
import secrets
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfcourse.checkpoints.architecture import Architecture, Settings
from tfcourse.compat import table
from tfcourse.model.config import Config
from tfcourse.utils.atomic import replace_file
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json

if TYPE_CHECKING:
    from torch import Tensor

    from tfcourse.model.transformer import Transformer

FORMAT = 2
MODEL_TYPE = "tfcourse"
DESCRIPTION = "config.json"
WEIGHTS = r"weights-[0-9a-f]{8}\.safetensors"
TRAINING = "training."


def _config(settings: Settings) -> Config:
    if (found := settings.get("format")) not in (1, FORMAT):
        raise UserError(f"It has format {found}, and this tfcourse reads formats 1 and {FORMAT}.")
    if not re.fullmatch(WEIGHTS, settings.get("weights", "")):
        raise UserError("It should name its weights file.")
    return _from_json(settings.get("config", {}))


def _from_json(fields: dict[str, Any]) -> Config:
    values: dict[str, Any] = {
        name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()
    }
    if isinstance(values.get("encoder"), dict):
        values["encoder"] = _from_json(values["encoder"])
    try:
        return Config(**values)
    except TypeError as error:
        raise UserError(f"{error}.") from None


SAVED = Architecture(_config, ignored=rf"{re.escape(TRAINING)}.*")


def architecture_for(description: dict[str, Any]) -> Architecture:
    """How to read a saved model's weights. Format 1 had other names for some."""
    return replace(SAVED, renames=table.WEIGHTS) if description.get("format") == 1 else SAVED


def claim(folder: Path, overwrite: bool, *other_files: str) -> None:
    """Make sure that a model can be saved in a folder, and that nothing would be lost unasked."""
    if (folder / DESCRIPTION).exists():
        if read_json(folder / DESCRIPTION).get("model_type") != MODEL_TYPE:
            raise UserError(
                f"{folder} has a {DESCRIPTION} that is not ours: choose another folder."
            )
        if not overwrite:
            raise UserError(
                f"{folder} already holds a model: choose another folder, or ask to resume or "
                "overwrite it (--resume, --overwrite)."
            )
    for name in other_files:
        if (folder / name).exists() and not overwrite:
            raise UserError(
                f"{folder} already has a {name}: choose another folder, or --overwrite."
            )
    probe = folder / f".{secrets.token_hex(4)}"
    replace_file(probe, b"")
    probe.unlink()


def save(model: "Transformer", folder: str | Path, overwrite: bool = False) -> None:
    """Write a model to a folder, from which `tfcourse.load` reads it back.

    Your own parts are saved as weights and class names, and `load` asks for those classes. A model
    that `load` could not make again is refused, before anything is written.
    """
    write(model, Path(folder), {}, {}, overwrite)


def write(
    model: "Transformer",
    folder: Path,
    description: dict[str, Any],
    training: "dict[str, Tensor]",
    overwrite: bool,
) -> None:
    """As `save`, with more to describe the model, and the tensors that its training needs."""
    from safetensors.torch import save as serialise

    from tfcourse.checkpoints.contents import contents

    fields, tensors = contents(model)
    try:
        _from_json(json.loads(json.dumps(fields["config"])))
    except (UserError, TypeError) as error:
        raise UserError(f"This model's config could not be read back: {error}") from None
    claim(folder, overwrite)
    if (folder / DESCRIPTION).exists() and any(each.isnan().any() for each in tensors.values()):
        raise UserError(
            f"This model has diverged to NaN, so it will not replace the one in {folder}."
        )
    tensors |= {TRAINING + name: t.detach().cpu().contiguous() for name, t in training.items()}
    name = f"weights-{secrets.token_hex(4)}.safetensors"
    header = {"model_type": MODEL_TYPE, "format": FORMAT, "weights": name}
    text = json.dumps(header | fields | description, indent=1)
    replace_file(folder / name, serialise(tensors))
    replace_file(folder / DESCRIPTION, f"{text}\n".encode())
    for path in folder.iterdir():
        if re.fullmatch(rf"{WEIGHTS}|\.{WEIGHTS}\.partial", path.name) and path.name != name:
            path.unlink()


def read_training(folder: Path) -> "tuple[Any, dict[str, Tensor]]":
    """What `write` kept of a model's training: its record, and its tensors."""
    from safetensors.torch import load_file

    description = read_json(folder / DESCRIPTION)
    tensors = load_file(folder / description["weights"]) if "training" in description else {}
    rename = architecture_for(description).canonical_name
    return description.get("training"), {
        rename(name.removeprefix(TRAINING)): each.clone()
        for name, each in tensors.items()
        if name.startswith(TRAINING)
    }
