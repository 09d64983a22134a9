"""Small inputs on which the usual slips in a transformer show."""

import math

import pytest
import torch
from models import POSITIONS, tiny, tokens

from tfcourse import Block, Config, Transformer, trace
from tfcourse.model.attention import Attention, AttentionContext, attention_weights, fused_attention
from tfcourse.model.norm import make_norm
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
    q, context = (
        torch.ones(1, 1, 2, 4),
        AttentionContext(torch.tensor([[False, False], [True, True]])),
    )
    close(attention_weights(q, q, context), [0, 0, 0.5, 0.5])
    close(fused_attention(q, q, q, context), [0] * 4 + [1] * 4)


def test_each_head_takes_a_slice_of_every_token():
    attention = Attention(Config(vocab=1, width=4, heads=2))
    close(attention.split_heads(torch.arange(8.0).view(1, 2, 4))[0, 0], [0, 1, 4, 5])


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
