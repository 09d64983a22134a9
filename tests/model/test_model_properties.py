"""What must hold for every model, over seeded random configs and inputs."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import FAMILIES, POSITIONS, VOCAB, source_for, tiny, tokens
from torch.testing import assert_close

from tfcourse import Config, trace
from tfcourse.model.position import Rotary

seeds = st.integers(0, 10_000)
placements = st.sampled_from(["pre", "post"])
every_family = pytest.mark.parametrize("family", FAMILIES)
every_position = pytest.mark.parametrize("position", POSITIONS)


@given(seeds, placements, st.permutations(range(6)))
def test_an_encoder_without_positions_is_permutation_equivariant(seed, placement, order):
    model = tiny(seed, family="encoder", position="none", norm_placement=placement)
    ids = tokens(2, 6)
    assert_close(model(ids[:, order]), model(ids)[:, order])


@pytest.mark.parametrize("position", POSITIONS[1:])
def test_every_scheme_breaks_equivariance(position):
    model, ids = tiny(family="encoder", position=position), torch.arange(5)[None]
    order = [1, 0, 3, 4, 2]
    assert (model(ids[:, order]) - model(ids)[:, order]).abs().max() > 1e-3


@pytest.mark.parametrize("family", FAMILIES[1:])
@every_position
@given(seed=seeds, cut=st.integers(1, 5))
def test_a_decoder_never_reads_ahead(family, position, seed, cut):
    model = tiny(seed, family=family, position=position)
    ids, source = tokens(2, 6), source_for(model, 2)
    changed = torch.cat([ids[:, :cut], (ids[:, cut:] + 1) % VOCAB], dim=1)
    before, after = model(ids, **source), model(changed, **source)
    assert_close(after[:, :cut], before[:, :cut])
    assert not torch.allclose(after[:, cut:], before[:, cut:])


def test_an_encoder_does_read_ahead():
    model = tiny(family="encoder")
    logits = model(torch.tensor([[1, 2, 3], [1, 2, 4]]))
    assert not torch.allclose(logits[0, 0], logits[1, 0])


masks = st.lists(
    st.lists(st.booleans(), min_size=7, max_size=7).filter(any), min_size=2, max_size=2
)


@every_family
@every_position
@given(seed=seeds, mask=masks, source_mask=masks)
def test_padding_anywhere_changes_nothing(family, position, seed, mask, source_mask):
    model = tiny(seed, family=family, position=position)
    ids, mask, source = tokens(2, 7), torch.tensor(mask), source_for(model, 2)
    if source:
        source["source_mask"] = torch.tensor(source_mask)
    together = model(ids, mask, **source)
    for row in range(2):
        own = {"source": source["source"][row][source_mask[row]][None]} if source else {}
        assert_close(together[row][mask[row]], model(ids[row][mask[row]][None], **own)[0])


@every_family
@every_position
def test_written_out_attention_equals_the_fused_kernel(family, position):
    model = tiny(family=family, position=position)
    ids, source = tokens(3, 5), source_for(model, 3)
    mask = torch.tensor([[1, 1, 1, 1, 0], [0, 0, 1, 1, 1], [0, 0, 0, 0, 0]]).bool()
    results = []
    for logits in (model(ids, mask, **source), trace(model, ids, mask, **source).logits):
        results.append([logits, *torch.autograd.grad(logits.square().sum(), model.parameters())])
    assert_close(*results)  # NaN, from the row that is all padding, would fail too


@given(seeds, st.sampled_from(["neighbours", "halves"]), *[st.integers(0, 500)] * 3)
def test_rope_scores_depend_on_distance_only(seed, pairs, first, second, shift):
    torch.manual_seed(seed)
    scheme = Rotary(Config(vocab=1, width=8, heads=1, rope_pairs=pairs))
    vectors = torch.randn(1, 1, 2, 8).double()

    def score(*positions):
        q, k = scheme.rotation(torch.tensor([positions]), torch.float64)(vectors)[0, 0]
        return q @ k

    assert_close(score(first, second), score(first + shift, second + shift))
    assert not torch.isclose(score(first, second), score(first, second + 1))
