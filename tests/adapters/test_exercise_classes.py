"""The answers to `Block` and `SelfAttention`, as parts of a pretrained model."""

import copy

import pytest
import torch
from answers import EXERCISES
from models import tiny
from oracle import padded, save_tiny
from own_parts import OwnMLP
from torch.testing import assert_close

import tfcourse
from tfcourse import UserError, count_parameters, generate, load, switch_off, trace
from tfcourse.checker.key import load_key
from tfcourse.checker.recognition import agree
from tfcourse.training import fit, token_loss

KINDS = {"block": EXERCISES["Block"], "attention": EXERCISES["SelfAttention"]}
RIGHT = {
    kind: [each.compile(source) for source in [each.solution_source, *each.other_sources]]
    for kind, each in KINDS.items()
}
PARTS = [{kind: answer} for kind in KINDS for answer in RIGHT[kind]]
PARTS.append({kind: RIGHT[kind][0] for kind in KINDS})
CLOSE = {"atol": 1e-4, "rtol": 1e-4}


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("gpt2"), "gpt2")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("parts", PARTS)
def test_every_right_answer_is_gpt2(gpt2, tmp_path, parts):
    stock, own, (ids, mask) = load(gpt2), load(gpt2, **parts), padded(9)
    assert_close(own(ids, mask)[mask], stock(ids, mask)[mask], **CLOSE)
    assert count_parameters(own) == count_parameters(stock)
    options = {"temperature": 1.0, "seed": 0, "mask": mask}
    assert torch.equal(generate(own, ids, 6, **options), generate(stock, ids, 6, **options))
    with switch_off(own, "decoder.0.mlp"), switch_off(stock, "decoder.0.mlp"):
        assert_close(vars(trace(own, ids)), vars(trace(stock, ids)), **CLOSE)

    own = copy.deepcopy(own)
    losses = fit(own, lambda: token_loss(own(ids[:, :-1]), ids[:, 1:]), 5)
    assert losses[-1] < losses[0] and all(each.grad is not None for each in own.parameters())
    tfcourse.save(own, tmp_path)
    assert torch.equal(load(tmp_path, **parts)(ids), own(ids))
    with pytest.raises(UserError, match=r"block=Block|attention=SelfAttention"):
        load(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_every_mistake_shows_so_it_is_the_answer_that_runs(gpt2, kind):
    ids = padded(9)[0]
    expected = load(gpt2)(ids)
    # Some leave a decoder's numbers as they are: they spoil training, say, or only an encoder.
    key = load_key(KINDS[kind].name)
    (causal,) = (n for n, case in enumerate(key.cases) if "a causal mask" in case.label)
    values = {each.id: each.outcomes[causal].value for each in key.mistakes}
    for mistake in KINDS[kind].mistakes:
        if values[mistake.id] is None or agree(key, values[mistake.id], key.expected[causal]):
            continue
        logits = load(gpt2, **{kind: KINDS[kind].compile(mistake.source)})(ids)
        assert not torch.allclose(logits, expected, atol=1e-5, rtol=0), mistake.id


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("block", {"norm_placement": "post"}),
        ("block", {"activation": "gelu-exact"}),
        ("block", {"norm_eps": 1e-12}),
        ("block", {"residual": False}),
        ("block", {"family": "encoder-decoder"}),
        ("attention", {"position": "rope"}),
        ("attention", {"scale_scores": False}),
    ],
)
def test_another_design_is_refused_by_its_setting(kind, settings):
    with pytest.raises(UserError, match=f"this model has {min(settings)}="):
        tiny(parts={kind: RIGHT[kind][0]}, **settings)


def test_a_block_keeps_the_models_positions_and_takes_no_other_mlp():
    stock, own = tiny(position="rope"), tiny(position="rope", parts=PARTS[0])
    own.load_state_dict(stock.state_dict(), strict=False)
    ids = padded(9, vocab=11)[0]
    assert_close(own(ids), stock(ids))
    with pytest.raises(UserError, match="Block makes its own MLP and norms"):
        tiny(parts=PARTS[0] | {"mlp": OwnMLP})


@pytest.mark.slow
def test_the_real_gpt2_writes_the_same_text():
    name = "openai-community/gpt2"
    ids = tfcourse.load_tokenizer(name).encode("At the end of the garden there was")[None]
    expected = generate(load(name), ids, 12)
    for parts in (PARTS[1], PARTS[-1]):
        assert torch.equal(generate(load(name, **parts), ids, 12), expected)
