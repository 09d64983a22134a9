r"""Learn the positions.

Write the module `LearnedPositions(context, width)`. It owns exactly one trainable table, of shape
`(context, width)`, with any starting values: the checker will put in its own.

`forward(x, start=0)` takes token vectors `(batch, time, width)` and returns them with each
position's row added. The first token stands at position `start`, the next at `start + 1`, and so
on. You may assume that they all fit in the table. Leave `x` unchanged.
"""

import torch
from torch import nn

from tfcourse.authoring import Case, Exercise
from tfcourse.checker import modules

exercise = Exercise(
    difficulty=1,
    minutes=10,
    hints=[
        "A plain tensor is not trained. `nn.Embedding` and `nn.Parameter` both make one that is.",
        "Which rows does a text of `time` tokens need, if it begins at `start`?",
        "Those rows have shape `(time, width)`. Broadcasting will add them to every text in the "
        "batch.",
    ],
)


@exercise.starter
class LearnedPositions(nn.Module):
    def __init__(self, context, width):
        super().__init__()
        raise NotImplementedError

    def forward(self, x, start=0):
        """(batch, time, width) to (batch, time, width)."""
        raise NotImplementedError


@exercise.solution
class Solution(nn.Module):
    """Wrapping the table in `nn.Parameter` registers it, so an optimiser finds it. A slice picks
    the rows, and broadcasting repeats them across the batch. Only those rows get a gradient, which
    is why a row that training never reaches stays random."""

    def __init__(self, context, width):
        super().__init__()
        self.rows = nn.Parameter(0.02 * torch.randn(context, width))

    def forward(self, x, start=0):
        time = x.shape[1]
        return x + self.rows[start : start + time]


@exercise.also_right
class WithEmbedding(nn.Module):
    def __init__(self, context, width):
        super().__init__()
        self.lookup = nn.Embedding(context, width)

    def forward(self, x, start=0):
        return self.lookup(start + torch.arange(x.size(1)))[None] + x


@exercise.also_right
class ByOneHotRows(nn.Module):
    def __init__(self, context, width):
        super().__init__()
        self.register_parameter("places", nn.Parameter(torch.zeros(context, width)))

    def forward(self, x, start=0):
        return x + torch.eye(len(self.places)).narrow(0, start, x.shape[1]) @ self.places


@exercise.driver
def drive(answer, x, table, start=None, _check=""):
    module, twin = modules.build_two(answer, *table.shape)
    trained = [each for each in module.parameters() if each.requires_grad]
    if (shapes := [tuple(each.shape) for each in trained]) != [table.shape]:
        raise modules.Unusable(
            f"The module should own one trainable table of shape {table.shape}, but its trainable "
            f"parameters are {shapes or 'missing'}."
            + " A plain tensor does not count: no optimiser would ever see it."
            * (not shapes),
            fault=["no-table", "table-shape", "more-tables"][min(len(shapes), 2)],
        )
    trained[0].data, x = modules.tensor(table), modules.tensor(x)
    given = {} if start is None else {"start": start}
    result = modules.forward(module, _check == "values", x=x, **given)
    if _check == "memory":
        modules.check_forgets(twin, module, result, [x, 0], [x[:, :1], start], [x, start])
    elif _check == "slopes":
        modules.check_slopes(module, x=x, start=start)
    return result


@exercise.cases
def cases(rng):
    tens, ones = 10.0 * torch.arange(1, 9).view(4, 2).numpy(), torch.ones(1, 2, 2).numpy()
    yield Case("two tokens, and no start given", {"x": ones, "table": tens})
    yield Case("a later start", {"x": ones, "start": 1, "table": tens, "_check": "values"})
    for label, shape, start, check in [
        ("one token for each text, in the last position", (2, 1, 4), 4, ""),
        ("as many texts as tokens", (2, 2, 4), 1, "memory"),
        ("a batch that fills the table", (2, 5, 3), 0, "slopes"),
        ("a random batch", (2, 3, 4), 2, "values"),
    ]:
        x, table = rng.normal(size=shape), rng.normal(size=(5, shape[-1]))
        yield Case(label, {"x": x, "start": start, "table": table, "_check": check})


ROWS = "start : start + time"
TIME = "        time = "
exercise.mistake(
    "start-ignored",
    {TIME: f"        start = 0\n{TIME}"},
    """The first token always gets row 0. When a model is fed a text in pieces, as it is when it
    writes, every piece would claim to be the beginning.""",
)
exercise.mistake(
    "one-row-for-all",
    {ROWS: "start"},
    """Every token gets the same row, so the tokens still cannot be told apart by position.""",
)
exercise.mistake(
    "stops-at-time",
    {ROWS: "start:time"},
    """The rows stop at `time`, however late they start, so there are too few of them.""",
)
exercise.mistake(
    "length-from-batch",
    {"x.shape[1]": "x.shape[0]"},
    """The number of rows comes from the batch axis. Time is the second axis of `x`.""",
)
exercise.mistake(
    "multiplied",
    {"x + ": "x * "},
    """The rows multiply the token vectors. They should be added to them.""",
)
exercise.variant("stops-at-time", {ROWS: "torch.arange(start, time)"})
exercise.variant("length-from-batch", {ROWS: "torch.arange(start, start + len(x))"})
exercise.mistake(
    "along-the-batch",
    {"x.shape[1]": "x.shape[0]", "time]": "time][:, None]"},
    """The rows are laid along the batch axis, so each text gets one position for all its tokens.
    Some published code puts time first, but here it is the second axis.""",
)
exercise.variant("along-the-batch", {"time]": "time][:, None]"})
exercise.variant(
    "along-the-batch",
    {"x.shape[1]": "x.shape[0]", f"{ROWS}]": "torch.arange(start, start + time)][:, None]"},
)
exercise.mistake(
    "length-from-width",
    {"x.shape[1]": "x.shape[2]"},
    """The number of rows comes from the width. Time is the second axis of `x`.""",
)
exercise.mistake(
    "one-row-late",
    {"        return ": "        start = start + 1\n        return "},
    """Every token gets the row after its own. Positions count from 0, as the table's rows do.""",
)
exercise.variant("one-row-late", {ROWS: "torch.arange(start, start + time) + 1"})
exercise.mistake(
    "tokens-dropped",
    {"x + ": ""},
    """Only the positions' rows are returned, so the model would know where each token stands, but
    not which token it is.""",
)
exercise.variant("tokens-dropped", {"x + ": "0 * x + "})
exercise.variant("tokens-dropped", {"x + ": "0 * x[:1] + "})
exercise.mistake(
    "tokens-scaled",
    {"return x ": "return x * x.shape[-1] ** 0.5 "},
    """The token vectors are multiplied by the root of the width. The 2017 transformer did that in
    its embedding, but this module should only add.""",
)
exercise.mistake(
    "concatenated",
    {"x + ": "torch.cat([x, ", "time]": "time].expand_as(x)], -1)"},
    """The rows are joined on to the token vectors, which doubles the width. They should be
    added.""",
)
exercise.mistake(
    "table-not-trainable",
    {"nn.Parameter": ""},
    """The module has nothing to train, so its positions would keep their starting values. A buffer,
    a frozen table and a table made in `forward` all stay as they are.""",
)
exercise.mistake(
    "table-shape",
    {"randn(context, width)": "randn(1, context, width)"},
    """The table has another shape than the one that a checkpoint would fill: a row for each
    position, as wide as a token's vector, and no other axis.""",
)
exercise.mistake(
    "shared-between-instances",
    {
        "self, context, width)": "self, context, width, made={})",
        "= nn.Parameter(": "= made.setdefault((context, width), nn.Parameter(",
        "width))\n": "width)))\n",
    },
    """Training one model would change another's positions. A class attribute or a default argument
    is made only once, where each instance needs a table of its own.""",
)
exercise.mistake(
    "remembers-the-position",
    {TIME: f"        start = vars(self).setdefault('first', start)\n{TIME}"},
    """The module keeps something from one call to the next, so a new text is affected by the last.
    The positions should follow from `start` and `x` alone.""",
)
exercise.mistake(
    "changes-its-input",
    {"return x + ": "x += ", "time]": "time]\n        return x"},
    """The positions are added in place, so the caller's token vectors are lost.""",
)
exercise.shared_mistake("gradient-cut", {"self.rows[": "self.rows.detach()["})
exercise.mistake(
    "gradient-wrong",
    {"self.rows[": "torch.cat([self.rows[:1].detach(), self.rows[1:]])["},
    """A gradient is incomplete or wrong, so training would go astray with no error. Every row that
    is used must learn: one that is detached does not, and nor does an embedding's
    `padding_idx`.""",
)
exercise.variant("length-from-width", {ROWS: "torch.arange(start, start + x.shape[2])"})
exercise.shared_mistake("random", {"self.rows[": "nn.functional.dropout(self.rows)["})
exercise.harmless("The starting values are free.", "nn.Parameter(")
