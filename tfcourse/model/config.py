"""Everything that tells one transformer from another."""

from dataclasses import dataclass, replace
from typing import Literal

from tfcourse.validation.settings import check_config


@dataclass(frozen=True, kw_only=True)
class Config:
    """The design of a transformer. The defaults make a small GPT-2.

    Attributes:
        vocab: How many different tokens there are, or a classifier's classes.
        width: The length of each token's vector.
        layers: How many blocks are stacked.
        heads: How many attention heads each block has.
        family: "encoder" reads both ways, "decoder" reads only backwards, and
            "encoder-decoder" is a decoder that also reads an encoder's output.
        front: The input: "tokens", tokens whose "blanks" are zeroed, a picture's "patches" or a
            spectrogram's "frames".
        channels: A picture's colours, or a spectrogram's bands.
        patch: The side of a patch, in pixels.
        mask_token: The id that stands for a blank.
        position: "none", "sinusoidal", "learned", "rope", "alibi" or "relative".
        context: Rows in a learned position table. The other schemes have no limit.
        position_base: Sets the slowest frequency of sinusoids and RoPE.
        rope_pairs: RoPE turns "neighbours" (2i, 2i + 1) or "halves" (i, i + d/2).
        rope_speeds: Each pair's turn from one position to the next, if not set by the base.
        buckets: How many kinds of distance the "relative" scheme tells apart.
        bucket_reach: The distance past which that scheme tells no more apart.
        segments: Rows in a table that marks which of several texts a token belongs to.
        input_norm: Whether the embeddings are normalised before the first block.
        head_width: The width of one head, if not width / heads.
        kv_heads: How many heads have keys and values, if groups of heads share them.
        scale_scores: Whether attention divides its scores by the root of a head's width.
        mlp_width: The MLP's hidden width, if not 4 * width.
        activation: "gelu" (the tanh form), "gelu-exact", "relu" or "silu".
        gated: Whether the MLP multiplies its hidden layer by a second one.
        norm: "layer", "rms", or "none" to see what goes wrong without it.
        norm_placement: "pre" normalises a sublayer's input, "post" the sum after it.
        norm_eps: Added to the variance, inside the square root.
        residual: False removes the residual connections, to see what goes wrong.
        bias: Whether the linear layers and layer norms in the stack have biases.
        unbiased: Linear layers that have none even so, such as ("up", "down").
        dropout: The share of embeddings and sublayer outputs zeroed in training.
        output: Before the output layer comes nothing ("plain"), a division by the root of the
            width ("scaled") or one more small layer ("mlp"). "classes" scores the first token
            alone, and "none" has no output layer.
        tie_output: Whether the output layer reuses the token table.
        encoder: An encoder-decoder's encoder, if it differs from the decoder.
        share_tokens: Whether that encoder reuses the decoder's token table.
        start_token: What `generate` feeds an encoder-decoder's decoder first.
        end_token: The token at which `generate` stops, or a tuple of them.
    """

    vocab: int
    width: int = 64
    layers: int = 2
    heads: int = 4
    family: Literal["encoder", "decoder", "encoder-decoder"] = "decoder"
    front: Literal["tokens", "blanks", "patches", "frames"] = "tokens"
    channels: int = 3
    patch: int = 16
    mask_token: int | None = None
    position: Literal["none", "sinusoidal", "learned", "rope", "alibi", "relative"] = "learned"
    context: int = 128
    position_base: float = 10000.0
    rope_pairs: Literal["neighbours", "halves"] = "neighbours"
    rope_speeds: tuple[float, ...] | None = None
    buckets: int = 32
    bucket_reach: int = 128
    segments: int = 0
    input_norm: bool = False
    head_width: int | None = None
    kv_heads: int | None = None
    scale_scores: bool = True
    mlp_width: int | None = None
    activation: Literal["gelu", "gelu-exact", "relu", "silu"] = "gelu"
    gated: bool = False
    norm: Literal["layer", "rms", "none"] = "layer"
    norm_placement: Literal["pre", "post"] = "pre"
    norm_eps: float = 1e-5
    residual: bool = True
    bias: bool = True
    unbiased: tuple[str, ...] = ()
    dropout: float = 0.0
    output: Literal["plain", "scaled", "mlp", "classes", "none"] = "plain"
    tie_output: bool = True
    encoder: "Config | None" = None
    share_tokens: bool = False
    start_token: int | None = None
    end_token: int | tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        check_config(self)

    @property
    def head_dim(self) -> int:
        """The width of one attention head."""
        return self.head_width or self.width // self.heads

    @property
    def groups(self) -> int:
        """How many heads have keys and values."""
        return self.kv_heads or self.heads

    @property
    def hidden(self) -> int:
        """The hidden width of the MLP."""
        return self.mlp_width or 4 * self.width

    @property
    def stacks(self) -> "dict[str, Config]":
        """The config of each stack of blocks, by name, in the order that they run."""
        if self.family != "encoder-decoder":
            return {self.family: self}
        encoder = self.encoder or replace(self, family="encoder", share_tokens=False)
        return {"encoder": encoder, "decoder": self}

    def has_bias(self, layer: str) -> bool:
        """Whether the linear layer of this name has a bias."""
        return self.bias and layer not in self.unbiased
