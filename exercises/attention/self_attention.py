r"""Build the attention layer.

Now put the pieces together in PyTorch. `SelfAttention` is handed the number of heads and four
ready-made `nn.Linear(width, width)` layers. Write its `forward(x, mask=None)`:

1. Apply `query`, `key` and `value` to `x`, which is `(batch, time, width)`.
2. Split each result into heads, and run scaled dot-product attention in every head.
3. Put each token's heads side by side again, in order, and apply `output`.

`mask` is None, or boolean `(time, time)` with True for "may attend". Every query may attend to at
least one key. Scores may be in the tens of thousands, of either sign. Your NumPy answers cannot
carry gradients, so use tensor operations throughout. You may use PyTorch's softmax, but not its
ready-made attention, such as `F.scaled_dot_product_attention`.
"""

import numpy as np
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
def drive(answer, x, heads, mask, _weights, _biases, _training=False):
    layers = [modules.linear(*pair) for pair in zip(_weights, _biases, strict=True)]
    x, mask = modules.tensor(x), modules.tensor(mask)
    layer = modules.build(answer, heads, *layers)
    result = modules.forward(layer, x=x, mask=mask)
    if _training:
        names = ["query", "key", "value", "output"]
        modules.check_parameters(layer, **dict(zip(names, layers, strict=True)))
        twin = modules.build(answer, heads, *layers)
        modules.check_forgets(twin, layer, result, [-x, mask.T], [x, mask])
        modules.check_slopes(layer, x=x, mask=mask)
    return result


@exercise.cases
def cases(rng):
    def inputs(shape, heads, mask):
        width = shape[-1]
        return {
            "x": rng.normal(size=shape),
            "heads": heads,
            "mask": None if mask is None else np.array(mask, dtype=bool),
            "_weights": rng.normal(0, width**-0.5, (4, width, width)),
            "_biases": rng.normal(0, 0.3, (4, width)),
        }

    label = "{}, with random weights in the four layers".format
    yield Case(label("one head"), inputs((1, 2, 2), 1, None))
    yield Case(label("two heads"), inputs((1, 2, 6), 2, None))
    yield Case(label("two heads and a causal mask"), inputs((1, 3, 4), 2, np.tri(3)))
    other = inputs((1, 3, 2), 2, [[0, 1, 1], [1, 1, 1], [0, 1, 0]])
    yield Case(label("a mask that is not causal"), {**other, "_training": True})
    large = inputs((1, 4, 2), 1, [[1, 0, 0, 0], [1, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1]])
    large["x"] = np.array([[[1.0, 0], [-1, 1], [2, -1], [0, 0]]])
    large["_weights"][:2], large["_biases"][:2] = [-3e4 * np.eye(2), np.eye(2)], 0
    yield Case("scores in the tens of thousands, of both signs, and some of exactly 0", large)
    yield Case(label("a batch"), inputs((2, 4, 3), 3, np.tri(4)[:, [2, 0, 3, 1]]))


FILL = "scores.masked_fill(~mask, -torch.inf)"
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
    {"self.output(": "("},
    """The output layer is never applied. Without it, each head could write only to its own slice of
    the token's vector.""",
)
exercise.mistake(
    "mask-ignored",
    {FILL: "scores"},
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
exercise.shared_mistake("scaled-without-the-root", {"d**0.5": "d**1"})
exercise.shared_mistake("scale-multiplied", {"d**0.5": "d**-0.5"})
exercise.shared_mistake("no-softmax", {".softmax(dim=-1)": ""})
exercise.shared_mistake("mask-added", {FILL: "scores + mask"})
exercise.shared_mistake(
    "masked-after-softmax", {FILL: "scores", " @ v": ".mul(1 if mask is None else mask) @ v"}
)
exercise.shared_mistake("mask-too-weak", {"-torch.inf": "-1e4"})
exercise.variant("mask-too-weak", {FILL: "scores - 1e4 * ~mask"})
exercise.shared_mistake(
    "unstable-softmax",
    {"scores.softmax(dim=-1)": "(scores.exp() / scores.exp().sum(dim=-1, keepdim=True))"},
)
ALLOWED = "scores.softmax(-1).mul(1 if mask is None else mask)"
RENORMALISED = f"{ALLOWED}.div({ALLOWED}.sum(-1, True))"
exercise.variant("unstable-softmax", {FILL: "scores", "scores.softmax(dim=-1)": RENORMALISED})
exercise.mistake(
    "hidden-scores-zeroed",
    {"-torch.inf": "0"},
    """The hidden scores are set to 0, or next to it. That is an ordinary score, whose exponential
    is 1, so the hidden keys still get weight.""",
)
MASKING, CAUSAL = "        if mask is", "torch.ones(time, time).tril().bool()"
exercise.mistake(
    "own-causal-mask",
    {MASKING: f"        mask = {CAUSAL}\n{MASKING}"},
    """The layer hides the future of its own accord. What is hidden is for the caller's mask alone
    to say: an encoder uses this same layer, and reads both ways.""",
)
exercise.variant(
    "own-causal-mask",
    {MASKING: f"        mask = {CAUSAL} if mask is None else mask\n{MASKING}"},
)
exercise.variant("own-causal-mask", {"not None:\n": f"not None:\n            mask = {CAUSAL}\n"})
exercise.mistake(
    "softmax-over-a-leading-axis",
    {"dim=-1": "dim=1"},
    """The softmax runs over the heads or the texts, which should not compete with one another.
    Each query's weights should sum to 1 over the keys.""",
)
exercise.variant("softmax-over-a-leading-axis", {"dim=-1": "dim=0"})
exercise.mistake(
    "heads-attend-to-heads",
    {"d).transpose(1, 2)": "d)"} | JOIN,
    """Time still comes before the heads when the scores are made, so each token's heads are
    compared with one another, and no token reads another.""",
)
exercise.mistake(
    "never-split",
    {"d = width // self.heads": "d = width", "self.heads, d)": "1, d)"},
    """The whole width is treated as one head, so every slice of a token gets the same weights.""",
)
exercise.mistake(
    "keys-as-values",
    {", self.value)": ", self.key)"},
    """The keys are averaged in place of the values, and the `value` layer goes unused. A key says
    when to read a token, and a value what it hands over.""",
)
exercise.mistake(
    "one-layer-for-all",
    {"layer(x)": "self.query(x)"},
    """The `query` layer makes the keys and the values too. Each has a layer of its own, so that
    what a token asks for can differ from what it offers.""",
)
exercise.mistake(
    "layers-not-registered",
    {
        "self.query, self.key, self.value, self.output = query, key, value, output": (
            "vars(self).update(query=query, key=key, value=value, output=output)"
        )
    },
    """The module does not own the layers that it was handed, so they would never be trained or
    saved with it. PyTorch does not look inside a plain list, tuple or dict, and a copy is another
    layer.""",
)
exercise.shared_mistake("gradient-cut", {" @ v": ".detach() @ v"})
exercise.shared_mistake(
    "gradient-wrong", {"= x.shape\n": "= x.shape\n        x = (x + x.detach()) / 2\n"}
)
exercise.mistake(
    "mask-makes-nan",
    {FILL: "scores + ~mask * float('-inf')"},
    """Masking turns every weight into NaN. Infinity is safe only as minus infinity, in place of a
    hidden score, before the softmax: 0 times infinity is NaN.""",
)
exercise.mistake(
    "scaled-by-the-heads",
    {"/ d**0.5": "/ self.heads**0.5"},
    """The scores are scaled by the number of heads. The scale belongs to the number of terms in
    each dot product.""",
)
exercise.mistake(
    "heads-interleaved",
    {
        "self.heads, d).transpose(1, 2)": "d, self.heads).permute(0, 3, 1, 2)",
        "mixed.transpose(1, 2)": "mixed.permute(0, 2, 3, 1)",
    },
    """The numbers are dealt out to the heads in turn, like cards. Each head should get one unbroken
    slice, which is what pretrained weights expect.""",
)
exercise.mistake(
    "remembers-the-mask",
    {MASKING: f"        mask = vars(self).setdefault('kept', mask)\n{MASKING}"},
    """The layer keeps something from one call to the next, such as a mask. Each call may bring
    another text and another mask.""",
)
exercise.shared_mistake("random", {" @ v": " @ nn.functional.dropout(v)"})
exercise.shared_mistake(
    "zero-scores-hidden", {FILL: "scores.masked_fill(scores * mask == 0, -torch.inf)"}
)
ODDS = "(scores - scores.max()).exp()"
exercise.variant(
    "unstable-softmax", {"scores.softmax(dim=-1)": f"{ODDS}.div({ODDS}.sum(-1, True))"}
)
exercise.variant(
    "masked-after-softmax",
    {FILL: "scores", "scores.softmax(dim=-1)": f"{ALLOWED}.div({ALLOWED}.sum(-1, True) + 1e-9)"},
)
exercise.harmless("The same axis, counted from the front.", "transpose(-1, 2)")
