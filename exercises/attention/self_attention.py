r"""Build the attention layer.

Now put the pieces together in PyTorch. `SelfAttention` is handed the number of heads and four
ready-made `nn.Linear(width, width)` layers. Write its `forward(x, mask=None)`:

1. Apply `query`, `key` and `value` to `x`, which is `(batch, time, width)`.
2. Split each result into heads, and run scaled dot-product attention in every head.
3. Put each token's heads side by side again, in order, and apply `output`.

`mask` is None, or boolean `(time, time)` with True for "may attend". Every query may attend to at
least one key. Your NumPy answers cannot carry gradients, so use tensor operations throughout.
"""

import torch
from torch import nn

from tfcourse.authoring import Case, Exercise
from tfcourse.checker import modules

exercise = Exercise(
    difficulty=3,
    minutes=20,
    points=3,
    ready_made=[
        "MultiheadAttention",
        "multi_head_attention_forward",
        "scaled_dot_product_attention",
    ],
    hints=[
        "Write the shape beside every line. The scores should be `(batch, heads, time, time)`.",
        "In PyTorch, `x.transpose(a, b)` exchanges two axes, `x.softmax(dim=-1)` is built in, and "
        "`x.masked_fill(where, value)` replaces entries where `where` is True.",
        "Joining the heads undoes the split in reverse order: first exchange the axes back, and "
        "only then reshape.",
    ],
)


@exercise.starter
class SelfAttention(nn.Module):
    def __init__(self, heads, query, key, value, output):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = query, key, value, output

    def forward(self, x, mask=None):
        """(batch, time, width) to (batch, time, width)."""
        raise NotImplementedError


@exercise.solution
class Solution(nn.Module):
    """After the split, heads are just one more leading axis, so a single product scores them all.
    The scale uses the width of one head. The join is the split run backwards: transpose, then
    reshape."""

    def __init__(self, heads, query, key, value, output):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = query, key, value, output

    def forward(self, x, mask=None):
        batch, time, width = x.shape
        d = width // self.heads
        q, k, v = (
            layer(x).reshape(batch, time, self.heads, d).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        scores = q @ k.transpose(-1, -2) / d**0.5
        if mask is not None:
            scores = scores.masked_fill(~mask, -torch.inf)
        mixed = scores.softmax(dim=-1) @ v
        return self.output(mixed.transpose(1, 2).reshape(batch, time, width))


@exercise.also_right
class HeadByHead(nn.Module):
    def __init__(self, n, *layers):
        super().__init__()
        self.n, self.layers = n, nn.ModuleList(layers)

    def forward(self, x, allowed=None):
        results = []
        for q, k, v in zip(*(f(x).chunk(self.n, 2) for f in self.layers[:3]), strict=True):
            scores = torch.einsum("bqd,bkd->bqk", q, k) * q.shape[2] ** -0.5
            scores = scores if allowed is None else torch.where(allowed, scores, -1e9)
            results.append(torch.bmm(torch.softmax(scores, 2), v))
        return self.layers[3](torch.cat(results, 2))


@exercise.also_right
class TokenByToken(nn.Module):
    def __init__(self, heads, query, key, value, output):
        super().__init__()
        self.count, self.parts = heads, nn.ModuleDict(dict(q=query, k=key, v=value, o=output))

    def forward(self, x, mask=None):
        q, k, v = (self.parts[name](x).unflatten(2, (self.count, -1)) for name in "qkv")
        rows = []
        for place in range(x.shape[1]):
            seen = slice(None) if mask is None else mask[place]
            fit = (q[:, place, None] * k[:, seen]).sum(3, keepdim=True) / q.shape[3] ** 0.5
            rows.append((fit.softmax(1) * v[:, seen]).sum(1).flatten(1))
        return self.parts["o"](torch.stack(rows, 1))


@exercise.driver
def drive(answer, x, heads, mask, _weights, _biases):
    layers = [modules.linear(*pair) for pair in zip(_weights, _biases, strict=True)]
    layer = modules.build(answer, heads, *layers)
    return modules.forward(layer, x=modules.tensor(x), mask=modules.tensor(mask))


@exercise.cases
def cases(rng):
    for label, shape, heads, masked in [
        ("one head", (1, 2, 2), 1, False),
        ("two heads", (1, 3, 4), 2, False),
        ("two heads and a mask", (1, 3, 4), 2, True),
        ("a batch", (2, 5, 12), 3, True),
    ]:
        _, time, width = shape
        inputs = {
            "x": rng.normal(size=shape),
            "heads": heads,
            "mask": torch.ones(time, time).tril().bool().numpy() if masked else None,
            "_weights": rng.normal(0, width**-0.5, (4, width, width)),
            "_biases": rng.normal(0, 0.3, (4, width)),
        }
        if shape[0] > 1:
            inputs["mask"] = inputs["mask"][:, rng.permutation(time)]
        yield Case(f"{label}, with random weights in the four layers", inputs)


SPLIT = {"time, self.heads, d).transpose(1, 2)": "self.heads, time, d)"}
JOIN = {"mixed.transpose(1, 2)": "mixed"}
exercise.habit({"-torch.inf": "-1e9"})
exercise.mistake(
    "scaled-by-model-width",
    {"/ d**0.5": "/ width**0.5"},
    """The scores are scaled by the width of the whole model. Each dot product adds up only one
    head's share of that width, so the weights come out too even. One head hides this slip.""",
)
exercise.mistake(
    "unscaled",
    {" / d**0.5": ""},
    """The scores are not scaled, so the wider a head is, the more its softmax saturates.""",
)
exercise.mistake(
    "split-by-reshape-alone",
    SPLIT,
    """The heads are split by a reshape alone, which deals out whole tokens instead of a slice of
    each token.""",
)
exercise.mistake(
    "joined-by-reshape-alone",
    JOIN,
    """The heads are joined by a reshape alone. Heads still come before time at that point, so each
    output vector is stitched together from different tokens.""",
)
exercise.mistake(
    "both-by-reshape-alone",
    SPLIT | JOIN,
    """The heads are split and joined by reshapes alone. The two undo each other, so every shape
    looks right, but the attention between them compares pieces of the wrong tokens.""",
)
exercise.mistake(
    "no-output-layer",
    {"self.output(mixed": "(mixed"},
    """The output layer is never applied. Without it, each head could write only to its own slice of
    the token's vector.""",
)
exercise.mistake(
    "mask-ignored",
    {"scores.masked_fill(~mask, -torch.inf)": "scores"},
    """The mask has no effect. If you use `masked_fill`, note that it returns a new tensor and
    leaves the old one as it was.""",
)
exercise.mistake(
    "mask-inverted",
    {"~mask": "mask"},
    """The keys that may be read are the ones hidden. `masked_fill` acts where its argument is True,
    but our mask is True where a score should be kept.""",
)
exercise.mistake(
    "softmax-over-queries",
    {"dim=-1": "dim=-2"},
    """The softmax runs over the queries. Each query's weights should sum to 1 over the keys, which
    are the last axis.""",
)
exercise.mistake(
    "queries-and-keys-swapped",
    {"(self.query, self.key,": "(self.key, self.query,"},
    """Queries and keys have changed places, so the table of scores is transposed. A row should
    belong to the token that is asking.""",
)
exercise.harmless("The same axis, counted from the front.", "transpose(-1, 2)")
