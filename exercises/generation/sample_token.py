r"""Draw a token.

Write `sample_token(probs, draw)`. `probs` is one row of probabilities, and `draw` is the random
number, already drawn: at least 0, and less than 1. Return, as an integer, the index of the first
token at which the running total of `probs` **exceeds** `draw`.

A real row has some 50,000 entries, which is too many to add up afresh for each token. Many may be
exactly 0, and rounding in float32 can leave their total a little short of 1. If no running total
exceeds `draw`, return the last token whose probability is above 0. Leave `probs` unchanged.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise
from tfcourse.checker.running import Unusable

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


@exercise.driver
def drive(answer, probs, draw, _split=1):
    token = answer(probs.repeat(_split) / _split if _split > 1 else probs, draw)
    if isinstance(token, float | np.floating):
        raise Unusable(f"It returned the float {token:.4g}, where a token's index is an integer.")
    return token


@exercise.cases
def cases(rng):
    for label, probs, draw in [
        ("a draw in the second stretch", [0.2, 0.3, 0.5], 0.4),
        ("a draw in the first stretch", [0.2, 0.5, 0.3], 0.1),
        ("a draw in the last stretch", [0.5, 0.2, 0.3], 0.9),
        ("a draw just short of a total", [0.25, 0.25, 0.5], 0.499999),
        ("a draw that equals a total", [0.25, 0.25, 0.5], 0.5),
        ("a draw of 0", [0.0, 0.0, 0.5, 0.5], 0.0),
        ("zeros in the middle", [0.25, 0.0, 0.0, 0.5, 0.25], 0.3),
        ("a total short of 1", [0.2, 0.5, 0.299], 0.9995),
        ("a total short of 1, and zeros", [0.2, 0.0, 0.5, 0.299, 0.0, 0.0], 0.9995),
        ("a draw that float32 would round to 1", [0.25, 0.5, 0.249, 0.0], 0.999999999),
    ]:
        yield Case(label, {"probs": np.array(probs, dtype="float32"), "draw": draw})
    # Powers of two add up exactly, in any precision.
    inputs = {"probs": np.array([0.5, 0.0, 0.5], dtype="float32"), "draw": 0.75 + 2**-16}
    yield Case("49,152 tokens: each of these is split into 16,384", {**inputs, "_split": 2**14})
    for size in (6, 9, 30):
        # In thousandths, with a draw half way between two, so that rounding decides nothing.
        probs = rng.multinomial(1000, rng.dirichlet(np.ones(size))) / 1000
        draw = (2 * int(rng.integers(1000)) + 1) / 2000
        yield Case("random probabilities", {"probs": probs.astype("float32"), "draw": draw})


GUARDED, LAST = "min(reached, last)", "np.flatnonzero(probs)[-1]"
exercise.mistake(
    "equal-is-enough",
    {"<= draw": "< draw"},
    """A total that only equals the draw is taken to exceed it. It must be strictly greater: that is
    the rule that keeps a draw of 0 from picking a token whose probability is 0.""",
)
exercise.variant("equal-is-enough", {"totals <= draw": "(totals < draw) | (totals == 0)"})
exercise.mistake(
    "runs-off-the-end",
    {GUARDED: "reached"},
    """When rounding leaves the last total at or below the draw, the index is one past the end of
    the vocabulary. That is rare, and so it would crash a model only now and then.""",
)
exercise.mistake(
    "falls-back-on-the-last",
    {LAST: "len(probs) - 1"},
    """When no total exceeds the draw, the very last token is chosen, even if its probability is 0.
    It should be the last one that is possible.""",
)
exercise.mistake(
    "falls-back-on-the-first",
    {GUARDED: "reached % len(probs)"},
    """When no total exceeds the draw, token 0 is chosen, which may be impossible. That is what
    `argmax` gives when every entry is False, so this needs a rule of its own.""",
)
exercise.mistake(
    "falls-back-on-the-likeliest",
    {GUARDED: "reached if reached <= last else probs.argmax()"},
    """When no total exceeds the draw, the likeliest token is chosen. The draw lies at the far end
    of the line, so it should be the last token that is possible.""",
)
exercise.mistake(
    "falls-back-on-minus-one",
    {GUARDED: "reached if reached <= last else -1"},
    """When no total exceeds the draw, the result is -1, which is no token's id. It should be the
    index of the last token that is possible.""",
)
exercise.mistake(
    "draw-rounded-to-one",
    {GUARDED: f"{GUARDED} * (np.float32(draw) < 1)"},
    """A draw very near 1 gives token 0. Rescaling the totals to end at 1 is not enough, since in
    float32 such a draw is 1 as well, and then no total exceeds it.""",
)
exercise.mistake(
    "comparison-reversed",
    {GUARDED: "0 if totals[0] < draw else last"},
    """This looks for the first total that is below the draw. It should be the first above it.""",
)
exercise.mistake(
    "no-running-total",
    {"np.sum(totals <= draw)": "np.append(probs > draw, True).argmax()"},
    """The draw is compared with each probability by itself. The stretches lie end to end, so each
    one ends at the total of all the probabilities up to and including its own.""",
)
exercise.variant("no-running-total", {"np.sum(totals <= draw)": "np.argmax(probs > draw)"})
exercise.mistake(
    "one-too-early",
    {"<= draw)": "<= draw) - 1"},
    """This is the last token whose total the draw has reached. The draw lies in the stretch of the
    token after that.""",
)
exercise.mistake(
    "one-too-late",
    {"np.sum(totals": "1 + np.sum(totals"},
    """This is the token after the right one. Indices count from 0, and a token's running total
    includes its own probability.""",
)
exercise.variant("one-too-late", {"np.cumsum(probs)": "np.cumsum(probs) - probs"})
exercise.mistake(
    "sorted-first",
    {
        "    totals =": '    order = np.argsort(-probs, kind="stable")\n'
        "    probs = probs[order]\n    totals =",
        GUARDED: f"order[{GUARDED}]",
    },
    """The tokens are sorted by probability first, as for top-p. That samples fairly too, but it
    gives another token for the same draw. Here they stay in the order of their ids.""",
)
exercise.mistake(
    "zeros-not-counted",
    {"    totals =": "    probs = probs[probs > 0]\n    totals ="},
    """The index counts only the tokens whose probability is above 0. A token's id is its place in
    the whole row, zeros included.""",
)
exercise.mistake(
    "softmax-again",
    {"np.cumsum(probs)": "np.cumsum(np.exp(probs) / np.exp(probs).sum())"},
    """The row is put through a softmax. It holds probabilities already, and a second softmax makes
    them nearly equal.""",
)
exercise.mistake(
    "greedy",
    {GUARDED: "probs.argmax()"},
    """This is always the likeliest token, whatever the draw, which is greedy decoding.""",
)
exercise.harmless("NumPy's integers are indices too.", "return min(reached, last)")
