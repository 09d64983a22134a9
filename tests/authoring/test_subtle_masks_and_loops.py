"""Answers that are right on convenient inputs, and whose faults have no name of their own."""

import pytest
from answers import EXERCISES

import tfcourse

SLIPS = {
    "the diagonal is always visible": (
        "attention",
        "np.where(mask,",
        "np.where(mask | np.eye(*scores.shape[-2:], dtype=bool),",
    ),
    "a mask is taken to have a row for each query": (
        "attention",
        "np.where(mask,",
        "np.where(mask[..., np.arange(q.shape[-2]), :],",
    ),
    "the text is read backwards": ("greedy", "[*prompt, *added]", "[*prompt, *added][::-1]"),
    "token 0 is dropped from the result": (
        "greedy",
        "return added",
        "return [token for token in added if token]",
    ),
    "a token may not repeat": (
        "greedy",
        "added[-1] == end",
        "added[-1] in [end, *added[-2:-1]]",
    ),
    "an empty text may read its padding": (
        "family_mask",
        "real[:, None, :]",
        "(real | ~real.any(1, keepdims=True))[:, None, :]",
    ),
    "axes of length 1 are dropped": ("family_mask", "real.shape[1]", "real.squeeze().shape[-1]"),
}


@pytest.mark.parametrize(("name", "old", "new"), SLIPS.values(), ids=SLIPS)
def test_a_subtle_slip_fails(name, old, new):
    exercise = EXERCISES[name]
    assert old in exercise.solution_source
    answer = exercise.compile(exercise.solution_source.replace(old, new))
    assert tfcourse.check(answer).status == "wrong"
