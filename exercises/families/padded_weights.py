r"""One empty text spoils the batch.

`padded_weights(scores, real)` turns attention scores, `(batch, queries, keys)`, into weights of the
same shape. `real` is boolean, `(batch, keys)`, and False at padding, which must get no weight.

Training with this version goes well for hours, and then every parameter turns to NaN in one step.
That step's batch held a text with no real tokens at all.

Mend it. A query with nothing to read should get weights of all zeros, and every other query's
should still sum to 1, even when its scores are in the tens of thousands, of either sign.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    kind="find the bug",
    difficulty=2,
    minutes=8,
    hints=[
        "Follow a row that is all padding through each line. What is `-inf - (-inf)`?",
        "A large negative number in place of `-inf` gets rid of the NaN. What weights does that "
        "row have then?",
    ],
)


@exercise.starter
def padded_weights(scores, real):
    """(batch, queries, keys) and (batch, keys) to (batch, queries, keys)."""
    hidden = np.where(real[:, None, :], scores, -np.inf)
    odds = np.exp(hidden - hidden.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@exercise.solution
def solution(scores, real):
    """Infinity minus infinity is NaN, and one NaN in the loss reaches every gradient. A finite
    stand-in gives the empty row even weights, and multiplying by the mask then clears them."""
    hidden = np.where(real[:, None, :], scores, -1e30)
    odds = np.exp(hidden - hidden.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True) * real[:, None, :]


@exercise.also_right
def text_by_text(scores, real):
    out = np.zeros(scores.shape)
    for text, keep in enumerate(real):
        if keep.any():
            kept = scores[text][:, keep]
            out[text][:, keep] = np.exp(kept - np.logaddexp.reduce(kept, axis=1)[:, None])
    return out


@exercise.also_right
def guarded(scores, real):
    top = scores.max(-1, keepdims=True, where=real[:, None], initial=-1e9)
    odds = np.exp(np.minimum(scores - top, 0)) * real[:, None]
    return odds / np.maximum(odds.sum(-1, keepdims=True), 1)


@exercise.cases
def cases(rng):
    for label, scores, real in [
        ("one padded key", [[[0.0, 0.0, 5.0]]], [[1, 1, 0]]),
        ("nothing but padding", [[[1.0, 2.0]]], [[0, 0]]),
        ("very low scores", [[[-90000.0, -90001.0, 50000.0]]], [[1, 1, 0]]),
        ("very low scores, and no padding", [[[-5000.0, -5002.0]]], [[1, 1]]),
        ("very high scores", [[[5000.0, 5001.0]]], [[1, 1]]),
        ("two queries far apart", [[[5000.0, 5001.0], [-5000.0, -5002.0]]], [[1, 1]]),
        ("one key, padded in one text", [[[3.0]], [[3.0]]], [[1], [0]]),
        ("a square table", rng.normal(size=(1, 3, 3)), [[0, 1, 1]]),
        ("a batch", rng.normal(size=(3, 2, 4)), [[1, 1, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]]),
    ]:
        yield Case(label, {"scores": np.array(scores), "real": np.array(real, dtype=bool)})


CLEAR, HIDE = " * real[:, None, :]", "np.where(real[:, None, :], scores, -1e30)"
TOP, TOTAL = "hidden.max(axis=-1, keepdims=True)", "odds.sum(axis=-1, keepdims=True)"
GUARDED = {TOTAL: f"np.maximum({TOTAL}, 1e-300)"}
exercise.mistake(
    "reads-the-padding",
    {CLEAR: ""},
    """The NaN is gone, but the empty text now spreads its attention over its padding. A softmax
    always shares out a whole 1, however low the scores are.""",
)
exercise.mistake(
    "stand-in-too-high",
    {"-1e30": "-1e4"},
    """Padding wins when the real scores are very low. Either the number that stands in for minus
    infinity is too high, or the largest score is taken before the padding is hidden.""",
)
exercise.mistake(
    "overflows",
    {
        "hidden - hidden.max(axis=-1, keepdims=True)": "hidden",
        "odds.sum(axis=-1, keepdims=True)": "(odds.sum(axis=-1, keepdims=True) + 1e-12)",
    },
    """The largest score is no longer subtracted, so scores far from zero overflow, or all round to
    nothing.""",
)
exercise.variant("reads-the-padding", {CLEAR: "", HIDE: "scores - 1e9 * ~real[:, None, :]"})
exercise.variant(
    ["stand-in-too-high", "reads-the-padding"],
    {CLEAR: "", HIDE: "scores - 1e4 * ~real[:, None, :]"},
)
exercise.variant("overflows", {f" - {TOP}": ""})
exercise.mistake(
    "maximum-includes-padding",
    {TOP: "scores.max(axis=-1, keepdims=True)"},
    """The padding is removed only after the largest score is taken. If a padded key has by far the
    largest, all the real weights round to zero. And an empty text still divides 0 by 0, which is
    NaN.""",
)
exercise.mistake(
    "padding-scores-zeroed",
    {"-1e30": "0"},
    """The padding's scores are set to 0. But 0 is an ordinary score, whose exponential is 1, so the
    padding still takes a share from the real keys.""",
)
exercise.mistake(
    "hidden-after-softmax",
    {HIDE: "scores"},
    """The padding takes part in the softmax, so it takes a share, and the weights of the real keys
    sum to less than 1.""",
)
exercise.mistake(
    "one-maximum-for-all-rows",
    {TOP: "hidden.max()", **GUARDED},
    """Several queries are shifted by one largest score. A query whose scores are far below it
    underflows to zeros, as if it had nothing to read. Each needs a shift of its own.""",
)
exercise.variant("one-maximum-for-all-rows", {TOP: "hidden.max()"})
exercise.mistake(
    "low-scores-not-raised",
    {TOP: f"np.maximum({TOP}, 0)", **GUARDED},
    """The shift is never below 0, so a row of very low scores is not raised, and all its weights
    round to zero. Only an empty row needs a shift other than its largest score.""",
)
exercise.mistake(
    "clipped",
    {"scores, -1e30": "scores.clip(-50, 50), -1e30"},
    """The scores are clipped. Those beyond the limit all become equal, and the differences between
    them were what mattered.""",
)
exercise.mistake(
    "whole-batch-cleared",
    {CLEAR: f"{CLEAR} * real.any(1).all()"},
    """One empty text clears the weights of the whole batch. The other texts should keep theirs.""",
)
exercise.mistake(
    "only-an-empty-batch",
    {"-1e30": "-np.inf if real.any() else -1e29"},
    """A batch that is all padding gets zeros, but an empty text beside a real one is still NaN.
    Each text needs a test of its own.""",
)
exercise.mistake(
    "first-key-decides",
    {CLEAR: " * real[:, :1, None]"},
    """A text is taken to be empty when its first key is padding. Padding can stand on the left of
    real tokens too.""",
)
exercise.mistake(
    "padded-texts-cleared",
    {CLEAR: " * real.all(1)[:, None, None]"},
    """A text with any padding at all gets weights of zero. Only a text with no real token
    should.""",
)
exercise.mistake(
    "empty-texts-kept",
    {CLEAR: " * ~real[:, None, :]"},
    """The weights of the real keys are cleared, and those of the padding are kept. `real` is True
    at the keys to keep.""",
)
exercise.mistake(
    "total-too-large",
    {TOTAL: f"({TOTAL} + 1)"},
    """The number that guards the division is large enough to matter, so the weights of a text with
    real tokens sum to less than 1.""",
)
exercise.variant("total-too-large", {TOTAL: f"({TOTAL} + 1e-3)"})
exercise.mistake(
    "overflow-hidden",
    {f" - {TOP}": "", "return odds": "return np.nan_to_num(odds", CLEAR: f"{CLEAR})"},
    """Scores far from zero give weights of all zeros, even for real keys. The largest score is no
    longer subtracted, and replacing every NaN hides the overflow too.""",
)
exercise.harmless("Any huge negative number serves.", "e+30", "e+29")
