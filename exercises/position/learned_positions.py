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
def drive(answer, x, table, start=None):
    module = modules.build(answer, *table.shape)
    shapes = [tuple(each.shape) for each in module.parameters() if each.requires_grad]
    if shapes != [table.shape]:
        raise modules.Unusable(
            f"The module should own one trainable table of shape {table.shape}, but its trainable "
            f"parameters are {shapes or 'missing'}. A plain tensor does not count: no optimiser "
            "would ever see it."
        )
    next(module.parameters()).data = modules.tensor(table)
    given = {} if start is None else {"start": start}
    return modules.forward(module, x=modules.tensor(x), **given)


@exercise.cases
def cases(rng):
    tens, ones = 10.0 * torch.arange(1, 9).view(4, 2).numpy(), torch.ones(1, 2, 2).numpy()
    yield Case("two tokens, and no start given", {"x": ones, "table": tens})
    yield Case("a later start", {"x": ones, "start": 1, "table": tens})
    for time, start in [(5, 0), (3, 2)]:
        x, table = rng.normal(size=(2, time, 4)), rng.normal(size=(5, 4))
        yield Case("a random batch", {"x": x, "start": start, "table": table})


ROWS = "start : start + time"
exercise.mistake(
    "start-ignored",
    {ROWS: ":time"},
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
    {"x + self": "x * self"},
    """The rows multiply the token vectors. They should be added to them.""",
)
exercise.harmless("The starting values are free.", "nn.Parameter(")
