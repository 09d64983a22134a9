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
