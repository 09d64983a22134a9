"""T5: a pre-norm encoder-decoder with relative positions, and no biases."""

from dataclasses import replace

from tfcourse.checkpoints.architecture import ACTIVATIONS, Architecture, Settings, in_blocks
from tfcourse.model.config import Config


def _config(settings: Settings) -> Config:
    decoder_layers = settings.get("num_decoder_layers", settings.get("num_layers", 6))
    settings = settings.with_aliases(
        hidden_size="d_model",
        num_attention_heads="num_heads",
        num_hidden_layers="num_layers",
        head_dim="d_kv",
    )
    vocab = settings.get("vocab_size", 32128)
    kind = settings.get("feed_forward_proj", "relu")
    settings.only("feed_forward_proj", *ACTIVATIONS, *(f"gated-{name}" for name in ACTIVATIONS))
    implied = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    # In older files, this one setting also says whether the final vectors are scaled.
    tied = settings.get("tie_word_embeddings", True)
    encoder = Config(
        vocab=vocab,
        width=settings.get("d_model", 512),
        layers=settings.get("num_layers", 6),
        heads=settings.get("num_heads", 8),
        family="encoder",
        position="relative",
        buckets=settings.get("relative_attention_num_buckets", 32),
        bucket_reach=settings.get("relative_attention_max_distance", 128),
        head_width=settings.get("d_kv", 64),
        scale_scores=False,
        mlp_width=settings.get("d_ff", 2048),
        activation=settings.activation("dense_act_fn", implied),
        gated=settings.flag("is_gated_act", kind.startswith("gated-")),
        norm="rms",
        norm_eps=settings.get("layer_norm_epsilon", 1e-6),
        bias=False,
    )
    if settings.get("architectures") == ["T5EncoderModel"]:
        return replace(encoder, output="none")
    settings.only("is_encoder_decoder", True)
    return replace(
        encoder,
        family="encoder-decoder",
        layers=decoder_layers,
        output="scaled" if settings.flag("scale_decoder_outputs", tied) else "plain",
        tie_output=tied,
        encoder=encoder,
        share_tokens=True,
        start_token=settings.get("decoder_start_token_id", settings.get("pad_token_id", 0)),
        end_token=settings.end_token(vocab, 1),
    )


def _attention(ours: str, place: int, theirs: str) -> dict[str, str]:
    layers = ("query", "key", "value", "output")
    names = {f"{ours}.{layer}": f"layer.{place}.{theirs}.{layer[0]}" for layer in layers}
    return {**names, f"{ours}_norm": f"layer.{place}.layer_norm"}


def _stack(stack: str, mlp_place: int, cross: dict[str, str]) -> dict[str, str]:
    mlp = f"layer.{mlp_place}.DenseReluDense"
    block = {
        **_attention("attention", 0, "SelfAttention"),
        **cross,
        "mlp_norm": f"layer.{mlp_place}.layer_norm",
        "mlp.gate": f"{mlp}.wi_0",
        "mlp.up": f"{mlp}.wi_1",
        "mlp.down": f"{mlp}.wo",
    }
    return {
        f"{stack}.tokens": "shared",
        f"{stack}.position.table": f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias",
        **in_blocks(stack, f"{stack}.block", block),
        f"{stack}.final_norm": f"{stack}.final_layer_norm",
    }


T5 = Architecture(
    _config,
    names={
        **_stack("encoder", 1, {}),
        **_stack("decoder", 2, _attention("cross", 1, "EncDecAttention")),
        "head": "lm_head",
    },
    renames={r"\.wi\.": ".wi_1.", r"^(en|de)coder\.embed_tokens": "shared"},
    ignored=r"decoder\.block\.0\.layer\.1\.EncDecAttention\.relative_attention_bias\.weight",
)
