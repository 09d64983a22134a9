"""ViT: a pre-norm encoder over the patches of a picture, which names the picture's class."""

from tfcourse.checkpoints.architecture import Architecture, Settings, in_blocks
from tfcourse.model.config import Config
from tfcourse.utils.errors import UserError


def _config(settings: Settings) -> Config:
    side, patch = _square(settings, "image_size", 224), _square(settings, "patch_size", 16)
    return Config(
        vocab=len(settings.get("id2label", {})) or settings.get("num_labels", 2),
        width=settings.get("hidden_size", 768),
        layers=settings.get("num_hidden_layers", 12),
        heads=settings.get("num_attention_heads", 12),
        head_width=settings.get("head_dim"),
        family="encoder",
        front="patches",
        channels=settings.get("num_channels", 3),
        patch=patch,
        context=(side // patch) ** 2 + 1,
        mlp_width=settings.get("intermediate_size", 3072),
        activation=settings.activation("hidden_act", "gelu"),
        norm_eps=settings.get("layer_norm_eps", 1e-12),
        unbiased=() if settings.get("qkv_bias", True) else ("query", "key", "value"),
        output="classes",
        tie_output=False,
    )


def _square(settings: Settings, name: str, default: int) -> int:
    value = settings.values.get(name, default)
    side = value[0] if isinstance(value, list) and value and value == value[::-1] else value
    if not isinstance(side, int) or side < 1:
        raise UserError(f"tfcourse implements only squares, not {name}={value}.")
    return side


BLOCK = {
    "attention_norm": "layernorm_before",
    "attention.query": "attention.attention.query",
    "attention.key": "attention.attention.key",
    "attention.value": "attention.attention.value",
    "attention.output": "attention.output.dense",
    "mlp_norm": "layernorm_after",
    "mlp.up": "intermediate.dense",
    "mlp.down": "output.dense",
}
VIT = Architecture(
    _config,
    names={
        "encoder.tokens.project": "embeddings.patch_embeddings.projection",
        "encoder.tokens.cls_token": "embeddings.cls_token",
        "encoder.position.table.weight": "embeddings.position_embeddings",
        **in_blocks("encoder", "encoder.layer", BLOCK),
        "encoder.final_norm": "layernorm",
        "head": "classifier",
    },
    renames={r"^vit\.": ""},
    ignored=r"pooler\..*",
    reshape=lambda ours, tensor: tensor.squeeze(0) if "position" in ours else tensor,
)
