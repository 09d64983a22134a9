"""GPT-2: a pre-norm decoder with learned positions."""

from typing import Any

from tfcourse.checkpoints.architecture import Architecture, Settings, in_blocks
from tfcourse.model.config import Config


def _config(settings: Settings) -> Config:
    settings.only("scale_attn_by_inverse_layer_idx", False)
    vocab = settings.get("vocab_size", 50257)
    return Config(
        vocab=vocab,
        width=settings.get("hidden_size", settings.get("n_embd", 768)),
        layers=settings.get("num_hidden_layers", settings.get("n_layer", 12)),
        heads=settings.get("num_attention_heads", settings.get("n_head", 12)),
        context=settings.get("max_position_embeddings", settings.get("n_positions", 1024)),
        scale_scores=settings.get("scale_attn_weights", True),
        mlp_width=settings.get("n_inner"),
        activation=settings.activation("activation_function", "gelu_new"),
        norm_eps=settings.get("layer_norm_epsilon", 1e-5),
        tie_output=settings.get("tie_word_embeddings", True),
        end_token=settings.end_token(vocab, 50256),
    )


def _reshape(ours: str, tensor: Any) -> Any:
    """Its blocks store each matrix transposed, and query, key and value side by side."""
    if ".blocks." in ours and tensor.ndim == 2:
        tensor = tensor.T
    for third, layer in enumerate((".query.", ".key.", ".value.")):
        if layer in ours and tensor.ndim:
            return tensor[third * len(tensor) // 3 : (third + 1) * len(tensor) // 3]
    return tensor


BLOCK = {
    "attention_norm": "ln_1",
    "attention.query": "attn.c_attn",
    "attention.key": "attn.c_attn",
    "attention.value": "attn.c_attn",
    "attention.output": "attn.c_proj",
    "mlp_norm": "ln_2",
    "mlp.up": "mlp.c_fc",
    "mlp.down": "mlp.c_proj",
}
GPT2 = Architecture(
    _config,
    names={
        "decoder.tokens": "wte",
        "decoder.position.table": "wpe",
        **in_blocks("decoder", "h", BLOCK),
        "decoder.final_norm": "ln_f",
        "head": "lm_head",
    },
    renames={r"^transformer\.": ""},
    ignored=r"h\.\d+\.attn\.(masked_)?bias",  # the causal mask
    reshape=_reshape,
)


def block_arrays(block: Any) -> dict[str, tuple[Any, Any]]:
    """A loaded block's weights as NumPy arrays, in the form that the `gpt2_block` exercise uses."""
    norms = {"attention_norm": "norm1", "mlp_norm": "norm2"}
    layers = {norms.get(path, path.partition(".")[2]): block.get_submodule(path) for path in BLOCK}
    return {
        name: (layer.weight.detach().numpy().T, layer.bias.detach().numpy())
        for name, layer in layers.items()
    }
