"""Small inputs on which the usual slips in a transformer show."""

import math
import subprocess
import sys

import pytest
import torch
from models import FAMILIES, POSITIONS, source_for, tiny, tokens
from torch.testing import assert_close

from tfcourse import Block, Config, Transformer, count_parameters, preset, switch_off, trace
from tfcourse.model.attention import Attention, Sight, attention_weights, fused_attention
from tfcourse.model.block import make_norm
from tfcourse.model.position import Alibi, Rotary, Sinusoidal
from tfcourse.training import token_loss


def close(tensor, expected):
    assert tensor.flatten().tolist() == pytest.approx(expected, abs=5e-4)


def test_sinusoids_at_position_one():
    scheme = Sinusoidal(Config(vocab=1, width=4))
    close(scheme.add(torch.zeros(1, 1, 4), torch.tensor([[1]])), [0.8415, 0.5403, 0.01, 1.0])


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [("neighbours", [0.5403, 0.8415, 0, 0]), ("halves", [0.5403, 0, 0.8415, 0])],
)
def test_rope_turns_its_pairs_anticlockwise(pairs, expected):
    scheme = Rotary(Config(vocab=1, width=4, heads=1, rope_pairs=pairs))
    rotate = scheme.rotation(torch.tensor([[1]]), torch.float32)
    close(rotate(torch.eye(4)[None, None, :1]), expected)


def test_alibi_slopes_halve_over_eight_heads():
    bias = Alibi(Config(vocab=1, heads=8)).bias(
        torch.tensor([[3]]), torch.tensor([[1]]), torch.half
    )
    close(bias, [-2 / 2**head for head in range(1, 9)])


def test_scores_are_scaled_by_the_head_width():
    keys = torch.stack([torch.ones(4), torch.zeros(4)])
    close(attention_weights(torch.ones(1, 4), keys), [0.881, 0.119])


def test_a_query_with_no_keys_gives_zeros():
    q, sight = torch.ones(1, 1, 2, 4), Sight(torch.tensor([[False, False], [True, True]]))
    close(attention_weights(q, q, sight), [0, 0, 0.5, 0.5])
    close(fused_attention(q, q, q, sight), [0] * 4 + [1] * 4)


def test_each_head_takes_a_slice_of_every_token():
    attention = Attention(Config(vocab=1, width=4, heads=2))
    close(attention.split(torch.arange(8.0).view(1, 2, 4))[0, 0], [0, 1, 4, 5])


@pytest.mark.parametrize(("size", "expected"), [(1.0, 1.0), (0.001, 0.3015)])
def test_layer_norm_variance_and_epsilon(size, expected):
    norm = make_norm(Config(vocab=1, width=2, heads=1))
    close(norm(torch.tensor([size, -size])), [expected, -expected])


def test_a_pre_norm_block_with_silent_sublayers_returns_its_input():
    block = Block(Config(vocab=1, width=3, heads=1))
    for parameter in [*block.attention.output.parameters(), *block.mlp.down.parameters()]:
        parameter.data.zero_()
    close(block(torch.tensor([[[1.0, 2.0, 6.0]]])), [1, 2, 6])


@pytest.mark.parametrize(("placement", "has_final_norm"), [("pre", True), ("post", False)])
def test_only_pre_norm_has_a_final_norm(placement, has_final_norm):
    stream = trace(tiny(norm_placement=placement), tokens(1, 3)).stream
    assert torch.equal(stream["decoder.output"], stream["decoder.1.mlp"]) != has_final_norm


def test_dropout_acts_in_training_only():
    model, ids = tiny(dropout=0.5), tokens(2, 5)
    assert torch.equal(model(ids), model(ids))
    assert not torch.equal(model.train()(ids), model(ids))


@pytest.mark.parametrize("position", POSITIONS)
@pytest.mark.parametrize("tie", [True, False])
def test_the_first_loss_is_near_log_vocab(position, tie):
    torch.manual_seed(0)
    model = Transformer(Config(vocab=100, position=position, tie_output=tie))
    ids = torch.randint(100, (16, 33))
    assert token_loss(model(ids[:, :-1]), ids[:, 1:]).item() == pytest.approx(
        math.log(100), abs=0.1
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_the_stream_is_the_sum_of_what_was_written(family):
    model = tiny(family=family)
    record = trace(model, tokens(2, 4), **source_for(model, 2))
    for stack in model.config.stacks:
        written = sum(write for name, write in record.writes.items() if name.startswith(stack))
        assert_close(record.stream[f"{stack}.input"] + written, record.stream[f"{stack}.1.mlp"])


def test_without_residuals_the_stream_is_the_last_write():
    record = trace(tiny(residual=False), tokens(2, 4))
    assert_close(record.stream["decoder.0.mlp"], record.writes["decoder.0.mlp"])


def test_a_trace_holds_every_map_and_leaves_no_hook():
    model = tiny(family="encoder-decoder", layers=1)
    maps = trace(model, tokens(2, 4), source=tokens(2, 7)).maps
    assert {name: tuple(weights.shape) for name, weights in maps.items()} == {
        "encoder.0.attention": (2, 3, 7, 7),
        "decoder.0.attention": (2, 3, 4, 4),
        "decoder.0.cross": (2, 3, 4, 7),
    }
    with pytest.raises(ValueError, match="needs a source"):
        trace(model, tokens(2, 4))
    assert not any(m._forward_hooks or getattr(m, "on_map", None) for m in model.modules())


def test_switching_off_is_exact_and_temporary():
    model, ids = tiny(), tokens(2, 4)
    before = model(ids)
    with switch_off(model, "decoder.0.attention", "mlp"):
        writes = trace(model, ids).writes
    assert [name for name, write in writes.items() if write.any()] == ["decoder.1.attention"]
    assert torch.equal(model(ids), before)


def test_gpt2_small_ledger():
    ledger = count_parameters(preset("gpt2"))
    assert (ledger.total, ledger.rule) == (124_439_808, 84_934_656)
    assert (ledger.items["tokens"], ledger.items["positions"]) == (38_597_376, 786_432)
    assert ledger.items["biases"] + ledger.items["norms"] == 121_344


def test_counting_and_checking_need_no_torch():
    program = (
        "import sys, tfcourse, tfcourse.figures\n"
        "tfcourse.count_parameters(tfcourse.preset('gpt3'))\n"
        "def gelu(x): return x\n"
        "tfcourse.check(gelu)._repr_html_()\n"
        "print([name for name in ('torch', 'matplotlib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
