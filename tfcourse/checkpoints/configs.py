"""From a checkpoint's config.json to a `Config`."""

from tfcourse.checkpoints.architecture import Architecture, Settings
from tfcourse.checkpoints.architectures.bert import BERT
from tfcourse.checkpoints.architectures.esm import ESM
from tfcourse.checkpoints.architectures.gpt2 import GPT2
from tfcourse.checkpoints.architectures.llama import LLAMA
from tfcourse.checkpoints.architectures.t5 import T5
from tfcourse.checkpoints.architectures.vit import VIT
from tfcourse.checkpoints.architectures.whisper import WHISPER
from tfcourse.checkpoints.files import Checkpoint, NameOrPath
from tfcourse.checkpoints.saved import MODEL_TYPE, SAVED
from tfcourse.model.config import Config
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json

ARCHITECTURES = {
    "gpt2": GPT2,
    "bert": BERT,
    "t5": T5,
    "llama": LLAMA,
    "vit": VIT,
    "whisper": WHISPER,
    "esm": ESM,
    MODEL_TYPE: SAVED,
}


def load_config(
    place: NameOrPath, revision: str | None = None, *, counting: bool = False
) -> Config:
    """The config of a model on the hub or in a folder. No weights are downloaded.

    With `counting`, a setting that we cannot run is let through if it adds no parameters.
    """
    checkpoint = Checkpoint(place, revision)
    return interpret(checkpoint, Settings(read_json(checkpoint.need("config.json")), counting))[1]


def interpret(checkpoint: Checkpoint, settings: Settings) -> tuple[Architecture, Config]:
    """The architecture that these settings name, and their meaning in it."""
    try:
        kind = settings.get("model_type", "")
        if kind not in ARCHITECTURES:
            raise UserError(
                f"tfcourse does not implement model_type={kind!r}, only {', '.join(ARCHITECTURES)}."
            )
        for name in ("add_cross_attention", "pruned_heads", "auto_map"):
            settings.only(name, False, {}, adds_weights=True)
        for name in ("quantization_config", "sliding_window"):
            settings.only(name, {})
        config = ARCHITECTURES[kind].config(settings)
        settings.only("is_causal", config.family != "encoder")
        return ARCHITECTURES[kind], config
    except UserError as error:
        raise UserError(f"In the config.json of {checkpoint.name}: {error}") from None
