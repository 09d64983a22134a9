"""A checkpoint's settings for preparing pictures or sound."""

from tfcourse.checkpoints.architecture import Settings
from tfcourse.checkpoints.files import PREPROCESSOR, PROCESSOR, Checkpoint, NameOrPath
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json


def processor_settings(model: NameOrPath, *sections: str) -> Settings:
    """The first of these sections in processor_config.json, or else the older file of their own."""
    checkpoint = Checkpoint(model)
    path = checkpoint.optional(PROCESSOR, precedes=[PREPROCESSOR])
    combined = Settings(read_json(path) if path else {})
    for section in sections:
        if combined.get(section) is not None:
            return Settings(combined.get(section, {}))
    if (path := checkpoint.find(PREPROCESSOR)) is None:
        raise UserError(f"{model} has no {PREPROCESSOR}, and no {sections[0]} in a {PROCESSOR}.")
    return Settings(read_json(path))
