"""Each slip in using the model gets one sentence that names its cause."""

import pytest
import torch
from models import tiny

from tfcourse import Config, generate, preset, switch_off
from tfcourse.training import Vocabulary

IDS = torch.tensor([[1, 2, 3]])
PAIR = "encoder-decoder"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"width": 10, "heads": 3}, "width of 10 cannot be split evenly among 3 heads"),
        ({"width": 3, "heads": 1, "position": "sinusoidal"}, "must be even, not 3"),
        ({"width": 6, "heads": 2, "position": "rope"}, "head's width must be even, not 3"),
        ({"position": "rotary"}, "position must be one of .*'rope'.* not 'rotary'"),
        ({"heads": 0}, "heads must be a whole number of at least 1"),
        ({"width": 64.0}, "width must be a whole number"),
        ({"mlp_width": 0}, "mlp_width must be a whole number"),
        ({"bias": "no"}, "bias must be True or False"),
        ({"dropout": 1.0}, "dropout must be"),
        ({"end_token": 5}, "end_token 5 is outside a vocabulary of 5"),
        ({"share_tokens": True}, "need family='encoder-decoder'"),
        ({"family": PAIR, "encoder": Config(vocab=5)}, "family='encoder'"),
        ({"family": PAIR, "encoder": Config(vocab=5, width=8, family="encoder")}, "width, 8"),
    ],
)
def test_bad_config(settings, message):
    with pytest.raises(ValueError, match=message):
        Config(vocab=5, **settings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tiny(context=2)(IDS), "3 tokens, but the learned position table has only 2"),
        (lambda: generate(tiny(context=4), IDS, 3), r"context=4"),
        (lambda: tiny()(IDS + 8), "id 11 is out of range: .* 0 to 10"),
        (lambda: tiny()(IDS - 2), "id -1 is out of range"),
        (lambda: tiny()(IDS.float()), "integer tensor .* torch.float32"),
        (lambda: tiny()([[1, 2]]), "integer tensor .* list"),
        (lambda: tiny()(IDS[0]), r"shape \(batch, time\)"),
        (lambda: tiny()(IDS[:, :0]), "at least one token"),
        (lambda: tiny()(IDS, torch.ones_like(IDS)), "mask must be a boolean tensor.*int64"),
        (lambda: tiny()(IDS, torch.ones(3, 3).bool()), r"\(1, 3\), not \(3, 3\)"),
        (lambda: tiny()(IDS, source=IDS), "Only an encoder-decoder"),
        (lambda: tiny(family=PAIR)(IDS), "needs a source"),
        (lambda: tiny(family=PAIR)(IDS, source=IDS.repeat(2, 1)), "source has 2 rows"),
        (lambda: tiny(family=PAIR)(IDS, source=IDS, source_mask=IDS), "^source_mask must be"),
        (lambda: generate(tiny(family=PAIR), IDS, mask=IDS), "^mask must be"),
        (lambda: generate(tiny(family=PAIR), IDS), "needs a start"),
        (lambda: generate(tiny(family="encoder"), IDS), "An encoder cannot generate"),
        (lambda: generate(tiny(), IDS, temperature=-1), "temperature must be 0 or more"),
        (lambda: generate(tiny(), IDS, mask=IDS < 0), "at least one real token"),
        (lambda: switch_off(tiny(), "decoder.5.mlp").__enter__(), "it has decoder.0.attention"),
        (lambda: preset("gtp2"), "did you mean 'gpt2'"),
        (lambda: Vocabulary("ab").encode("abc"), "token 'c' is not in"),
        (lambda: Vocabulary("ab").decode([-1]), "id -1 is out of range"),
    ],
)
def test_bad_call(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_padding_does_not_count_against_the_learned_table():
    assert tiny(context=2)(IDS, IDS > 1).shape == (1, 3, 11)
