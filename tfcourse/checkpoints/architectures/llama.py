"""LLaMA: a pre-norm decoder with RMSNorm, a gated MLP, RoPE, and shared keys and values."""

from dataclasses import replace

import numpy as np

from tfcourse.checkpoints.architecture import Architecture, Settings, in_blocks
from tfcourse.model.config import Config
from tfcourse.utils.errors import UserError


def _config(settings: Settings) -> Config:
    settings.only("rope_interleaved", False)
    vocab = settings.get("vocab_size", 32000)
    in_attention, in_mlp = settings.get("attention_bias", False), settings.get("mlp_bias", False)
    unbiased = ("gate", "up", "down") if in_attention else ("query", "key", "value", "output")
    config = Config(
        vocab=vocab,
        width=settings.get("hidden_size", 4096),
        layers=settings.get("num_hidden_layers", 32),
        heads=settings.get("num_attention_heads", 32),
        position="rope",
        context=settings.get("max_position_embeddings", 2048),
        rope_pairs="halves",
        head_width=settings.get("head_dim"),
        kv_heads=settings.get("num_key_value_heads"),
        mlp_width=settings.get("intermediate_size", 11008),
        activation=settings.activation("hidden_act", "silu"),
        gated=True,
        norm="rms",
        norm_eps=settings.get("rms_norm_eps", 1e-6),
        bias=in_attention or in_mlp,
        unbiased=unbiased if in_attention != in_mlp else (),
        tie_output=settings.get("tie_word_embeddings", False),
        end_token=settings.end_token(vocab, 2),
    )
    return _with_rope(config, settings)


def _with_rope(config: Config, settings: Settings) -> Config:
    """Older files spread these settings over two places, and newer ones keep them together."""
    group = "rope_scaling" if settings.get("rope_scaling", {}) else "rope_parameters"
    inner = settings.get(group, {})
    if any(isinstance(value, dict) for value in inner.values()) and not settings.counting:
        raise UserError(f"tfcourse does not implement {group} for each type of layer.")
    kind = inner.get("rope_type", inner.get("type", "default"))
    rope = Settings(inner | {f"{group}.rope_type": kind}, settings.counting)
    rope.only(f"{group}.rope_type", "default", "linear", "llama3")
    for place in (settings, rope):
        place.only("partial_rotary_factor", 1)
    base = rope.positive("rope_theta", float(settings.positive("rope_theta", 10000.0)))
    config = replace(config, position_base=base)
    if kind not in ("linear", "llama3"):
        return config

    def required(name: str) -> float:
        if inner.get(name) is None:
            raise UserError(f"{group} needs a {name}.")
        return rope.positive(name, 1.0)

    # To reach further, the pairs turn more slowly: all of them, or only those that were slow.
    frequencies = 1 / base ** (np.arange(0, config.head_dim, 2) / config.head_dim)
    unchanged = np.zeros_like(frequencies)
    if kind == "llama3":
        name = "original_max_position_embeddings"  # this one wins outside the group
        original = settings.positive(name, rope.positive(name, config.context))
        low, high = required("low_freq_factor"), required("high_freq_factor")
        if low > high:
            raise UserError("low_freq_factor should not be above high_freq_factor.")
        unchanged = np.interp(original * frequencies / (2 * np.pi), (low, high), (0, 1))
    frequencies *= unchanged + (1 - unchanged) / required("factor")
    return replace(config, rope_speeds=tuple(frequencies.tolist()))


BLOCK = {
    "attention_norm": "input_layernorm",
    "attention.query": "self_attn.q_proj",
    "attention.key": "self_attn.k_proj",
    "attention.value": "self_attn.v_proj",
    "attention.output": "self_attn.o_proj",
    "mlp_norm": "post_attention_layernorm",
    "mlp.gate": "mlp.gate_proj",
    "mlp.up": "mlp.up_proj",
    "mlp.down": "mlp.down_proj",
}
LLAMA = Architecture(
    _config,
    names={
        "decoder.tokens": "embed_tokens",
        **in_blocks("decoder", "layers", BLOCK),
        "decoder.final_norm": "norm",
        "head": "lm_head",
    },
    renames={r"^model\.": ""},
    ignored=r".*rotary_emb\.inv_freq",
)
