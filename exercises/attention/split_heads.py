r"""Split into heads.

Write `split_heads(x, heads)`, which turns `(batch, time, width)` into
`(batch, heads, time, width / heads)`. Head 0 gets the first `width / heads` numbers of every
token, head 1 the next, and so on, as in the picture. The width is a multiple of `heads`.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=5,
    hints=[
        "`reshape` never changes the order of the numbers. It only changes where the brackets go.",
        "Take two steps. First cut the last axis in two, and leave the other axes where they are.",
        "You now have `(batch, time, heads, width / heads)`. Two axes have to change places.",
    ],
)


@exercise.starter
def split_heads(x, heads):
    """(batch, time, width) to (batch, heads, time, width / heads)."""
    raise NotImplementedError


@exercise.solution
def solution(x, heads):
    """The reshape cuts each token's vector into slices, and moves nothing. Swapping two axes then
    gathers each head's slices from all the tokens. A single reshape to the final shape would
    deal out whole tokens instead."""
    batch, time, width = x.shape
    sliced = x.reshape(batch, time, heads, width // heads)
    return sliced.swapaxes(1, 2)


@exercise.also_right
def split_and_stack(x, heads):
    return np.stack(np.split(x, heads, axis=2), axis=1)


@exercise.also_right
def by_slicing(x, heads):
    d = x.shape[2] // heads
    return np.array([[row[:, h * d : (h + 1) * d] for h in range(heads)] for row in x])


@exercise.cases
def cases(rng):
    yield Case("two tokens, two heads", {"x": np.arange(8.0).reshape(1, 2, 4), "heads": 2})
    yield Case("one head", {"x": rng.normal(size=(2, 3, 4)), "heads": 1})
    yield Case("one token", {"x": np.arange(6.0).reshape(1, 1, 6), "heads": 3})
    yield Case("one number for each head", {"x": rng.normal(size=(2, 3, 5)), "heads": 5})
    yield Case("every axis a different length", {"x": rng.normal(size=(2, 5, 12)), "heads": 3})


SWAP, CUT = "swapaxes(1, 2)", "x.reshape(batch, time, heads, width // heads)"
exercise.mistake(
    "reshape-alone",
    {"time, heads, width": "heads, time, width", ".swapaxes(1, 2)": ""},
    """The shape is right, but a reshape alone keeps the numbers in their old order. Head 0 gets all
    of the early tokens instead of a slice of every token, so later tokens turn up at earlier
    positions, behind the back of any mask.""",
)
exercise.mistake(
    "heads-after-time",
    {".swapaxes(1, 2)": ""},
    """The heads axis comes after time. Attention works on the last two axes, so it would compare
    heads with heads instead of tokens with tokens.""",
)
exercise.mistake(
    "interleaved",
    {"heads, width // heads": "width // heads, heads", "swapaxes(1, 2)": "transpose(0, 3, 1, 2)"},
    """The columns are dealt out to the heads in turn, like cards. A model could be trained that
    way, but published weights expect each head to take one unbroken slice.""",
)
exercise.mistake(
    "heads-before-batch",
    {"swapaxes(1, 2)": "transpose(2, 0, 1, 3)"},
    """The heads axis comes first. Batch should stay first, so that a mask with one row for each
    text still lines up.""",
)
exercise.variant(
    ["interleaved", "heads-after-time"],
    {"heads, width // heads": "width // heads, heads", SWAP: "swapaxes(2, 3)"},
)
exercise.variant(
    ["interleaved", "heads-before-batch"],
    {"heads, width // heads": "width // heads, heads", SWAP: "transpose(3, 0, 1, 2)"},
)
exercise.variant("heads-before-batch", {SWAP: "swapaxes(0, 2)"})
exercise.mistake(
    "reshaped-then-swapped",
    {"time, heads, width": "heads, time, width"},
    """The reshape goes straight to the final shape, which deals whole tokens out to the heads, and
    the swap then leaves time before the heads. A reshape may only cut an axis where it stands.""",
)
exercise.mistake(
    "sizes-exchanged",
    {"heads, width // heads": "width // heads, heads"},
    """The number of heads and the width of a head have changed places: there are `width / heads`
    slices, of `heads` numbers each.""",
)
exercise.mistake(
    "time-last",
    {SWAP: "transpose(0, 2, 3, 1)"},
    """Time is the last axis. Attention expects each head to have a row for each token, with that
    token's numbers along it.""",
)
exercise.mistake(
    "heads-last",
    {SWAP: "swapaxes(2, 3)"},
    """The heads axis comes last. Attention works on the last two axes and treats all those before
    them alike, so the heads belong beside the batch.""",
)
exercise.mistake(
    "time-first",
    {SWAP: "swapaxes(0, 1)"},
    """Time has moved to the front. Batch should stay first: it is the heads that must pass
    time.""",
)
exercise.variant("time-first", {SWAP: "transpose(1, 2, 0, 3)"})
exercise.mistake(
    "swapped-then-reshaped",
    {CUT: "x.swapaxes(1, 2)", "sliced.swapaxes(1, 2)": "sliced.reshape(batch, heads, time, -1)"},
    """Each head has its own numbers, but they are spread over the wrong tokens. Time and width
    changed places before the width was cut, and a reshape does not change them back.""",
)
exercise.mistake(
    "heads-folded-into-batch",
    {SWAP: f"{SWAP}.reshape(batch * heads, time, -1)"},
    """The heads are folded into the batch axis. Some libraries do that, but here they have an axis
    of their own.""",
)
exercise.variant(
    "heads-folded-into-batch", {SWAP: "transpose(2, 0, 1, 3).reshape(batch * heads, time, -1)"}
)
exercise.mistake(
    "texts-mixed",
    {SWAP: "transpose(2, 0, 1, 3).reshape(batch, heads, time, -1)"},
    """The heads are stacked before the batch, and then reshaped as if they came after it. That is
    right for one text, but in a batch each gets slices of the others.""",
)
exercise.mistake(
    "slices-overlap",
    {CUT: "x[..., np.arange(heads)[:, None] + np.arange(width // heads)]"},
    """Each head's slice starts one column after the last one's, so they overlap. A slice should
    start where the one before it ends.""",
)
exercise.mistake(
    "same-slice",
    {CUT: "np.stack([x[..., : width // heads]] * heads, 2)"},
    """Every head gets the same slice, so the rest of each token's vector is never read.""",
)
exercise.variant("same-slice", {CUT: "np.stack([x[..., -(width // heads) :]] * heads, 2)"})
exercise.mistake(
    "not-cut",
    {CUT: "np.stack([x] * heads, 2)"},
    """Every head gets a copy of the whole vector. The heads should share the width out, so that
    together they cost no more than one.""",
)
exercise.mistake(
    "whole-numbers",
    {"x.reshape": "x.astype(int).reshape"},
    """The numbers lose their fractions, as they do when they are written into an array of
    integers.""",
)
