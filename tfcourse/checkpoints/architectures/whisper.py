"""Whisper: a pre-norm encoder-decoder, from the frames of a spectrogram to text."""

from dataclasses import replace

from tfcourse.checkpoints.architecture import Architecture, Settings, in_blocks
from tfcourse.model.config import Config


def _config(settings: Settings) -> Config:
    settings.only("scale_embedding", False)
    settings = settings.with_aliases(
        hidden_size="d_model",
        num_attention_heads="encoder_attention_heads",
        num_key_value_heads="encoder_attention_heads",
        num_hidden_layers="encoder_layers",
    )
    vocab = settings.get("vocab_size", 51865)

    def stack(name: str, context: int) -> Config:
        return Config(
            vocab=vocab,
            width=settings.get("d_model", 384),
            layers=settings.get(f"{name}_layers", 4),
            heads=settings.get(f"{name}_attention_heads", 6),
            context=context,
            mlp_width=settings.get(f"{name}_ffn_dim", 1536),
            activation=settings.activation("activation_function", "gelu"),
            unbiased=("key",),
        )

    # The encoder's positions are sinusoids, but they are stored as a table like any other.
    encoder = stack("encoder", settings.get("max_source_positions", 1500))
    bands = settings.get("num_mel_bins", 80)
    return replace(
        stack("decoder", settings.get("max_target_positions", 448)),
        family="encoder-decoder",
        encoder=replace(encoder, family="encoder", front="frames", channels=bands, output="none"),
        tie_output=settings.get("tie_word_embeddings", True),
        start_token=settings.get("decoder_start_token_id", 50257),
        end_token=settings.end_token(vocab, 50256),
    )


def _attention(ours: str, theirs: str) -> dict[str, str]:
    layers = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}
    names = {f"{ours}.{layer}": f"{theirs}.{name}" for layer, name in layers.items()}
    return {**names, f"{ours}_norm": f"{theirs}_layer_norm"}


def _stack(stack: str) -> dict[str, str]:
    block = _attention("attention", "self_attn") | _attention("cross", "encoder_attn")
    block |= {"mlp_norm": "final_layer_norm", "mlp.up": "fc1", "mlp.down": "fc2"}
    return {
        f"{stack}.position.table": f"{stack}.embed_positions",
        **in_blocks(stack, f"{stack}.layers", block),
        f"{stack}.final_norm": f"{stack}.layer_norm",
    }


WHISPER = Architecture(
    _config,
    names={
        "encoder.tokens.conv1": "encoder.conv1",
        "encoder.tokens.conv2": "encoder.conv2",
        **_stack("encoder"),
        "decoder.tokens": "decoder.embed_tokens",
        **_stack("decoder"),
        "head": "proj_out",
    },
    renames={r"^model\.": ""},
)
