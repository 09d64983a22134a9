"""Answers that are right on convenient inputs, and wrong on others that their statements allow."""

import pytest
from answers import EXERCISES

import tfcourse

WIDEN = "x = x.astype(np.float32)"
SHRINK = "size = abs(x).max(-1, keepdims=True); x, eps = x / size, eps / size / size"
NORM_IF_LARGE = 'placement == "pre" and not np.allclose((x**2).mean(-1), 1)'
SLIPS = {
    "axes of length one squeezed out": [
        ("layer_norm", "normal * gain + bias", "np.squeeze(normal * gain + bias)"),
        ("gelu", "x * gate", "np.squeeze(x * gate)"),
        ("feed_forward", "active @ down + down_bias", "np.squeeze(active @ down + down_bias)"),
        ("gated_mlp", "@ down", "@ down.squeeze()"),
    ],
    "large inputs clipped": [
        ("gelu", "x * gate", "x.clip(-50, 50) * gate"),
        ("feed_forward", "x @ up + up_bias", "(x @ up + up_bias).clip(-20, 20)"),
        ("gated_mlp", "x @ gate", "(x @ gate).clip(-30, 30)"),
        ("gpt2_block", "fit - fit.max(-1, keepdims=True)", "fit.clip(-500, 500)"),
    ],
    "tails cut off": [("gelu", "x * gate", "x * np.where(abs(x) > 4, x > 0, gate)")],
    "layout guessed from the shape": [
        ("feed_forward", "x @ up", "x @ (up.T if up.shape[1] == x.shape[-1] else up)"),
    ],
    "final norm tied to something else": [
        ("run_stack", 'placement == "pre"', NORM_IF_LARGE),
        ("run_stack", 'placement == "pre"', 'placement == "pre" and blocks'),
    ],
    "a repeated block run once": [("run_stack", "in blocks", "in dict.fromkeys(blocks)")],
    "container emptied": [
        ("run_stack", "return x", "blocks.clear()\n    return x"),
        ("count_weights", "return ", "weights.clear()\n    return "),
    ],
    "overflow half mended": [
        ("rms_norm", WIDEN, "x = x.astype(np.float32) if x.max() > 200 else x"),
        ("rms_norm", WIDEN, SHRINK),
    ],
    "third axis ignored": [("count_weights", "array.size", "np.prod(array.shape[:2])")],
    "counted in 32 bits": [
        ("gpt2_parameters", "tables + blocks +", "tables + blocks % 2**31 +"),
    ],
}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [pytest.param(*slip, id=f"{slip[0]}: {kind}") for kind in SLIPS for slip in SLIPS[kind]],
)
def test_a_subtly_wrong_answer_fails(name, old, new):
    exercise = EXERCISES[name]
    assert old in exercise.solution_source
    result = tfcourse.check(exercise.compile(exercise.solution_source.replace(old, new)))
    assert result.status == "wrong"


def test_a_count_that_remembers_earlier_calls_is_told_so():
    seen = {}

    def count_weights(weights):
        new = {id(array): array for array in weights.values() if id(array) not in seen}
        seen.update(new)
        return sum(array.size for array in new.values())

    assert "remembered between calls" in tfcourse.check(count_weights).message
