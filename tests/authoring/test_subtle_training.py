"""Answers whose first results look right, but which would go wrong in training or in use."""

import pytest
from answers import EXERCISES

import tfcourse

PARAMETER, ROWS = "nn.Parameter(0.02 * torch.randn(context, width))", "rows[start : start + time]"
NORMS, SOFTMAX = "nn.LayerNorm(width), nn.LayerNorm(width)", "scores.softmax(dim=-1)"


def check_edited(name, edits):
    source = EXERCISES[name].solution_source
    for old, new in edits.items():
        assert old in source
        source = source.replace(old, new)
    return tfcourse.check(EXERCISES[name].compile(source))


def embedding(option, places="torch.arange(start, start + time)"):
    return {PARAMETER: f"nn.Embedding(context, width, {option})", ROWS: f"rows({places})"}


@pytest.mark.parametrize(
    ("name", "edits", "mistakes"),
    [
        *[
            ("LearnedPositions", embedding(f"padding_idx={n}"), ["gradient-wrong"])
            for n in (0, 1, 2, -1)
        ],
        (
            "LearnedPositions",
            {"[start :": "[(start := vars(self).setdefault(str(time), start)) :"},
            ["remembers-the-position"],
        ),
        (
            "Block",
            {NORMS: f"{NORMS}; self.norm2.bias = self.norm1.bias"},
            ["one-norm-for-both"],
        ),
        ("Block", {NORMS: f"{NORMS}; self.norm2.bias.requires_grad = False"}, ["frozen"]),
        ("Block", {"self.attention =": "type(self).attention ="}, ["attention-not-registered"]),
        (
            "Block",
            {"return h": "return h.detach()", 'GELU(approximate="tanh")': "ReLU()"},
            ["relu", "gradient-wrong"],
        ),
        ("SelfAttention", {"-torch.inf": "-1000"}, ["mask-too-weak"]),
        ("SelfAttention", {SOFTMAX: "scores.clamp(max=50).softmax(-1)"}, None),
        ("cross_attention", {"source @ wk": "source.detach() @ wk"}, ["gradient-wrong"]),
        ("cross_attention", {"[:, None, :]": "[:, None] | ~source.any(2)[:, None]"}, None),
        (
            "masked_token_loss",
            {"    return": "    hidden = shown != ids\n    return"},
            ["skips-an-id"],
        ),
        ("train_steps", {"model.train()": "model.training = True"}, ["left-in-eval-mode"]),
        ("train_steps", {"return history": "return batches.clear() or history"}, None),
        ("adamw_step", {" + 1e-8": ".clip(1e-8)"}, None),
    ],
)
def test_a_subtly_wrong_answer_fails(name, edits, mistakes):
    result = check_edited(name, edits)
    assert result.status == "wrong" and "raised" not in result.message
    assert mistakes is None or list(result.mistakes) == mistakes


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        ("LearnedPositions", embedding("sparse=True")),
        ("Block", {"nn.Linear(width, ": "nn.LazyLinear("}),
        ("Block", {"h))": "h)) + 0 * torch.rand(())"}),
        ("SelfAttention", {SOFTMAX: "(scores - scores.amax(-1, True).detach()).softmax(-1)"}),
        ("SelfAttention", {"-torch.inf": "-1e9"}),
        ("cross_attention", {"-torch.inf": "-1e9"}),
    ],
)
def test_what_only_looks_like_such_a_fault_passes(name, edits):
    result = check_edited(name, edits)
    assert result.passed, result.message


def test_a_layer_that_is_used_without_being_called_is_not_said_to_be_missing():
    result = check_edited("Block", {"self.norm1(x)": "self.norm1.forward(x)"})
    assert result.mistake is None and "as `layer(x)`" in result.message


@pytest.mark.parametrize("eps", [1e-12, 1e-6, 1e-3])
def test_any_other_eps_is_named(eps):
    edits = {"nn.LayerNorm(width)": f"nn.LayerNorm(width, eps={eps})"}
    assert check_edited("Block", edits).mistakes == ("other-eps",)


def test_a_modules_variables_are_read_from_the_call_that_gave_its_result():
    result = check_edited("SelfAttention", {"return ": "\n        x = x + 0\n        return x + "})
    assert "`mixed` on line" in result.summary
