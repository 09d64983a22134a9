"""What a learner is told when no known mistake fits."""

import sys

import numpy as np
import pytest
import torch
from answers import EXERCISES, leaked_solutions
from torch import nn

import tfcourse
from tfcourse.checker.key import load_key


def edited(name, old, new):
    source = EXERCISES[name].solution_source
    assert old in source
    return tfcourse.check(EXERCISES[name].compile(source.replace(old, new)))


def test_a_known_mistake_comes_with_its_reason_and_smallest_input():
    def layer_norm(x, g, b, epsilon=1e-5):
        spread = np.sqrt(x.var(-1, ddof=1, keepdims=True) + epsilon)
        return g * (x - x.mean(-1, keepdims=True)) / spread + b

    result = tfcourse.check(layer_norm)
    assert (result.passed, result.mistake) == (False, "variance-n-minus-1")
    for part in ["n - 1", "[ 1., -1.]", "0.7071"]:
        assert part in result.message
    assert not leaked_solutions(result.message)


def test_a_mistake_is_recognised_alongside_an_unstable_softmax():
    def attention(q, k, v, mask=None):
        weights = np.exp(q @ k.swapaxes(-1, -2)) * (1 if mask is None else mask)
        return weights / weights.sum(-1, keepdims=True) @ v

    assert tfcourse.check(attention).mistake == "unscaled"


def test_a_mistake_that_fits_only_some_cases_is_not_named():
    assert edited("gelu", "x * gate", "np.maximum(x, 0) if x.ndim == 1 else x").mistake is None


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda x: x[None], "has shape (1, 5), where shape (5,) is expected"),
        (lambda x: 1.0, "is a single number"),
        (lambda x: np.log(x), "contains NaN"),
        (lambda x: 1 / x, "contains infinity"),
        (lambda x: x > 0, "holds `bool` values"),
        (lambda x: None, "Is a `return` missing?"),
        (lambda x: "text", "type `str`"),
        (lambda x: (x, x[:1]), "different shapes: (5,) and (1,)"),
        (lambda x: x * 1j, "complex"),
        (lambda x: x, "first difference at [0]: -2.7, not -0.00888"),
        (lambda x: sys.exit(3), "SystemExit"),
        (lambda x, y: x, "missing 1 required positional argument"),
    ],
)
def test_symptoms(answer, message):
    result = tfcourse.check(answer, exercise="gelu")
    assert (result.status, result.mistake) == ("wrong", None)
    assert message in result.message


def test_a_traceback_shows_the_learners_lines_only():
    def gelu(x):
        return np.stack([x, x[:1]])

    message = tfcourse.check(gelu).message
    assert "in gelu: return np.stack([x, x[:1]])" in message
    assert message.count("line ") == 1


def test_changing_an_input_fails_and_does_not_spoil_the_key():
    result = edited("pre_norm_block", "h = x + attend(norm1(x))", "x += attend(norm1(x)); h = x")
    assert not result.passed
    assert "values are right, but it changed its input `x`" in result.message
    assert load_key("pre_norm_block").cases[0].inputs["x"].tolist() == [[6, 2]]


def test_a_count_that_is_off_by_one_fails():
    result = edited("gpt2_parameters", "+ final_norm", "+ final_norm + (width == 768)")
    assert "124,439,809" in result.message
    assert not result.passed


def test_an_unfinished_helper_is_not_mistaken_for_an_unattempted_answer():
    def softmax(x):
        raise NotImplementedError

    def attention(q, k, v, mask=None):
        return softmax(q)

    result = tfcourse.check(attention)
    assert result.status == "wrong"
    assert "in softmax: raise NotImplementedError" in result.message


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("self.norm2(h)", "self.norm1(h)", "`forward` uses only 1"),
        ("nn.LayerNorm(width), nn.LayerNorm(width)", "[nn.LayerNorm(width)] * 2", "it owns 1"),
        ("4 * width", "2 * width", "should have a weight of shape (12, 3)"),
        ("4 * width, width", "4 * width, width, bias=False", "should have a bias"),
        ("h = x + self.attention(self.norm1(x), mask)", "x += self.norm1(x); h = x", "input `x`"),
        ("super().__init__()", "pass", "AttributeError"),
    ],
)
def test_faults_in_a_module(old, new, message):
    result = edited("Block", old, new)
    assert not result.passed
    assert message in result.message


def test_a_table_that_is_not_a_parameter_is_named():
    assert "no optimiser" in edited("LearnedPositions", "nn.Parameter", "").message


def test_a_result_without_gradients_fails():
    assert (
        "No gradient"
        in edited("masked_token_loss", "ids[hidden])", "ids[hidden]).detach()").message
    )


def test_the_learners_own_attention_fits_their_block():
    attention, block = (
        EXERCISES[n].compile(EXERCISES[n].solution_source) for n in ("SelfAttention", "Block")
    )
    whole = block(6, attention(2, *(nn.Linear(6, 6) for _ in range(4))))
    assert whole(torch.randn(2, 5, 6), torch.ones(5, 5).tril().bool()).shape == (2, 5, 6)


def test_checking_leaves_the_notebooks_random_stream_alone():
    before = torch.get_rng_state()
    assert edited("Block", "norm1", "first").passed
    assert torch.equal(torch.get_rng_state(), before)


def test_a_notebooks_default_dtype_neither_counts_nor_changes():
    torch.set_default_dtype(torch.float64)
    try:
        assert edited("Block", "norm1", "first").passed
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_learners_text_stays_text():
    def gelu(x):
        raise ValueError("<script>alert(1)</script>")

    html = tfcourse.check(gelu)._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_an_unknown_exercise_suggests_the_nearest():
    def layernorm(x):
        return x

    for call in (lambda: tfcourse.check(layernorm), lambda: tfcourse.hint("LayerNorm")):
        with pytest.raises(ValueError, match="the nearest is 'layer_norm'"):
            call()


@pytest.mark.parametrize("wrong", ["gelu", np.ones(2), nn.GELU()])
def test_check_wants_the_answer_itself(wrong):
    with pytest.raises(TypeError, match="function or class itself"):
        tfcourse.check(wrong)


def test_hints_come_one_at_a_time_and_then_start_again():
    hints = load_key("rope").hints
    given = [tfcourse.hint("rope") for _ in range(len(hints) + 1)]
    assert given[:-1] == [f"Hint {n} of {len(hints)}: {h}" for n, h in enumerate(hints, start=1)]
    assert given[-1] == given[0]


@pytest.mark.parametrize(
    ("name", "old", "cut_off"),
    [
        ("SelfAttention", "scores.softmax(dim=-1)", "query.weight"),
        ("cross_attention", "scores.softmax(dim=-1)", "x"),
        ("Block", "self.mlp(self.norm2(h))", "norm2.weight"),
        ("LearnedPositions", "self.rows[start : start + time]", "rows"),
    ],
)
def test_right_values_with_a_cut_gradient_fail(name, old, cut_off):
    assert f"`{cut_off}` affects the result" in edited(name, old, f"{old}.detach()").message


def test_a_loss_that_skips_token_zero_fails():
    assert not edited("masked_token_loss", "ids[hidden])", "ids[hidden], ignore_index=0)").passed


def test_a_long_search_is_not_slowed_by_watching_and_a_loop_hides_no_shortcut():
    watched = []

    def design_model(budget, vocab):
        for _ in range(1000):
            pass
        watched.append(sys.getprofile())

    def softmax(logits):
        for _ in range(1000):
            pass
        return torch.softmax(torch.tensor(logits), -1).numpy()

    tfcourse.check(design_model)
    assert set(watched) == {None}
    assert "ready-made" in tfcourse.check(softmax).summary
