from dataclasses import replace

import pytest
import torch
from models import POSITIONS, source_for, tiny, tokens
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from tfcourse import Cache, generate, stream
from tfcourse.inference.sampling import Sampling

WRITERS = pytest.mark.parametrize("family", ["decoder", "encoder-decoder"])


def test_greedy_takes_the_likeliest_token_at_every_step():
    model, prompt = tiny(), tokens(3, 2)
    new = generate(model, prompt, max_new_tokens=6)
    assert new.shape == (3, 6)
    assert torch.equal(model(torch.cat([prompt, new], dim=1)).argmax(dim=-1)[:, 1:-1], new)


def test_an_encoder_decoder_starts_from_its_prefix():
    model, source, prefix = tiny(family="encoder-decoder"), tokens(3, 5), tokens(3, 2)
    new = generate(model, source, max_new_tokens=4, prefix=prefix)
    logits = model(torch.cat([prefix, new], dim=1), source=source)
    assert torch.equal(logits.argmax(dim=-1)[:, 1:-1], new)


@WRITERS
@pytest.mark.parametrize("position", POSITIONS)
@pytest.mark.parametrize("options", [{}, {"temperature": 2.0, "top_p": 0.9, "seed": 3}])
def test_a_row_does_not_depend_on_its_batch_or_on_the_cache(family, position, options):
    model, ids = tiny(family=family, position=position, start_token=0), tokens(3, 4)
    mask = torch.tensor([[1, 1, 1, 1], [0, 0, 1, 1], [1, 1, 0, 0]]).bool()
    rows = [row[real][None] for row, real in zip(ids, mask, strict=True)]
    alone = torch.cat([generate(model, row, 7, **options) for row in rows])
    for cache in (True, False):
        assert torch.equal(generate(model, ids, 7, mask=mask, cache=cache, **options), alone)


@WRITERS
@pytest.mark.parametrize("position", POSITIONS)
def test_feeding_a_cache_in_parts_gives_the_logits_of_one_pass(family, position):
    model = tiny(family=family, position=position, kv_heads=1)
    ids, source, cache = tokens(2, 9), source_for(model, 2), Cache()
    mask = torch.tensor([[1] * 9, [0, 1, 1, 0, 1, 1, 0, 1, 1]]).bool()
    parts = zip(ids.split([2, 1, 1, 5], dim=1), mask.split([2, 1, 1, 5], dim=1), strict=True)
    fed = torch.cat([model(*part, cache=cache, **source) for part in parts], dim=1)
    torch.testing.assert_close(fed[mask], model(ids, mask, **source)[mask])
    kept = 9 + 7 * bool(source)
    assert cache.bytes == 2 * 2 * 2 * kept * 4 * 8  # k and v, layers, rows, tokens, width, bytes


def test_a_cache_survives_a_refused_call():
    model, ids, cache = tiny(context=4), tokens(1, 4), Cache()
    model(ids[:, :3], cache=cache)
    with pytest.raises(ValueError, match="only 4 rows"):
        model(ids[:, :2], cache=cache)
    torch.testing.assert_close(model(ids[:, 3:], cache=cache), model(ids)[:, 3:])


def test_a_text_may_fill_a_learned_table_but_is_refused_before_it_overruns():
    model, prompt = tiny(context=4), tokens(1, 3)
    assert generate(model, prompt, 2).shape == (1, 2)
    with pytest.raises(ValueError, match=r"only 4 rows .* at most 2 new"):
        stream(model, prompt, 3)


def test_streaming_leaves_gradients_on_between_tokens():
    model, prompt = tiny(), tokens(2, 3)
    seen = [(token, torch.is_grad_enabled()) for token in stream(model, prompt, 4)]
    assert torch.equal(torch.stack([token for token, _ in seen], 1), generate(model, prompt, 4))
    assert all(enabled for _, enabled in seen)


def test_each_row_repeats_whichever_end_token_it_reached():
    new = generate(tiny(position="rope"), tokens(30, 1), 500, 5.0, seed=0, end_tokens=[3, 4])
    first = torch.isin(new, torch.tensor([3, 4])).int().argmax(dim=1)
    assert all(len(set(row[end:].tolist())) == 1 for row, end in zip(new, first, strict=True))
    assert set(new[:, -1].tolist()) == {3, 4}


def test_top_p_keeps_the_token_that_crosses_p():
    kept = Sampling(1.0, top_p=0.9).probabilities(torch.tensor([0.09, 0.5, 0.41]).log())
    assert kept.tolist() == pytest.approx([0, 0.5 / 0.91, 0.41 / 0.91])


@pytest.mark.parametrize(("heat", "k", "p"), [(0.7, 5, 1.0), (1.5, 50, 0.6), (2.0, 9, 0.8)])
def test_the_cuts_agree_with_transformers(heat, k, p):
    scores = logits = torch.randn(4, 30, generator=torch.Generator().manual_seed(0)).double()
    for warp in (TemperatureLogitsWarper(heat), TopKLogitsWarper(k), TopPLogitsWarper(p)):
        scores = warp(None, scores)
    torch.testing.assert_close(Sampling(heat, k, p).probabilities(logits), scores.softmax(-1))


@pytest.mark.parametrize("options", [{"top_k": 1}, {"top_p": 1e-9}, {"temperature": 1e-300}])
def test_the_narrowest_sampling_is_greedy(options):
    model, prompt = tiny(), tokens(3, 2)
    narrow = generate(model, prompt, **{"temperature": 1.0, **options})
    assert torch.equal(narrow, generate(model, prompt))


def test_a_finished_row_repeats_its_end_token_until_all_have_ended():
    model = tiny(position="rope")
    model.config = replace(model.config, end_token=3)
    new = generate(model, tokens(20, 1), max_new_tokens=500, temperature=5.0, seed=0)
    first_end = (new == 3).int().argmax(dim=1)
    assert torch.equal(new == 3, torch.arange(new.shape[1]) >= first_end[:, None])
    assert first_end.min() < first_end.max() == new.shape[1] - 1


def test_sampling_follows_the_tempered_probabilities():
    model, prompt = tiny(), torch.tensor([[1]])
    drawn = generate(model, prompt.repeat(8000, 1), 1, temperature=0.5, seed=0)
    expected = (model(prompt)[0, 0] / 0.5).softmax(dim=0)
    assert (drawn[:, 0].bincount(minlength=11) / 8000 - expected).abs().max() < 0.025


def test_a_seed_repeats_and_training_mode_is_restored():
    model, prompt = tiny(dropout=0.5).train(), tokens(4, 2)
    first, again, other = (generate(model, prompt, 9, 1.0, seed=seed) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert model.training
