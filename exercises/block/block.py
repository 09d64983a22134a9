r"""Build your own block.

Write GPT-2's block as a PyTorch module, `Block(width, attention)`. `attention` is a ready-made
module, such as your `SelfAttention`, which you call as `attention(x, mask)`. Make the rest
yourself:

- two `nn.LayerNorm` with their default `eps`, one for each sublayer, placed pre-norm;
- an MLP of two `nn.Linear` with biases, four times as wide in the middle, with the **tanh form** of
  GELU between them.

`forward(x, mask=None)` maps `(batch, time, width)` to the same shape, and leaves `x` unchanged. It
hands `mask` to attention as it is, even None. Every weight must be trainable, attention's too.
Name the attributes as you like: the checker finds your layers, and puts its own weights in them. It
uses eval mode, so you may add dropout or leave it out.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from tfcourse.authoring import Case, Exercise
from tfcourse.checker import modules

exercise = Exercise(
    difficulty=2,
    minutes=15,
    points=3,
    ready_made=["TransformerEncoderLayer", "TransformerDecoderLayer"],
    hints=[
        "Create every layer in `__init__` and store it on `self`. `forward` only calls them.",
        'PyTorch\'s GELU is the exact form unless you pass `approximate="tanh"`.',
        "`forward` is your `pre_norm_block` again, with the mask handed on to attention.",
    ],
)


@exercise.starter
class Block(nn.Module):
    def __init__(self, width, attention):
        super().__init__()
        raise NotImplementedError

    def forward(self, x, mask=None):
        """(batch, time, width) to (batch, time, width)."""
        raise NotImplementedError


@exercise.solution
class Solution(nn.Module):
    """`__init__` makes everything that has weights, and `forward` is the two equations. Only
    attention gets the mask, because nothing else in the block looks at another token."""

    def __init__(self, width, attention):
        super().__init__()
        self.attention = attention
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width),
            nn.GELU(approximate="tanh"),
            nn.Linear(4 * width, width),
        )

    def forward(self, x, mask=None):
        h = x + self.attention(self.norm1(x), mask)
        return h + self.mlp(self.norm2(h))


@exercise.also_right
class InAnotherOrder(nn.Module):
    def __init__(self, d, mixer):
        super().__init__()
        self.narrow, self.widen = nn.Linear(d * 4, d), nn.Linear(d, d * 4)
        self.late, self.early, self.mixer = nn.LayerNorm(d), nn.LayerNorm(d), mixer

    def forward(self, stream, allowed=None):
        stream = self.mixer(self.early(stream), mask=allowed) + stream
        return self.narrow(F.gelu(self.widen(self.late(stream)), approximate="tanh")) + stream


@exercise.also_right
class AsAListOfSublayers(nn.Module):
    def __init__(self, width, attention):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.parts = nn.ModuleList(
            [attention, nn.Linear(width, 4 * width), nn.Linear(4 * width, width)]
        )

    def forward(self, x, mask=None):
        attend, up, down = self.parts
        x = x + attend(self.norms[0](x), mask)
        z = up(self.norms[1](x))
        return x + down(z * torch.sigmoid(1.5957691 * (z + 0.044715 * z**3)))


@exercise.driver
def drive(answer, x, mask, _weights, _training=False):
    masks = []

    class Averaging(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain = nn.Parameter(torch.tensor(1.0))

        def forward(self, x, mask=None):
            masks.append(mask)
            everything = torch.ones(x.shape[1], x.shape[1])
            seen = everything if mask is None else mask.float().reshape(everything.shape)
            return self.gain * torch.sin(seen / seen.sum(dim=1, keepdim=True).clamp(min=1) @ x)

    x, mask, attention = modules.tensor(x), modules.tensor(mask), Averaging()
    block, twin = modules.build_two(answer, x.shape[-1], attention)
    for kind, names in [(nn.LayerNorm, ["norm1", "norm2"]), (nn.Linear, ["up", "down"])]:
        for layer, name in zip(modules.layers_in_use(block, kind, 2, x, mask), names, strict=True):
            modules.fill(layer, **_weights[name])
    norms = [each for each in (*block.modules(), *twin.modules()) if isinstance(each, nn.LayerNorm)]
    for norm in norms:
        if _training and norm.eps != 1e-5:
            raise modules.Unusable(f"One of your norms has `eps={norm.eps}`.", "other-eps")
        norm.eps = 1e-5  # so that the other cases can still show a slip in the values
    if masks and (got := masks[-1]) is not None:
        if mask is None and got.all():
            raise modules.Unusable("The mask is None, but attention gets one.", "mask-invented")
        if mask is not None and (got.dtype, got.shape) != (mask.dtype, mask.shape):
            raise modules.Unusable(
                f"The mask is boolean, of shape {tuple(mask.shape)}, but attention gets "
                f"`{got.dtype}` values, of shape {tuple(got.shape)}.",
                "mask-converted",
            )
    result = modules.forward(block, x=x, mask=mask)
    if _training:
        modules.check_parameters(block, attention=attention)
        modules.check_forgets(twin, block, result, [-x, mask.T], [x, mask])
        modules.check_slopes(block, x=x, mask=mask)
    return result


@exercise.cases
def cases(rng):
    for label, shape, mask, training in [
        ("two tokens", (1, 2, 3), None, False),
        ("one token", (1, 1, 3), None, False),
        ("a mask that is not causal", (1, 3, 3), [[0, 1, 1], [1, 1, 0], [1, 0, 0]], True),
        ("a causal mask", (1, 3, 3), np.tri(3), False),
        ("a batch", (3, 2, 4), np.tri(2), False),
    ]:
        d = shape[-1]
        shapes = {"norm1": (d,), "norm2": (d,), "up": (4 * d, d), "down": (d, 4 * d)}
        weights = {
            name: {"weight": rng.normal(0, 0.8, size), "bias": rng.normal(0, 0.5, size[0])}
            for name, size in shapes.items()
        }
        if label == "one token":  # at -2.7, where the two forms of GELU differ most
            weights["up"] = {"weight": weights["up"]["weight"] / 20, "bias": np.full(4 * d, -2.7)}
            weights["down"]["weight"] = 10 * abs(weights["down"]["weight"])
        mask = None if mask is None else np.array(mask, dtype=bool)
        inputs = {"x": rng.normal(size=shape), "mask": mask, "_weights": weights}
        yield Case(
            f"{label}, with random weights in your layers", {**inputs, "_training": training}
        )


GELU, EXACT = 'nn.GELU(approximate="tanh")', {'approximate="tanh"': ""}
FIRST, SECOND = "x + self.attention(self.norm1(x), mask)", "h + self.mlp(self.norm2(h))"
exercise.habit(EXACT)
exercise.mistake(
    "exact-gelu",
    EXACT,
    """The MLP uses PyTorch's default, the exact GELU. GPT-2 was trained with the tanh form, which
    PyTorch offers as an option.""",
)
exercise.mistake(
    "relu",
    {GELU: "nn.ReLU()"},
    """The MLP uses ReLU, as the 2017 transformer did. GPT-2's block uses GELU.""",
)
exercise.mistake(
    "no-activation",
    {GELU: "nn.Identity()"},
    """Nothing stands between the MLP's two layers. Two linear layers in a row are one linear layer,
    so the extra width buys nothing.""",
)
exercise.mistake(
    "activation-on-the-output",
    {"4 * width, width),": f"4 * width, width), {GELU},"},
    """GELU is applied after the second layer as well. The MLP could then hardly write a negative
    number to the stream.""",
)
exercise.mistake(
    "mask-not-passed",
    {", mask)": ")"},
    """The mask never reaches attention. A decoder made of this block would read the future, and its
    training loss would look wonderful.""",
)
exercise.mistake(
    "post-norm",
    {FIRST: "self.norm1(x + self.attention(x, mask))", SECOND: "self.norm2(h + self.mlp(h))"},
    """This is a post-norm block: the norms are applied to the sums. GPT-2 applies them to what each
    sublayer reads.""",
)
exercise.mistake(
    "adds-to-the-normalised",
    {"h = x + ": "h = self.norm1(x) + ", "return h + ": "return self.norm2(h) + "},
    """Each result is added to the normalised copy, not to the stream. Take care that a norm's
    output does not overwrite the stream's variable.""",
)
exercise.mistake(
    "stale-residual",
    {"return h + ": "return x + "},
    """The MLP's result is added to the block's original input, so what attention wrote drops out of
    the stream.""",
)
exercise.mistake(
    "no-residuals",
    {"h = x + ": "h = ", "return h + ": "return "},
    """Each sublayer replaces the stream instead of adding to it.""",
)
exercise.variant(
    ["post-norm", "no-residuals"],
    {FIRST: "self.norm1(self.attention(x, mask))", SECOND: "self.norm2(self.mlp(h))"},
)
exercise.mistake(
    "one-residual-missing",
    {"h = x + ": "h = "},
    """One of the two sublayers replaces the stream instead of adding to it, so the direct path
    through the block is broken.""",
)
exercise.variant("one-residual-missing", {"return h + ": "return "})
exercise.mistake(
    "one-adds-to-the-normalised",
    {"h = x + ": "h = self.norm1(x) + "},
    """One sublayer's result is added to the normalised copy, not to the stream. Take care that a
    norm's output does not overwrite the stream's variable.""",
)
exercise.variant("one-adds-to-the-normalised", {"return h + ": "return self.norm2(h) + "})
exercise.mistake(
    "mlp-reads-the-input",
    {"self.mlp(self.norm2(h))": "self.mlp(self.norm2(x))"},
    """The MLP reads the block's input, so it never sees what attention has just written. GPT-J
    runs the two side by side like this, but GPT-2 runs one after the other.""",
)
exercise.mistake(
    "norm-on-the-result",
    {
        "self.attention(self.norm1(x), mask)": "self.norm1(self.attention(x, mask))",
        "self.mlp(self.norm2(h))": "self.norm2(self.mlp(h))",
    },
    """The norms are applied to what each sublayer writes. GPT-2 applies them to what it reads.""",
)
exercise.mistake(
    "mlp-first",
    {FIRST: "x + self.mlp(self.norm1(x))", SECOND: "h + self.attention(self.norm2(h), mask)"},
    """The MLP runs before attention. It should come second, to work on what attention gathered.""",
)
exercise.mistake(
    "other-activation",
    {GELU: "nn.Tanh()"},
    """This is another activation than GPT-2's. The tanh form of GELU is an approximation that has a
    tanh inside it, and PyTorch's GELU offers it as an option.""",
)
exercise.variant("other-activation", {GELU: "nn.SiLU()"})
exercise.mistake(
    "activation-misplaced",
    {f"{GELU},": "", "4 * width, width),": f"4 * width, width), {GELU},"},
    """GELU comes after the second linear layer. With nothing between them, the two are one linear
    layer, and the extra width buys nothing.""",
)
START, CAUSAL = "        h = ", "torch.ones(x.shape[1], x.shape[1]).tril().bool()"
exercise.mistake(
    "own-causal-mask",
    {START: f"        mask = {CAUSAL}\n{START}"},
    """The block hides the future of its own accord. What is hidden is for the caller's mask alone
    to say: an encoder is made of these same blocks, and reads both ways.""",
)
for made in [
    f"{CAUSAL} if mask is None else mask",
    f"{CAUSAL} if mask is None else mask.tril()",
    "None if mask is None else mask.tril()",
]:
    exercise.variant("own-causal-mask", {START: f"        mask = {made}\n{START}"})
exercise.mistake(
    "mask-inverted",
    {", mask)": ", None if mask is None else ~mask)"},
    """The mask is inverted on its way to attention, which then reads just what it should not.""",
)
exercise.mistake(
    "mask-converted",
    {START: f"        mask = None if mask is None else mask.float()\n{START}"},
    """The mask is converted on its way to attention, which expects it as the caller gave it.""",
)
NORMS = "nn.LayerNorm(width), nn.LayerNorm(width)"
exercise.mistake(
    "one-norm-for-both",
    {NORMS: "[nn.LayerNorm(width)] * 2"},
    """One norm's weights serve both sublayers, which each need a gain and a bias of their own.
    Using a layer twice, or repeating it in a list, does not make a second one.""",
)
exercise.mistake(
    "norm-missing",
    {"self.norm2(h)": "h"},
    """Only one `nn.LayerNorm` is called. Each of the two sublayers should read the stream through
    its own, or what it sees grows with the depth of the model.""",
)
exercise.mistake(
    "extra-norm",
    {
        "self.mlp = ": "self.last = nn.LayerNorm(width)\n        self.mlp = ",
        SECOND: f"self.last({SECOND})",
    },
    """There are more norms than sublayers. GPT-2 has a final norm, but only once, after the last
    block.""",
)
exercise.mistake(
    "mlp-width",
    {"4 * width": "2 * width"},
    """The MLP is not four times as wide in the middle as the stream is at its two ends.""",
)
exercise.mistake(
    "no-biases",
    {"4 * width, width)": "4 * width, width, bias=False)"},
    """A layer has no bias. Later models often leave them out, but GPT-2's weights include them.""",
)
exercise.mistake(
    "made-in-forward",
    {"self.norm1(x)": "nn.LayerNorm(x.shape[-1])(x)"},
    """A layer is made inside `forward`, so every call gets a new one, which has learned
    nothing.""",
)
exercise.mistake(
    "attention-not-registered",
    {"self.attention = attention": "self.given = [attention]", "self.attention(": "self.given[0]("},
    """The block does not own its attention, which would never be trained or saved with it.
    PyTorch does not look inside a plain list, tuple or dict, and a copy is another module.""",
)
exercise.mistake(
    "layers-not-registered",
    {"self.mlp = nn.Sequential(": "vars(self)['mlp'] = nn.Sequential("},
    """The block calls layers that it does not own, so they would never be trained or saved with
    it. PyTorch does not look inside a plain list, tuple or dict.""",
)
exercise.mistake(
    "shared-between-blocks",
    {
        "width, attention)": "width, attention, made={})",
        NORMS: f"made.setdefault(width, ({NORMS}))",
    },
    """Every block would share these weights. A class attribute or a default argument is made only
    once, where each instance needs layers of its own.""",
)
exercise.mistake(
    "changes-its-input",
    {"h = x + ": "h = x\n        h += "},
    """The stream is changed in place. The backward pass needs its earlier values too.""",
)
exercise.mistake(
    "frozen",
    {"= attention\n": "= attention.requires_grad_(False)\n"},
    """Some weights are frozen, so they would keep their starting values however long you train.""",
)
exercise.shared_mistake("gradient-cut", {"self.norm2(h)": "self.norm2(h).detach()"})
exercise.shared_mistake("gradient-wrong", {"h = x + ": "h = x.detach() + "})
exercise.mistake(
    "overwrites-the-stream",
    {f"return {SECOND}": "h += self.mlp(self.norm2(h))\n        return h"},
    """The stream is changed in place after a layer has read it, so the block cannot be trained.""",
)
exercise.mistake(
    "one-norm-after",
    {FIRST: "self.norm1(x + self.attention(x, mask))"},
    """One of the norms is applied to the sum, as in a post-norm block. GPT-2 applies both to what
    the sublayer reads.""",
)
exercise.variant("one-norm-after", {SECOND: "self.norm2(h + self.mlp(h))"})
exercise.mistake(
    "mask-invented",
    {START: f"        mask = torch.ones(2 * x.shape[1:2]) > 0 if mask is None else mask\n{START}"},
    """The block makes up a mask when it is given none. What None means is for attention to say.""",
)
exercise.mistake(
    "other-eps",
    {"nn.LayerNorm(width)": "nn.LayerNorm(width, eps=1e-6)"},
    """A norm has another `eps` than PyTorch's default, which is also GPT-2's. Other models do use
    other values, but trained weights expect the one that they were trained with.""",
)
exercise.mistake(
    "norms-without-weights",
    {"LayerNorm(width)": "LayerNorm(width, elementwise_affine=False)"},
    """A norm has no gain and no bias. GPT-2's norms learn both.""",
)
exercise.shared_mistake("random", {"self.norm2(h)": "F.dropout(self.norm2(h))"})
