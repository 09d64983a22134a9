r"""Add the positions.

Write `add_positions(x, table, positions)`, which adds to each token's vector the table's row for
its position. `x` is `(batch, time, width)`, `table` is `(context, width)`, and the result has the
shape of `x`.

`positions` holds integers, `(batch, time)`, each less than `context`. Do not assume that they run
0, 1, 2 and so on. A model that is writing may be handed only its newest token, and in a batch each
text has positions of its own, which can repeat. Leave the inputs unchanged.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=3,
    hints=[
        "This is chapter 1's lookup again, with positions in the place of ids.",
        "The lookup already has the shape of `x`. `+` makes a new array, and `+=` does not.",
    ],
)


@exercise.starter
def add_positions(x, table, positions):
    """x: (batch, time, width). table: (context, width). positions: (batch, time)."""
    raise NotImplementedError


@exercise.solution
def solution(x, table, positions):
    """A position is looked up just as a token's id is. Since the two vectors are added, the width
    stays the same, and what follows can read both what a token is and where it stands."""
    return x + table[positions]


@exercise.also_right
def one_token_at_a_time(x, table, positions):
    out = x.astype(float)
    for text, row in enumerate(positions):
        for token, position in enumerate(row):
            out[text, token] += table[position]
    return out


@exercise.also_right
def with_one_hot_rows(x, table, positions):
    chosen = positions[..., None] == np.arange(len(table))
    return np.einsum("btc,cw->btw", chosen, table) + x


@exercise.cases
def cases(rng):
    table = np.array([[10.0], [20.0], [30.0], [40.0]])
    for label, positions in [
        ("a text from its start", [[0, 1]]),
        ("one token, later in a text", [[2]]),
        ("two texts, with positions of their own", [[0, 0, 1], [1, 2, 3]]),
    ]:
        x = np.arange(1.0, np.size(positions) + 1).reshape(len(positions), -1, 1)
        yield Case(label, {"x": x, "table": table, "positions": np.array(positions)})
    inputs = {"x": np.zeros((1, 2, 2)), "table": np.array([[1.0, 2.0], [3.0, 5.0]])}
    yield Case("a width of 2", {**inputs, "positions": np.array([[1, 0]])})
    inputs = {"x": np.zeros((1, 2, 1)), "table": np.arange(1024.0)[:, None] % 10}
    yield Case("late in GPT-2's 1,024 rows", {**inputs, "positions": np.array([[515, 1023]])})
    for label, batch, time, width, context in [
        ("random vectors", 1, 3, 2, 5),
        ("one new token in each text", 3, 1, 2, 6),
        ("more tokens than rows", 2, 4, 2, 3),
        ("a batch", 2, 5, 4, 9),
    ]:
        x = rng.normal(size=(batch, time, width)).astype("float32")
        table = rng.normal(size=(context, width)).astype("float32")
        positions = rng.integers(context, size=(batch, time))
        yield Case(label, {"x": x, "table": table, "positions": positions})


ROWS = "[positions]"
exercise.mistake(
    "starts-at-zero",
    {ROWS: "[: x.shape[1]]"},
    """Every text is given rows 0, 1, 2 and so on, whatever `positions` says. A model that is handed
    only its newest token would then take each one for the first.""",
)
exercise.mistake(
    "first-text-for-all",
    {ROWS: "[positions[0]]"},
    """Every text is given the first text's positions. Each has a row of its own in `positions`.""",
)
exercise.mistake(
    "counts-on-from-the-first",
    {ROWS: "[positions[:, :1] + np.arange(x.shape[1])]"},
    """Only a text's first position is read, and the rest are counted on from it. Positions can
    repeat, as they do under padding, so each one has to be read.""",
)
exercise.variant(
    "counts-on-from-the-first",
    {f"table{ROWS}": "np.stack([table[row[0] : row[0] + len(row)] for row in positions])"},
)
exercise.variant(
    ["first-text-for-all", "counts-on-from-the-first"],
    {ROWS: "[positions[0, 0] : positions[0, 0] + x.shape[1]]"},
)
exercise.mistake(
    "one-row-too-far",
    {ROWS: "[positions + 1]"},
    """Each token gets the row after its own. Position 0 has row 0, so nothing needs adding.""",
)
exercise.mistake(
    "counted-from-one",
    {"table[positions": "np.roll(table, 1, axis=0)[positions"},
    """Each token gets the row before its own. Positions count from 0, just as rows do.""",
)
exercise.mistake(
    "tokens-lost",
    {"x + ": ""},
    """These are the position vectors alone. Without `x`, the model would know where each token
    stands, but not what it is.""",
)
exercise.mistake(
    "number-added",
    {f"table{ROWS}": "positions[..., None]"},
    """The position itself is added, which was the chapter's first try. Here it only says which row
    of the table to add.""",
)
exercise.variant("number-added", {f"table{ROWS}": "positions"})
exercise.mistake(
    "multiplied",
    {"x + ": "x * "},
    """The two vectors are multiplied. They should be added.""",
)
exercise.mistake(
    "joined",
    {f"x + table{ROWS}": f"np.concatenate([x, table{ROWS}], axis=-1)"},
    """The two vectors are set side by side, which doubles the width. They should be added, and
    share the same dimensions.""",
)
exercise.mistake(
    "tokens-scaled",
    {"return x": "return x * x.shape[-1] ** 0.5"},
    """The token vectors are first multiplied by the root of the width. That goes with the sinusoids
    of 2017. GPT-2 and BERT add the two as they are.""",
)
