"""ESM-2: a pre-norm encoder with RoPE, over the amino acids of a protein."""

from tfcourse.checkpoints.architecture import Architecture, Settings, in_blocks
from tfcourse.checkpoints.architectures import bert
from tfcourse.model.config import Config


def _config(settings: Settings) -> Config:
    # The default is the older models' scheme, so its absence must be refused too.
    scheme = {"position_embedding_type": settings.get("position_embedding_type", "absolute")}
    Settings(scheme).only("position_embedding_type", "rotary")
    settings.only("is_folding_model", False, adds_weights=True)
    settings.only("is_decoder", False)
    config = Config(
        vocab=settings.get("vocab_size", 33),
        width=settings.get("hidden_size", 768),
        layers=settings.get("num_hidden_layers", 12),
        heads=settings.get("num_attention_heads", 12),
        family="encoder",
        front="blanks" if settings.get("token_dropout", False) else "tokens",
        mask_token=settings.get("mask_token_id"),
        position="rope",
        position_base=settings.get("rope_theta", 10000.0),
        rope_pairs="halves",
        input_norm=settings.get("emb_layer_norm_before", False),
        mlp_width=settings.get("intermediate_size", 3072),
        activation="gelu-exact",
        norm_eps=settings.get("layer_norm_eps", 1e-12),
        output="mlp",
        tie_output=settings.get("tie_word_embeddings", True),
    )
    settings.only("head_dim", config.head_dim)
    return config


NORMS = {"attention_norm": "attention.LayerNorm", "mlp_norm": "LayerNorm"}
ESM = Architecture(
    _config,
    names={
        "encoder.tokens": "embeddings.word_embeddings",
        "encoder.input_norm": "embeddings.layer_norm",
        **in_blocks("encoder", "encoder.layer", bert.BLOCK | NORMS),
        "encoder.final_norm": "encoder.emb_layer_norm_after",
        "head.dense": "lm_head.dense",
        "head.norm": "lm_head.layer_norm",
        "head.weight": "lm_head.decoder.weight",
        "head.bias": "lm_head.bias",
    },
    renames={
        r"^esm\.": "",
        r"\.gamma$": ".weight",
        r"\.beta$": ".bias",
        r".*\.inv_freq$": "inv_freq",
    },
    speeds="inv_freq",  # rounded to 16 bits, and trained so
    # With RoPE the position table is never read, and the contact head serves another task.
    ignored=r"embeddings\.position_.*|contact_head\..*|pooler\..*",
)
