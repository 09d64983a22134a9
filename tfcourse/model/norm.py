"""The norm: it rescales each token's vector, so that a sublayer's input has a steady size."""

from torch import nn

from tfcourse.model.config import Config


def make_norm(config: Config) -> nn.Module:
    """Layer norm, RMSNorm (which subtracts no mean and adds no bias), or none."""
    if config.norm == "layer":
        return nn.LayerNorm(config.width, eps=config.norm_eps, bias=config.bias)
    return nn.RMSNorm(config.width, eps=config.norm_eps) if config.norm == "rms" else nn.Identity()
