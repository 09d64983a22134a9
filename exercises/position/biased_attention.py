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
    inputs = {
        "q": np.zeros((2, 2, 1, 1)),
        "k": np.zeros((2, 2, 2, 1)),
        "v": np.tile(v, (2, 2, 1, 1)),
    }
    bias = np.array([[[1.0, 0.0]], [[0.0, 2.0]]])
    yield Case("two texts, and a bias for each of two heads", {**inputs, "bias": bias})
    for label, lead, queries, bias_shape, mask_shape in [
        ("random vectors", (), 3, (3, 3), None),
        ("random vectors, with a mask", (), 2, (2, 3), (2,)),
        ("a bias for each head", (2,), 2, (2, 2, 3), None),
        ("batch and heads, one query, and padded keys", (2, 2), 1, (2, 1, 5), (2, 1, 1)),
        ("a batch of one, and one query", (1, 3), 1, (1, 3, 1, 4), (1, 1, 1)),
        ("one query, and many keys", (1, 1), 1, (1, 1, 20), None),
        ("a bias and a mask for each text", (2, 3), 2, (2, 3, 2, 5), (2, 1, 2)),
    ]:
        count = bias_shape[-1]
        shapes = {"q": (queries, 4), "k": (count, 4), "v": (count, 2)}
        shapes = {name: (*lead, *shape) for name, shape in shapes.items()} | {"bias": bias_shape}
        inputs = {name: rng.normal(size=shape).astype("float32") for name, shape in shapes.items()}
        if mask_shape:
            inputs["mask"] = rng.random((*mask_shape, count)).argsort() <= count // 2
        yield Case(label, inputs)


SCALE, BIASED, MASKING = (
    " / math.sqrt(q.shape[-1])",
    "scores + bias",
    "np.where(mask, biased, -np.inf)",
)
TOP = "biased.max(axis=-1, keepdims=True)"
exercise.habit({"-np.inf": "-1e9"})
exercise.mistake(
    "bias-ignored",
    {BIASED: "scores"},
    """The bias has no effect, so nothing tells this attention where the keys stand.""",
)
exercise.mistake(
    "bias-scaled",
    {" + bias": f" + bias{SCALE}"},
    """The bias is divided by the root of the width along with the dot products. It is no sum of d
    terms, so it needs no scaling: add it afterwards.""",
)
exercise.mistake(
    "bias-subtracted",
    {" + bias": " - bias"},
    """The bias is subtracted. A penalty such as ALiBi's is negative already, so this would favour
    the farthest keys.""",
)
exercise.mistake(
    "bias-multiplied",
    {" + bias": " * bias"},
    """The scores are multiplied by the bias. It should be added, so that a bias of 0 changes
    nothing.""",
)
exercise.mistake(
    "bias-after-softmax",
    {BIASED: "scores", "shares @": "(shares + bias) @"},
    """The bias is added to the weights, after the softmax, so they no longer sum to 1 and can be
    negative. It belongs on the scores.""",
)
exercise.mistake(
    "bias-only-with-a-mask",
    {BIASED: "scores", "mask, biased,": "mask, biased + bias,"},
    """The bias is added only when there is a mask. An encoder has no mask, unless there is padding,
    and it needs its bias all the same.""",
)
exercise.mistake(
    "bias-lost-with-a-mask",
    {"mask, biased,": "mask, scores,"},
    """The bias is lost whenever there is a mask. Check that you mask the scores that have the bias
    in them.""",
)
exercise.mistake(
    "bias-transposed",
    {" + bias": " + (bias.swapaxes(-1, -2) if bias.ndim > 1 else bias)"},
    """The bias is transposed. Like the scores, it has a row for each query already.""",
)
exercise.mistake(
    "shifted-before-the-bias",
    {TOP: "scores.max(axis=-1, keepdims=True)"},
    """The softmax is steadied by the largest score from before the bias, so a large bias still
    overflows, or makes a whole row vanish. Find the largest score once the bias and the mask are
    in.""",
)
exercise.mistake(
    "unscaled",
    {f"-2){SCALE}": "-2)"},
    """The dot products are not divided by the root of the width. T5 itself does leave that out, but
    here it stays, just as in your `attention`.""",
)
exercise.shared_mistake("scaled-without-the-root", {f"-2){SCALE}": "-2) / q.shape[-1]"})
exercise.shared_mistake("scale-multiplied", {"-2) / math": "-2) * math"})
exercise.mistake(
    "scaled-by-another-axis",
    {"q.shape[-1]": "k.shape[-2]"},
    """The scale comes from the wrong axis. It should be the width of a query or key, which is their
    last axis.""",
)
for length in ("v.shape[-1]", "q.shape[1]", "q.shape[-2]"):
    exercise.variant("scaled-by-another-axis", {"q.shape[-1]": length})
exercise.mistake(
    "mask-ignored",
    {MASKING: "biased"},
    """The mask has no effect. A bias only makes a key more or less attractive, so the mask is still
    needed to hide one altogether.""",
)
exercise.mistake(
    "mask-inverted",
    {"where(mask,": "where(~mask,"},
    """The mask is read the wrong way round. True means "may attend".""",
)
exercise.shared_mistake("mask-added", {MASKING: "biased + mask"})
exercise.mistake(
    "masked-scores-zeroed",
    {"-np.inf": "0"},
    """Hidden scores are set to 0. But 0 is an ordinary score, whose exponential is 1, so a hidden
    key still gets weight.""",
)
exercise.shared_mistake("mask-too-weak", {"-np.inf": "-1e4"})
exercise.variant("mask-too-weak", {"-np.inf": "bias - 1e4"})
exercise.shared_mistake(
    "masked-after-softmax",
    {MASKING: "biased", "    return": "    shares *= 1 if mask is None else mask\n    return"},
)
exercise.mistake(
    "masked-then-renormalised",
    {MASKING: "biased", "    shares =": "    odds *= 1 if mask is None else mask\n    shares ="},
    """Hidden keys are removed only after the exponentials. If one has by far the largest score, all
    the visible weights have already rounded to zero, and renormalising gives 0/0.""",
)
exercise.shared_mistake("unstable-softmax", {f" - {TOP}": ""})
exercise.variant("unstable-softmax", {TOP: "biased.max()"})
exercise.mistake(
    "softmax-over-queries",
    {"axis=-1": "axis=-2"},
    """The softmax runs over the queries. Each query should share out its own attention among the
    keys, which are the last axis of the scores.""",
)
exercise.mistake(
    "softmax-over-second-axis",
    {"axis=-1": "axis=1"},
    """The softmax runs along axis 1, which holds the keys only when there are no leading axes. The
    keys are always the last axis of the scores.""",
)
exercise.shared_mistake("no-softmax", {"shares @": "biased @"})
exercise.mistake(
    "returns-weights",
    {" @ v": ""},
    """These are the attention weights. One step remains: use them to mix the values.""",
)
