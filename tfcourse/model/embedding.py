"""Front ends: each turns one kind of input into a row of vectors, (batch, time, width).

After this point, nothing in the model knows what the input was.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfcourse.model.config import Config
from tfcourse.validation.tensors import check_features, check_ids, check_mask

BLANKED_IN_TRAINING = 0.15 * 0.8


class TokenTable(nn.Embedding):
    """Text: one trained vector for each token id."""

    def __init__(self, config: Config) -> None:
        super().__init__(config.vocab, config.width)
        self.config = config

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        check_ids(ids, self.num_embeddings)
        return super().forward(ids)


class TableWithBlanks(TokenTable):
    """A hidden token's vector is zero. The rest are rescaled, as after dropout."""

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        x = super().forward(ids)
        check_mask(mask, ids)
        real = torch.ones_like(ids, dtype=torch.bool) if mask is None else mask
        shown = real & (ids != self.config.mask_token)
        scale = (1 - BLANKED_IN_TRAINING) * real.sum(dim=1) / shown.sum(dim=1).clamp(min=1)
        return x * (shown * scale[:, None])[..., None]


class Patches(nn.Module):
    """Pictures, (batch, channels, side, side): a summary vector, then one for each square."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        side = round((config.context - 1) ** 0.5) * config.patch
        self.shape = (config.channels, side, side)
        # A convolution that strides by its own size is one linear layer, applied to each square.
        self.project = nn.Conv2d(config.channels, config.width, config.patch, stride=config.patch)
        self.summary = nn.Parameter(torch.zeros(1, 1, config.width))

    def forward(self, pixels: Tensor, mask: Tensor | None = None) -> Tensor:
        check_features(pixels, "pictures", self.shape)
        squares = self.project(pixels).flatten(2).mT
        return torch.cat([self.summary.expand(len(pixels), -1, -1), squares], dim=1)


class Frames(nn.Module):
    """Spectrograms, (batch, channels, frames): a vector for every second frame."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.blend = nn.Conv1d(config.channels, config.width, 3, padding=1)
        self.halve = nn.Conv1d(config.width, config.width, 3, stride=2, padding=1)

    def forward(self, frames: Tensor, mask: Tensor | None = None) -> Tensor:
        check_features(frames, "spectrograms", (self.blend.in_channels, "frames"))
        return F.gelu(self.halve(F.gelu(self.blend(frames)))).mT


FRONTS = {"tokens": TokenTable, "blanks": TableWithBlanks, "patches": Patches, "frames": Frames}
