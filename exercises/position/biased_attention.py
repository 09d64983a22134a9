r"""Attend with a bias.

Write `biased_attention(q, k, v, bias, mask=None)`. It is chapter 2's attention, except that `bias`
is added to the scores, after they are divided by $\sqrt{d}$.

- `q` is `(..., queries, d)`, `k` is `(..., keys, d)` and `v` is `(..., keys, e)`. The result is
  `(..., queries, e)`.
- `bias` broadcasts to `(..., queries, keys)`. It may differ from head to head, or text to text.
- `mask`, if given, is boolean and broadcasts to that shape too. A key marked False must get no
  weight, whatever its bias. Every query may attend to at least one key.
- Scores and biases can be in the tens of thousands, of either sign.

Leave the inputs unchanged. You may start from your `attention`, and call your `softmax`.
"""

import math

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=5,
    ready_made=["scaled_dot_product_attention"],
    hints=[
        "Copy your `attention`. Only one step is new.",
        "The order is: dot products, scale, bias, mask, softmax, values.",
        "Broadcasting lines the bias up with the scores for you. The softmax must find its largest "
        "score after the bias is in.",
    ],
)


@exercise.starter
def biased_attention(q, k, v, bias, mask=None):
    """As attention. bias broadcasts to (..., queries, keys). Returns (..., queries, e)."""
    raise NotImplementedError


@exercise.solution
def solution(q, k, v, bias, mask=None):
    """Adding to a score multiplies the key's weight by a factor, and the softmax then shares the
    weight out afresh. A mask is the extreme case: a bias of minus infinity, and a factor of 0."""
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])
    biased = scores + bias
    if mask is not None:
        biased = np.where(mask, biased, -np.inf)
    odds = np.exp(biased - biased.max(axis=-1, keepdims=True))
    shares = odds / odds.sum(axis=-1, keepdims=True)
    return shares @ v


exercise.stand_in(
    {
        "    odds = np.exp(biased - biased.max(axis=-1, keepdims=True))\n": "",
        "odds / odds.sum(axis=-1, keepdims=True)": "softmax(biased)",
    }
)


@exercise.also_right
def with_the_mask_as_a_bias(q, k, v, bias, mask=None):
    extra = bias if mask is None else bias - 1e9 * ~mask
    scores = np.einsum("...qd,...kd->...qk", q * k.shape[-1] ** -0.5, k) + extra
    weights = np.exp(scores - np.logaddexp.reduce(scores.astype(float), axis=-1, keepdims=True))
    return np.einsum("...qk,...ke->...qe", weights, v)


@exercise.also_right
def one_query_at_a_time(q, k, v, bias, mask=None):
    shape = (*q.shape[:-1], k.shape[-2])
    bias, mask = np.broadcast_to(bias, shape), np.broadcast_to(mask is None or mask, shape)
    out = np.zeros((*q.shape[:-1], v.shape[-1]))
    for place in np.ndindex(q.shape[:-1]):
        seen = mask[place]
        scores = np.dot(k[place[:-1]][seen], q[place]) / len(q[place]) ** 0.5 + bias[place][seen]
        out[place] = np.average(v[place[:-1]][seen], 0, np.exp(scores - scores.max()))
    return out


@exercise.cases
def cases(rng):
    v, keys = np.array([[1.0], [0.0]]), np.array([[1.0] * 4, [0.0] * 4])
    inputs = {"q": np.ones((1, 4)), "k": keys, "v": v, "bias": np.array([[-1.5, 0.0]])}
    yield Case("one query, two keys", inputs)
    level = {"q": np.zeros((2, 1)), "k": np.zeros((2, 1)), "v": v + 1}
    causal = np.tri(2, dtype=bool)
    inputs = {**level, "bias": np.array([[0.0, 2.0], [-1.0, 0.0]]), "mask": causal}
    yield Case("equal scores, causal mask", inputs)
    inputs = {**level, "bias": np.array([[2000.0, 1999.0], [-2000.0, -1999.0]])}
    yield Case("one query with very high biases, and one with very low", inputs)
    inputs = {**level, "bias": np.array([-9e4, 9e4]), "mask": np.array([True, False])}
    yield Case("a hidden key with a huge bias", inputs)
    inputs = {"q": np.array([[50.0], [-50.0]]), "k": np.array([[40.0], [40.0]]), "v": v}
    yield Case("large scores", {**inputs, "bias": np.array([1.0, 0.0])})
    for label, lead, queries, bias_shape, mask_shape in [
        ("random vectors", (), 3, (3, 3), None),
        ("random vectors, with a mask", (), 2, (2, 3), (2,)),
        ("a bias for each head", (2,), 2, (2, 2, 3), None),
        ("batch and heads, one query, and padded keys", (2, 2), 1, (2, 1, 5), (2, 1, 1)),
        ("a batch of one, and one query", (1, 3), 1, (1, 3, 1, 4), (1, 1, 1)),
        ("a bias and a mask for each text", (2, 3), 2, (2, 3, 2, 5), (2, 1, 2)),
    ]:
        count = bias_shape[-1]
        shapes = {"q": (queries, 4), "k": (count, 4), "v": (count, 2)}
        shapes = {name: (*lead, *shape) for name, shape in shapes.items()} | {"bias": bias_shape}
        inputs = {name: rng.normal(size=shape).astype("float32") for name, shape in shapes.items()}
        if mask_shape:
            inputs["mask"] = rng.random((*mask_shape, count)).argsort() <= count // 2
        yield Case(label, inputs)
