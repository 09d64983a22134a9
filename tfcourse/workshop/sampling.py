"""From logits to a token, by the learner's `softmax`, `top_p`, `sample_token` or `greedy`."""

import math
from dataclasses import dataclass

import numpy as np

from tfcourse.utils.errors import UserError
from tfcourse.workshop.parts import Parts


@dataclass(frozen=True)
class Sampler:
    """How to choose a token. A temperature of 0 always takes the likeliest."""

    parts: Parts
    rng: np.random.Generator
    temperature: float = 0.0
    top_p: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise UserError(f"temperature must be 0 or more, not {self.temperature}.")
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise UserError(f"top_p must be above 0 and at most 1, not {self.top_p}.")

    def choose(self, logits: np.ndarray, last: int) -> int:
        """The token to follow `last`."""
        if self.temperature == 0:
            # One step at a time, so that each token can be shown. The cache has the earlier text.
            name = "greedy"
            token = self.parts(
                name, (1,), lambda ids: np.tile(logits, (len(ids), 1)), np.array([last]), 1, 0
            )[0]
        else:
            name, probs = "sample_token", probabilities(self.parts, logits, self.temperature)
            if self.top_p is not None:
                probs = _finite(self.parts, "top_p", probs, self.top_p)
            token = self.parts(name, (), probs, self.rng.random())
        if not 0 <= token < len(logits) or token % 1:
            raise self.parts.fault(name, f"chose {token:g}, which is no token's id.")
        return int(token)


def probabilities(parts: Parts, logits: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    """The next token's distribution."""
    if temperature != 1:  # kept within the exercise's range, however small the temperature
        logits = np.maximum((logits - logits.max()).astype(float) / temperature, -1000)
    return _finite(parts, "softmax", logits.astype(np.float32))


def _finite(parts: Parts, name: str, values: np.ndarray, *more: float) -> np.ndarray:
    with np.errstate(all="ignore"):
        result = parts(name, values.shape, values, *more)
    if not np.isfinite(result).all():
        raise parts.fault(name, "returned NaN or infinity, where probabilities should be.")
    return result
