r"""Read another sequence.

Write one head of cross-attention in PyTorch: `cross_attention(x, source, source_mask, wq, wk, wv)`.

- `x` is the decoder's stream, `(batch, time, width)`.
- `source` is the encoder's output, `(batch, source_time, width)`. `source_mask` is boolean
  `(batch, source_time)`, True at real tokens, of which every row has at least one.
- `wq`, `wk` and `wv` are `(width, d)` matrices. Multiply by them on the right, as in `x @ wq`.

Return the scaled dot-product attention, `(batch, time, d)`. Without looking back, recall which
sequence gives the queries, the keys and the values, and decide what has to be hidden.
"""

import torch

from tfcourse.authoring import Case, Exercise
from tfcourse.checker import modules

exercise = Exercise(
    difficulty=2,
    minutes=15,
    points=2,
    ready_made=[
        "MultiheadAttention",
        "multi_head_attention_forward",
        "scaled_dot_product_attention",
    ],
    hints=[
        "There is one output for each query, and the result has the decoder's length.",
        "Every key needs a value, so the two must come from the same sequence.",
        "The scores are `(batch, time, source_time)`. The mask lacks the middle axis. The whole "
        "source is known from the start, so it has no future to hide.",
    ],
)


@exercise.starter
def cross_attention(x, source, source_mask, wq, wk, wv):
    """x: (batch, time, width). source: (batch, source_time, width). Returns (batch, time, d)."""
    raise NotImplementedError


@exercise.solution
def solution(x, source, source_mask, wq, wk, wv):
    """The decoder asks, and the source answers, so the scores form a rectangle with a row for each
    decoder token. The mask follows the keys, and hides nothing but the source's padding."""
    q, k, v = x @ wq, source @ wk, source @ wv
    scores = q @ k.transpose(1, 2) / q.shape[-1] ** 0.5
    scores = scores.masked_fill(~source_mask[:, None, :], -torch.inf)
    return scores.softmax(dim=-1) @ v


@exercise.also_right
def without_the_padding(x, source, source_mask, wq, wk, wv):
    rows = []
    for asking, read, real in zip(x, source, source_mask, strict=True):
        scores = torch.einsum("ta,ad,sb,bd->ts", asking, wq, read[real], wk)
        rows.append(torch.softmax(scores * wq.shape[1] ** -0.5, 1) @ read[real] @ wv)
    return torch.stack(rows)


@exercise.also_right
def by_multiplying_the_mask(x, source, source_mask, wq, wk, wv):
    odds = torch.exp(x @ (wq @ wk.T) @ source.mT / wq.size(1) ** 0.5) * source_mask.unsqueeze(1)
    return torch.bmm(odds, source @ wv) / odds.sum(2, keepdim=True)


@exercise.driver
def drive(answer, x, source, source_mask, _matrices):
    arrays = {"x": x, "source": source, "source_mask": source_mask}
    arrays |= zip(["wq", "wk", "wv"], _matrices, strict=True)
    return modules.forward(answer, **{name: modules.tensor(a) for name, a in arrays.items()})


@exercise.cases
def cases(rng):
    for label, time, real in [
        ("equal lengths", 2, [[True, True]]),
        ("equal lengths and one pad", 3, [[True, True, False]]),
        ("a longer source", 2, [[True, True, True, False]]),
        ("two texts", 2, [[True, False], [True, True]]),
        ("a batch", 4, [[True] * 6 + [False], [False] * 2 + [True] * 5]),
    ]:
        real = torch.tensor(real).numpy()
        inputs = {
            "x": rng.normal(size=(len(real), time, 3)),
            "source": rng.normal(size=(*real.shape, 3)),
            "source_mask": real,
            "_matrices": rng.normal(0, 0.7, (3, 3, 2)),
        }
        yield Case(f"{label}, with random matrices", inputs)


HIDDEN = "~source_mask[:, None, :]"
exercise.habit({"-torch.inf": "-1e9"})
exercise.mistake(
    "roles-swapped",
    {"x @ wq, source @ wk, source @ wv": "source @ wq, x @ wk, x @ wv"},
    """The source asks and the decoder answers. It is the decoder that needs information, so the
    queries are its own.""",
)
exercise.mistake(
    "values-from-the-decoder",
    {"source @ wv": "x @ wv"},
    """The values come from the decoder, so nothing of the source's content is carried across. It
    can only run at all when the two lengths happen to be equal.""",
)
exercise.mistake(
    "padding-ignored",
    {HIDDEN: "torch.tensor(False)"},
    """The source's padding gets weight, so a translation would depend on the other texts in its
    batch.""",
)
exercise.mistake(
    "mask-inverted",
    {HIDDEN: "source_mask[:, None, :]"},
    """The real tokens are hidden and the padding is read. `source_mask` is True at what to
    keep.""",
)
exercise.mistake(
    "mask-lacks-an-axis",
    {HIDDEN: "~source_mask"},
    """This works for one text, but not for a batch: broadcasting lines the mask's batch axis up
    with the queries. The mask needs an axis of length 1 where the queries are.""",
)
exercise.mistake(
    "causal",
    {HIDDEN: f"{HIDDEN} | torch.ones_like(scores).triu(1).bool()"},
    """A causal mask is applied to the source. The source is given, not predicted, so reading all of
    it is no cheat, and the first output often depends on its last token.""",
)
exercise.mistake(
    "scaled-by-model-width",
    {"q.shape[-1]": "x.shape[-1]"},
    """The scores are scaled by the stream's width. The dot products run over d, the width of a
    query after its matrix.""",
)
exercise.mistake(
    "unscaled",
    {" / q.shape[-1] ** 0.5": ""},
    """The scores are not scaled. Cross-attention uses the same formula as self-attention.""",
)
exercise.mistake(
    "padding-scores-zeroed",
    {"-torch.inf": "0"},
    """The padding's scores are set to 0. That is an ordinary score, whose exponential is 1, so the
    padding still gets weight.""",
)
