"""What is wrong with one outcome, in a sentence."""

import numpy as np

from tfcourse.checker.key import Outcome

VALUES_DIFFER = ("The value differs.", "The shape is right, but the values differ.")


def symptom(outcome: Outcome, expected: np.ndarray) -> str:
    """The exception, the missing result, or the way in which the result differs."""
    value = outcome.value
    if outcome.error:
        return f"Your code raised `{outcome.error}`. {outcome.advice}".strip()
    if value is None:
        return f"{outcome.complaint} {outcome.advice}".strip()
    if value.shape != expected.shape:
        wanted = "a single number" if expected.ndim == 0 else f"shape {expected.shape}"
        got = "is a single number" if value.ndim == 0 else f"has shape {value.shape}"
        return f"The result {got}, where {wanted} is expected."
    if (value.dtype == bool) != (expected.dtype == bool):
        wanted = "True and False" if expected.dtype == bool else "numbers"
        return f"The result holds `{value.dtype}` values, where {wanted} are expected."
    if np.isnan(value).any():
        return "The result contains NaN. Look for 0/0, inf - inf, 0 * inf or a negative's root."
    if np.isinf(value).any():
        return "The result contains infinity. Look for an overflow or a division by zero."
    return VALUES_DIFFER[value.ndim > 0]
