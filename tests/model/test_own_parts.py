"""A user's classes in a model."""

import pytest
import torch
from models import FAMILIES, source_for, tiny, tokens
from own_parts import (
    ANY_FAMILY,
    MANUAL,
    FromScratch,
    Halved,
    NanoBlock,
    OwnMLP,
    SlidingWindow,
    label,
)
from torch import nn
from torch.testing import assert_close

from tfcourse import MLP, Attention, Block, Cache, Config, Transformer, UserError, trace
from tfcourse.model.block import PostNormBlock
from tfcourse.training import fit, token_loss


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("parts", ANY_FAMILY, ids=label)
def test_it_is_used_everywhere_trains_and_is_traced(family, parts):
    torch.manual_seed(0)
    model = Transformer(Config(vocab=11, width=12, heads=3, family=family), **parts)
    blocks = 2 * len(model.config.stacks)
    crosses = 2 * (family == "encoder-decoder")
    wanted = {"block": blocks, "mlp": blocks, "attention": blocks + crosses}
    wanted["norm"] = 2 * blocks + crosses + len(model.config.stacks)
    for kind, part in parts.items():
        assert sum(isinstance(each, part) for each in model.modules()) == wanted[kind]

    ids, source = tokens(4, 6), source_for(model, 4)
    losses = fit(model, lambda: token_loss(model(ids, **source), (ids + 1) % 11), 20, 0.02)
    assert losses[-1] < losses[0] - 0.5
    assert all(each.grad is not None for each in model.parameters())
    record = trace(model, ids, **source)
    assert len(record.maps) == blocks + crosses
    assert_close(record.logits, model(ids, **source))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("placement", ["pre", "post"])
def test_subclasses_that_change_nothing_give_the_same_model_from_the_same_seed(family, placement):
    config = Config(vocab=11, family=family, norm_placement=placement)
    own = {"block": Block, "attention": Attention, "mlp": MLP}
    models = []
    for parts in ({}, {kind: type("Mine", (cls,), {}) for kind, cls in own.items()}):
        torch.manual_seed(0)
        models.append(Transformer(config, **parts))
    ids, source = tokens(2, 5), source_for(models[0], 2)
    assert torch.equal(*(model(ids, **source) for model in models))


def test_a_window_counts_real_tokens_with_padding_and_with_a_cache():
    model, ids, cache = tiny(layers=1, parts={"attention": SlidingWindow}), tokens(1, 9), Cache()
    logits, other = model(ids), ids.clone()
    other[0, 0] = (ids[0, 0] + 1) % 11
    assert (model(other) != logits).any(dim=-1)[0].tolist() == [True] * 3 + [False] * 6
    mask = torch.tensor([[0, 1, 1, 0, 0, 1, 1, 0, 1]]).bool()
    assert_close(model(ids, mask)[mask], model(ids[mask][None])[0])
    assert_close(torch.cat([model(each, cache=cache) for each in ids.split(1, 1)], 1), logits)


def test_a_parts_own_starting_weights_are_kept():
    class Silent(MLP):
        def init_weights(self):
            nn.init.zeros_(self.down.weight)

    config = Config(vocab=5)
    assert Transformer(config, mlp=OwnMLP).decoder.blocks[0].mlp.gate_bias.tolist() == [1] * 5
    assert not Transformer(config, mlp=Silent).decoder.blocks[1].mlp.down.weight.any()


def test_a_subclass_may_replace_a_linear_layer_and_a_norm_may_be_pytorchs():
    class LowRank(MLP):
        def __init__(self, config):
            super().__init__(config)
            self.up, self.down = nn.Identity(), nn.Sequential(nn.Linear(12, 2), nn.Linear(2, 12))

    ids = tokens(1, 4)
    own = tiny(parts={"mlp": LowRank, "norm": nn.RMSNorm})
    assert torch.equal(own(ids), tiny(norm="rms", parts={"mlp": LowRank})(ids))


def test_the_manuals_ideas_take_under_ten_lines():
    ideas = [example for example in MANUAL if example.startswith("class ")]
    assert ideas and max(len(idea.splitlines()) for idea in ideas) < 10


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"mlp": MLP(Config(vocab=1))}, "mlp= takes a class.* Leave out the brackets"),
        ({"norm": "rms"}, "norm= takes a class.* type str"),
        ({"mlp": nn.Linear}, r"mlp=Linear is made by calling Linear\(config\)"),
        ({"block": NanoBlock, "mlp": OwnMLP}, r"NanoBlock\(config, mlp=\.\.\.\)"),
    ],
)
def test_what_cannot_be_a_part_is_refused(parts, message):
    with pytest.raises(UserError, match=message):
        tiny(parts=parts)


def test_attention_that_keeps_nothing_refuses_a_cache():
    with pytest.raises(UserError, match="Only 0 of 2 blocks kept keys"):
        tiny(parts={"attention": FromScratch})(tokens(1, 3), cache=Cache())


def test_a_block_with_no_cross_attention_never_ignores_a_source():
    with pytest.raises(UserError, match="PostNormBlock must also attend to the source"):
        tiny(family="encoder-decoder", parts={"block": PostNormBlock})
    model = tiny(family="encoder-decoder", parts={"block": Halved})
    ids = tokens(1, 3)
    assert not torch.equal(model(ids, source=ids), model(ids, source=(ids + 1) % 11))
