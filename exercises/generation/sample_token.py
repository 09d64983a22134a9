r"""Draw a token.

Write `sample_token(probs, draw)`. `probs` is one row of probabilities, and `draw` is the random
number, already drawn: at least 0, and less than 1. Return, as an integer, the index of the first
token at which the running total of `probs` **exceeds** `draw`.

A real row has some 50,000 entries in float32, of which many may be exactly 0, and rounding can
leave its total a little short of 1. If no running total exceeds `draw`, return the last token whose
probability is above 0. Leave `probs` unchanged.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=6,
    hints=[
        "`np.cumsum` gives the running totals, which are the right-hand ends of the stretches.",
        "A total that only equals `draw` does not exceed it. That is what keeps a token of "
        "probability 0 from being chosen when `draw` is 0.",
        "Deal separately with a draw beyond the last total. `np.flatnonzero` lists the places "
        "where an array is not 0.",
    ],
)


@exercise.starter
def sample_token(probs, draw):
    """probs: (vocab,). draw: a number in [0, 1). Returns a token's index."""
    raise NotImplementedError


@exercise.solution
def solution(probs, draw):
    """Totals never fall, so the number of them that the draw has reached is the index of the first
    that it has not. A token of probability 0 repeats the total before it, and is passed over. The
    sliver that rounding leaves at the end goes to the last token that is possible."""
    totals = np.cumsum(probs)
    reached = np.sum(totals <= draw)
    last = np.flatnonzero(probs)[-1]
    return int(min(reached, last))


@exercise.also_right
def by_walking(probs, draw):
    total = 0.0
    for token, chance in enumerate(probs.tolist()):
        if chance > 0:
            total, chosen = total + chance, token
            if total > draw:
                break
    return chosen


@exercise.also_right
def by_scaling_the_draw(probs, draw):
    ends = np.add.accumulate(probs, dtype=float)
    return np.searchsorted(ends, draw * ends[-1], side="right")


@exercise.cases
def cases(rng):
    for label, probs, draw in [
        ("a draw in the second stretch", [0.2, 0.3, 0.5], 0.4),
        ("a draw in the first stretch", [0.2, 0.5, 0.3], 0.1),
        ("a draw in the last stretch", [0.5, 0.2, 0.3], 0.9),
        ("a draw that equals a total", [0.25, 0.25, 0.5], 0.5),
        ("a draw of 0", [0.0, 0.0, 0.5, 0.5], 0.0),
        ("a total short of 1", [0.333, 0.333, 0.333], 0.9995),
        ("a total short of 1, and zeros", [0.333, 0.0, 0.333, 0.333, 0.0, 0.0], 0.9995),
    ]:
        yield Case(label, {"probs": np.array(probs), "draw": draw})
    for size in (6, 9, 30):
        # In thousandths, with a draw half way between two, so that rounding decides nothing.
        probs = rng.multinomial(1000, rng.dirichlet(np.ones(size))) / 1000
        draw = (2 * int(rng.integers(1000)) + 1) / 2000
        yield Case("random probabilities", {"probs": probs.astype("float32"), "draw": draw})
