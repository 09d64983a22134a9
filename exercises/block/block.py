r"""Build your own block.

Write GPT-2's block as a PyTorch module, `Block(width, attention)`. `attention` is a ready-made
module, such as your `SelfAttention`, which you call as `attention(x, mask)`. Make the rest
yourself:

- two `nn.LayerNorm`, one for each sublayer, placed pre-norm;
- an MLP of two `nn.Linear` with biases, four times as wide in the middle, with the **tanh form** of
  GELU between them.

`forward(x, mask=None)` maps `(batch, time, width)` to the same shape, and leaves `x` unchanged.
Name the attributes as you like: the checker finds your layers, and puts its own weights in them.
"""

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
def drive(answer, x, mask, _weights):
    class Averaging(nn.Module):
        def forward(self, x, mask=None):
            seen = torch.ones(x.shape[1], x.shape[1]) if mask is None else mask.float()
            return torch.sin(seen / seen.sum(dim=1, keepdim=True) @ x)

    x, mask = modules.tensor(x), modules.tensor(mask)
    block = modules.build(answer, x.shape[-1], Averaging())
    for kind, names in [(nn.LayerNorm, ["norm1", "norm2"]), (nn.Linear, ["up", "down"])]:
        for layer, name in zip(modules.layers_in_use(block, kind, 2, x, mask), names, strict=True):
            modules.fill(layer, **_weights[name])
    return modules.forward(block, x=x, mask=mask)


@exercise.cases
def cases(rng):
    for label, shape, masked in [
        ("two tokens", (1, 2, 3), False),
        ("a causal mask", (1, 2, 3), True),
        ("a batch", (2, 5, 4), True),
    ]:
        _, time, d = shape
        shapes = {"norm1": (d,), "norm2": (d,), "up": (4 * d, d), "down": (d, 4 * d)}
        weights = {
            name: {"weight": rng.normal(0, 0.8, size), "bias": rng.normal(0, 0.5, size[0])}
            for name, size in shapes.items()
        }
        mask = torch.ones(time, time).tril().bool().numpy() if masked else None
        inputs = {"x": rng.normal(size=shape), "mask": mask, "_weights": weights}
        yield Case(f"{label}, with random weights in your layers", inputs)


GELU, EXACT = 'nn.GELU(approximate="tanh")', {'approximate="tanh"': ""}
FIRST, SECOND = "x + self.attention(self.norm1(x), mask)", "h + self.mlp(self.norm2(h))"
exercise.habit(EXACT)
exercise.mistake(
    "exact-gelu",
    EXACT,
    """Very close: this is PyTorch's default, the exact GELU. GPT-2 was trained with the tanh form,
    which PyTorch offers as an option.""",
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
    {SECOND: 'h + F.gelu(self.mlp(self.norm2(h)), approximate="tanh")'},
    """GELU is applied after the second layer as well. The MLP could then hardly write a negative
    number to the stream.""",
)
exercise.mistake(
    "mask-not-passed",
    {"self.norm1(x), mask)": "self.norm1(x))"},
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
