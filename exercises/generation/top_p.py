r"""Cut off the tail.

Write `top_p(probs, p)`. `probs` is one distribution, a 1-D array that sums to 1, and `p` is above 0
and at most 1.

Keep the fewest likeliest tokens whose probabilities add up to **at least** `p`, and set the others
to 0. Return the result rescaled to sum to 1, with the tokens in their original order. No two tokens
tie at the cut.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=2,
    minutes=12,
    points=2,
    ready_made=["TopPLogitsWarper"],
    hints=[
        "Sort from likeliest to least likely, and look at the running total. `np.argsort` tells "
        "you where each came from.",
        "With 0.5, 0.41 and 0.09, and `p = 0.9`, two tokens stay: the first alone does not "
        "reach 0.9.",
        "A token stays if the tokens before it have not yet reached `p`.",
    ],
)


@exercise.starter
def top_p(probs, p):
    """(vocab,) to (vocab,)."""
    raise NotImplementedError


@exercise.solution
def solution(probs, p):
    """A token is needed exactly when those likelier than it fall short. That keeps the one which
    crosses the line, and so always keeps at least one."""
    order = np.argsort(-probs)
    before = np.cumsum(probs[order]) - probs[order]
    kept = np.zeros_like(probs)
    kept[order] = np.where(before < p, probs[order], 0)
    return kept / kept.sum()


@exercise.also_right
def one_at_a_time(probs, p):
    chosen = {}
    for token in sorted(range(len(probs)), key=lambda i: -probs[i]):
        chosen[token] = probs[token]
        if sum(chosen.values()) >= p:
            break
    return [chosen.get(i, 0) / sum(chosen.values()) for i in range(len(probs))]


@exercise.also_right
def by_threshold(probs, p):
    ranked = np.sort(probs.astype("float32"))[::-1]
    last = min(np.searchsorted(ranked.cumsum(), p), len(ranked) - 1)
    cut = probs * (probs.astype("float32") >= ranked[last])
    return cut / cut.sum()


@exercise.cases
def cases(rng):
    for label, probs, p in [
        ("the second token crosses p", [0.5, 0.41, 0.09], 0.9),
        ("out of order", [0.1, 0.6, 0.05, 0.25], 0.8),
        ("one token is enough", [0.2, 0.7, 0.1], 0.5),
        ("p is reached exactly", [0.125, 0.5, 0.375], 0.875),
        ("p is 1", [0.25, 0.125, 0.625], 1.0),
        ("p is 1, and rounding leaves the total just short", [0.7, 0.2, 0.1], 1.0),
        ("p is missed by a hair", [0.25, 0.1, 0.5, 0.15], 0.75002),
        ("a tiny p, and an impossible token", [0.3, 0.0, 0.7], 0.001),
        ("a tie away from the cut", [0.5, 0.2, 0.2, 0.03, 0.07], 0.92),
        ("only one token", [1.0], 0.5),
    ]:
        yield Case(label, {"probs": np.array(probs), "p": p})
    for size in (7, 12):
        counts = rng.choice(np.arange(1, 70), size - 1, replace=False)
        probs = rng.permutation([*counts, 1000 - counts.sum()]) / 1000
        p = round(float(1 - counts.sum() / 1000 * rng.uniform(0.2, 0.7)), 3) + 0.0005
        yield Case("a random distribution", {"probs": probs, "p": p})
    # Tied tokens stand at their sorted places, so that no mistake depends on how ties are sorted.
    flat = np.array([0.04, *[0.015] * 63, 0.003, 0.012])
    yield Case("a flat distribution, where most tokens stay", {"probs": flat, "p": 0.995})


exercise.mistake(
    "drops-the-crossing-token",
    {"before < p": "(np.cumsum(probs[order]) <= p) | (before == 0)"},
    """The token that takes the total past `p` is dropped, so what is kept falls short of `p`.""",
)
exercise.mistake(
    "may-keep-nothing",
    {"before < p": "np.cumsum(probs[order]) <= p"},
    """Only tokens whose running total stays within `p` are kept. That drops the one that crosses
    it, and drops them all when the likeliest does so by itself.""",
)
exercise.mistake(
    "one-too-many-at-the-line",
    {"before < p": "before <= p"},
    """When the total is exactly `p`, one more token is kept. Reaching `p` is enough.""",
)
exercise.mistake(
    "left-sorted",
    {"kept[order] =": "kept[:] ="},
    """The result is still sorted. A probability's place is its token's id, so each must go back to
    where it came from.""",
)
exercise.mistake(
    "sorted-twice",
    {"kept[order] =": "kept[np.argsort(order)] ="},
    """The sorting order is applied a second time, which does not undo it. Assign to the sorted
    places, or invert the order first.""",
)
exercise.mistake(
    "not-rescaled",
    {" / kept.sum()": ""},
    """What is kept is not rescaled, so the probabilities no longer sum to 1.""",
)
exercise.mistake(
    "least-likely-first",
    {"-probs)": "probs)"},
    """Tokens are taken from the least likely upwards. `np.argsort` sorts in rising order.""",
)
exercise.variant(
    "drops-the-crossing-token", {"before < p": "(np.cumsum(probs[order]) < p) | (before == 0)"}
)
exercise.variant("may-keep-nothing", {"before < p": "np.cumsum(probs[order]) < p"})
exercise.variant(
    "sorted-twice",
    {
        "kept[order] = np.where(": "kept[:] = np.where((",
        ", probs[order], 0)": ")[order], probs, 0)",
    },
)
exercise.mistake(
    "choice-left-sorted",
    {"kept[order] =": "kept[:] =", "probs[order], 0": "probs, 0"},
    """The choice of what to keep is made in sorted order, but applied to the unsorted tokens. The
    lowest ids stay, however unlikely they are.""",
)
exercise.mistake(
    "never-sorted",
    {"np.argsort(-probs)": "np.arange(len(probs))"},
    """The running total goes through the tokens in the order of their ids, which says nothing of
    how likely they are.""",
)
exercise.mistake(
    "always-one-too-many",
    {"before < p": "np.r_[0, before[:-1]] < p"},
    """One more token is kept after `p` has been reached. The token that crosses the line is the
    last one needed.""",
)
exercise.mistake(
    "total-never-reaches-p",
    {"before < p": "np.arange(len(probs)) <= np.argmax(np.cumsum(probs[order]) >= p)"},
    """This relies on some running total passing the test against `p`. When `p` is 1, rounding can
    leave even the last one just short, and then every token should stay.""",
)
exercise.variant(
    "total-never-reaches-p",
    {"before < p": "np.arange(len(probs)) <= np.flatnonzero(np.cumsum(probs[order]) >= p)[0]"},
)
exercise.variant(
    ["one-too-many-at-the-line", "total-never-reaches-p"],
    {"before < p": "np.arange(len(probs)) <= np.argmax(np.cumsum(probs[order]) > p)"},
)
exercise.variant(
    ["one-too-many-at-the-line", "total-never-reaches-p"],
    {"before < p": "np.arange(len(probs)) <= np.flatnonzero(np.cumsum(probs[order]) > p)[0]"},
)
exercise.mistake(
    "each-token-against-p",
    {"before < p": "probs[order] >= p"},
    """Each token's own probability is held against a threshold. `p` is a target for their total, so
    the cut depends on the whole distribution.""",
)
exercise.variant("each-token-against-p", {"before < p": "probs[order] >= 1 - p"})
exercise.mistake(
    "tail-kept",
    {"before < p": "before >= p"},
    """The unlikely tokens are kept, and the likely ones removed. Check whether your mask marks what
    stays or what goes.""",
)
exercise.mistake(
    "divided-by-p",
    {"kept.sum()": "p"},
    """The result is divided by `p`. What is kept usually adds up to more than that, so it does not
    sum to 1.""",
)
exercise.mistake(
    "rescaled-by-softmax",
    {"    return kept": "    kept = np.exp(kept) * (kept > 0)\n    return kept"},
    """The result goes through a softmax. These are probabilities already, and not logits, so that
    flattens their proportions.""",
)
exercise.variant(
    "rescaled-by-softmax", {"    return kept": "    kept = np.exp(kept)\n    return kept"}
)
exercise.mistake(
    "tokens-removed",
    {"return kept": "return kept[kept > 0]"},
    """The dropped tokens are removed, and not set to 0. A probability's place is its token's id, so
    the length must not change.""",
)
exercise.variant(["may-keep-nothing", "tail-kept"], {"before < p": "np.cumsum(probs[order]) > p"})
