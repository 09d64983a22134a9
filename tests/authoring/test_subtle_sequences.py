"""Answers about positions, sampling and sound that are right on small, convenient inputs only."""

import pytest
from answers import EXERCISES

import tfcourse

NEARLY_RIGHT = {
    "positions in float16": ("sinusoidal", "np.arange(length)", "np.arange(length).astype('e')"),
    "a table that repeats": ("sinusoidal", "np.arange(length)", "(np.arange(length) % 4096)"),
    "angles from float16": ("rope", "positions[:, None]", "positions.astype('e')[:, None]"),
    "positions clipped": ("rope", "positions[:, None]", "positions.clip(0, 32767)[:, None]"),
    "distances clipped": ("alibi_bias", "* gap", "* gap.clip(0, 1024)"),
    "a trace of the words": ("previous_token_head", "ask, announce", "ask + 1e-3, announce + 1e-3"),
    "at most fifty tokens": ("top_p", "before < p", "(before < p) & (np.arange(len(probs)) < 50)"),
    "nearly p is enough": ("top_p", "before < p", "before < p - 1e-4"),
    "positions that wrap": ("decode", "unread, positions,", "unread, positions % 256,"),
    "a floor under the power": ("spectrogram", "(faded))", "(faded)).clip(0.01)"),
    "ids in 16 bits": ("merge_pair", "return merged", "return np.array(merged).astype('uint16')"),
    "a count in 8 bits": ("mean_pool", "keepdims=True", "keepdims=True, dtype='uint8'"),
}


@pytest.mark.parametrize(("name", "old", "new"), NEARLY_RIGHT.values(), ids=NEARLY_RIGHT)
def test_a_nearly_right_answer_fails(name, old, new):
    exercise = EXERCISES[name]
    assert old in exercise.solution_source
    answer = exercise.compile(exercise.solution_source.replace(old, new))
    assert tfcourse.check(answer).status == "wrong"


@pytest.mark.parametrize("window", [40, 128, 256])
def test_a_cache_that_keeps_only_a_window_is_named(window):
    exercise = EXERCISES["cached_attention"]
    hide = f"    visible &= ~np.tri(len(q), len(k), len(k) - len(q) - {window}, bool)\n    match ="
    answer = exercise.compile(exercise.solution_source.replace("    match =", hide))
    assert tfcourse.check(answer).mistakes == ("long-text-forgotten",)
