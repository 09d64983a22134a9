"""The exercises that exist to run real models: an answer that passes must be fit for that."""

import tracemalloc

import numpy as np
import pytest
import torch
from answers import EXERCISES

import tfcourse
from tfcourse.model.position import Relative


def right_answers(name):
    exercise = EXERCISES[name]
    return [exercise.compile(s) for s in [exercise.solution_source, *exercise.other_sources]]


@pytest.mark.parametrize("family", ["encoder", "decoder"])
@pytest.mark.parametrize(("buckets", "reach"), [(32, 128), (8, 32), (11, 50), (64, 256)])
def test_relative_bias_is_the_models_at_every_distance(family, buckets, reach):
    sizes = {"vocab": 1, "width": 6, "heads": 3, "buckets": buckets, "bucket_reach": reach}
    scheme = Relative(tfcourse.Config(family=family, position="relative", **sizes))
    queries, keys = torch.tensor([0, 1, 300]), torch.arange(600)
    theirs = scheme.requires_grad_(False).bias(queries[None], keys[None], torch.float32)[0].numpy()
    ahead, table = (keys - queries[:, None]).numpy(), scheme.table.weight.numpy()
    visible = (ahead <= 0) | (family == "encoder")
    for answer in right_answers("relative_bias"):
        ours = answer(ahead, table, family == "encoder", reach)
        np.testing.assert_array_equal(ours[:, visible], theirs[:, visible])


def test_the_chapters_table_of_buckets_is_t5s():
    chapter = EXERCISES["relative_bias"].path.parents[2] / "chapters" / "position.ipynb"
    text, distances = chapter.read_text("utf-8"), np.arange(200)
    ahead = np.stack([-distances, distances])
    earlier, later = right_answers("relative_bias")[0](ahead, np.arange(32)[:, None], True, 128)[0]
    for bucket in range(8, 16):
        first, *_, last = distances[earlier == bucket]
        span = f"{first} to {last}" if bucket < 15 else f"{first} or more"
        assert f"| {span} | {bucket} | {later[first]} |" in text


def test_biased_attention_agrees_with_pytorch():
    random = np.random.default_rng(0)
    q, (k, v) = random.normal(size=(2, 3, 1, 4)), random.normal(size=(2, 2, 3, 50, 4))
    bias, mask = random.normal(size=(3, 1, 50)), random.random((2, 1, 1, 50)) < 0.5
    inputs = map(torch.tensor, [q, k, v, np.where(mask, bias, -np.inf)])
    theirs = torch.nn.functional.scaled_dot_product_attention(*inputs)
    for answer in right_answers("biased_attention"):
        np.testing.assert_allclose(answer(q, k, v, bias, mask), theirs, atol=1e-12)


def test_a_token_drawn_from_a_real_sized_row_is_possible_and_fair():
    random = np.random.default_rng(0)
    probs = (random.dirichlet(np.full(50257, 0.01)) * (np.arange(50257) % 4 == 1)).astype("float32")
    probs *= 0.99999 / probs.sum()
    ends = probs.cumsum(dtype=float)
    for answer in right_answers("sample_token"):
        for draw in [0.0, *random.random(3).tolist(), 1 - 2**-53]:
            token = answer(probs, draw)
            assert probs[token] > 0
            assert ends[token] - probs[token] - 1e-4 < draw < ends[token] + 1e-4


UNFIT = {
    "ids in 16 bits": ("embed_tokens", "[ids]", "[ids.astype('int16')]"),
    "a square of booleans": (
        "embed_tokens",
        "table[ids]",
        "np.eye(len(table), dtype=bool)[ids] @ table",
    ),
    "positions that wrap": ("add_positions", "[positions]", "[positions % 512]"),
    "the stream overwritten": (
        "add_positions",
        "x + table[positions]",
        "np.add(x, table[positions], x)",
    ),
    "a batch squeezed": (
        "biased_attention",
        "shares @ v",
        "(shares.squeeze() if q.ndim > 2 else shares) @ v",
    ),
    "distances in 8 bits": ("relative_bias", "np.abs(ahead)", "np.abs(ahead).astype('uint8')"),
    "a text at a time": (
        "post_norm_block",
        "attend(x)",
        "(np.stack([*map(attend, x)]) if x.ndim > 2 else attend(x))",
    ),
    "the source read twice": (
        "cross_block",
        "cross(norm2(own))",
        "(cross(norm2(own)) + cross(norm2(own))) / 2",
    ),
    "a cache in float16": ("extend_cache", "= k, v", "= k.astype('e'), v.astype('e')"),
    "a window of 8,192": ("extend_cache", "= k, v", "= k[..., -8192:, :], v[..., -8192:, :]"),
    "small chances dropped": ("sample_token", "cumsum(probs)", "cumsum(probs * (probs > 1e-4))"),
    "an index that is a float": ("sample_token", "int(", "float("),
}


@pytest.mark.parametrize(("name", "old", "new"), UNFIT.values(), ids=UNFIT)
def test_an_answer_that_a_real_model_would_trip_over_fails(name, old, new):
    exercise = EXERCISES[name]
    assert old in exercise.solution_source
    answer = exercise.compile(exercise.solution_source.replace(old, new))
    assert tfcourse.check(answer).status == "wrong"


@pytest.mark.parametrize("tracing", [False, True])
def test_measuring_a_lookups_memory_leaves_tracemalloc_on_or_off(tracing):
    if tracing:
        tracemalloc.start()
    try:
        assert tfcourse.check(right_answers("embed_tokens")[0]).passed
        assert tracemalloc.is_tracing() == tracing
    finally:
        tracemalloc.stop()
