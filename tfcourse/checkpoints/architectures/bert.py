"""BERT: a post-norm encoder with learned positions and segments."""

from tfcourse.checkpoints.architecture import Architecture, Settings, in_blocks
from tfcourse.model.config import Config


def _config(settings: Settings) -> Config:
    settings.only("position_embedding_type", "absolute", adds_weights=True)
    settings.only("is_decoder", False)
    return Config(
        vocab=settings.get("vocab_size", 30522),
        width=settings.get("hidden_size", 768),
        layers=settings.get("num_hidden_layers", 12),
        heads=settings.get("num_attention_heads", 12),
        family="encoder",
        context=settings.get("max_position_embeddings", 512),
        segments=settings.get("type_vocab_size", 2),
        input_norm=True,
        mlp_width=settings.get("intermediate_size", 3072),
        activation=settings.activation("hidden_act", "gelu"),
        norm_placement="post",
        norm_eps=settings.get("layer_norm_eps", 1e-12),
        output="mlp",
        tie_output=settings.get("tie_word_embeddings", True),
    )


BLOCK = {
    "attention.query": "attention.self.query",
    "attention.key": "attention.self.key",
    "attention.value": "attention.self.value",
    "attention.output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "mlp.up": "intermediate.dense",
    "mlp.down": "output.dense",
    "mlp_norm": "output.LayerNorm",
}
BERT = Architecture(
    _config,
    names={
        "encoder.tokens": "embeddings.word_embeddings",
        "encoder.segments": "embeddings.token_type_embeddings",
        "encoder.position.table": "embeddings.position_embeddings",
        "encoder.input_norm": "embeddings.LayerNorm",
        **in_blocks("encoder", "encoder.layer", BLOCK),
        "head.dense": "cls.predictions.transform.dense",
        "head.norm": "cls.predictions.transform.LayerNorm",
        "head": "cls.predictions.decoder",
    },
    renames={
        r"^bert\.": "",
        r"\.gamma$": ".weight",
        r"\.beta$": ".bias",
        r"^cls\.predictions\.bias$": "cls.predictions.decoder.bias",
    },
    # The pooler and the layer after it serve a second training task, which filling blanks skips.
    ignored=r"pooler\..*|cls\.seq_relationship\..*|embeddings\.(position|token_type)_ids",
)
