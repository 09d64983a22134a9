"""The shapes of well-known models, as configs. No trained weights come with them."""

from difflib import get_close_matches

from tfcourse.model.config import Config
from tfcourse.utils.errors import UserError


def _gpt(layers: int, width: int, heads: int, context: int = 1024) -> Config:
    return Config(vocab=50257, layers=layers, width=width, heads=heads, context=context)


PRESETS = {
    "gpt2": _gpt(12, 768, 12),
    "gpt2-medium": _gpt(24, 1024, 16),
    "gpt2-large": _gpt(36, 1280, 20),
    "gpt2-xl": _gpt(48, 1600, 25),
    "gpt3": _gpt(96, 12288, 96, context=2048),
    # The paper gives its vocabulary only as about 37,000.
    "transformer-base": Config(
        vocab=37000,
        layers=6,
        width=512,
        heads=8,
        family="encoder-decoder",
        position="sinusoidal",
        activation="relu",
        norm_placement="post",
        dropout=0.1,
        share_tokens=True,
    ),
}
PRESETS["gpt2-small"] = PRESETS["gpt2"]


def preset(name: str) -> Config:
    """The config of a well-known model, such as "gpt2" or "transformer-base"."""
    if name not in PRESETS:
        nearest = get_close_matches(name.lower(), PRESETS, n=1)
        guess = f" (did you mean {nearest[0]!r}?)" if nearest else ""
        raise UserError(
            f"There is no preset {name!r}{guess}: the presets are {', '.join(sorted(PRESETS))}."
        )
    return PRESETS[name]
