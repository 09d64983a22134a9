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

# Settings that transformers reads for any architecture, and that we do not implement.
CHANGE_THE_WEIGHTS = (
    "add_cross_attention",
    "auto_map",
    "configuration_files",
    "per_layer_config",
    "pruned_heads",
)
CHANGE_THE_PASS = (
    "attention_chunk_size",
    "kv_sharing_modes",
    "quantization_config",
    "sliding_window",
)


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
        for name in CHANGE_THE_WEIGHTS:
            settings.only(name, False, {}, [], adds_weights=True)
        for name in CHANGE_THE_PASS:
            settings.only(name, {})
        settings.only("layer_types", ["full_attention"] * len(settings.get("layer_types", [])))
        config = ARCHITECTURES[kind].config(settings)
        # In an encoder-decoder, either value would apply to both stacks.
        causal = {"encoder": [False], "decoder": [True]}.get(config.family, [])
        settings.only("is_causal", *causal)
        return ARCHITECTURES[kind], config
    except UserError as error:
        raise UserError(f"In the config.json of {checkpoint.name}: {error}") from None
