r"""Turn logits into probabilities.

Write `softmax(logits)`. The input has shape `(..., vocab)`: any number of leading axes, then one
logit for each token. Return probabilities of the same shape, which sum to 1 along the last axis.

It must also work when logits are as large as 1000 or as small as -1000, although
`np.exp(1000)` overflows. Here, as in every exercise, leave the inputs unchanged.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=5,
    ready_made=["softmax", "log_softmax"],
    hints=[
        "Exponentiate, then divide each row by its own sum. `axis=-1` names the last axis.",
        "`keepdims=True` leaves a summed axis in place with length 1, so it lines up for division.",
        "Adding one number to a whole row leaves its softmax unchanged. Which number would make "
        "the largest logit in each row 0?",
    ],
)


@exercise.starter
def softmax(logits):
    """(..., vocab) logits to (..., vocab) probabilities."""
    raise NotImplementedError


@exercise.solution
def solution(logits):
    """Subtracting a row's maximum divides the top and the bottom of the fraction by the same
    number, so the result is unchanged. But the largest exponential is now exactly 1: nothing
    overflows, and the sum is never 0."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    weights = np.exp(shifted)
    return weights / weights.sum(axis=-1, keepdims=True)


@exercise.also_right
def in_log_space(logits):
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1)[..., None])


@exercise.also_right
def row_by_row(logits):
    def one(row):
        weights = np.exp((row - max(row)).astype(np.float32))
        return weights / sum(weights)

    return np.apply_along_axis(one, -1, logits)


@exercise.cases
def cases(rng):
    yield Case("one row", {"logits": np.array([0.0, 1.0, 3.0])})
    yield Case("two rows", {"logits": np.array([[0.0, 0.0], [1.0, 3.0]])})
    yield Case("large logits", {"logits": np.array([1000.0, 999.0])})
    yield Case("large logits and a small one", {"logits": np.array([998.0, 0.0, 1000.0])})
    yield Case("very low logits", {"logits": np.array([-1000.0, -999.0])})
    yield Case("rows far apart", {"logits": np.array([[1000.0, 999.0], [-999.0, -1000.0]])})
    yield Case("both extremes in a row", {"logits": np.array([-1000.0, 1000.0, -1000.0])})
    yield Case("a vocabulary of one token", {"logits": np.array([[2.0], [-1.0]])})
    far = np.array([[[1000.0, 998.0], [-997.0, -1000.0]]])
    yield Case("a batch of one, with rows far apart", {"logits": far})
    yield Case("a random table", {"logits": rng.normal(0, 2, (3, 5))})
    yield Case("a random batch", {"logits": rng.normal(0, 2, (2, 3, 4))})
    yield Case("four axes", {"logits": rng.normal(0, 2, (2, 1, 2, 3))})


TOP, TOTAL = "logits.max(axis=-1, keepdims=True)", "weights.sum(axis=-1, keepdims=True)"
NO_SHIFT, ONE_MAXIMUM = {f" - {TOP}": ""}, {TOP: "logits.max()"}
exercise.habit(NO_SHIFT)
exercise.mistake(
    "overflow",
    NO_SHIFT,
    """Large logits overflow to infinity, and infinity over infinity is NaN. One such NaN in
    training spreads to every weight. Only the differences within a row matter, so you are free to
    make its numbers smaller first.""",
)
exercise.mistake(
    "one-maximum-for-all-rows",
    ONE_MAXIMUM,
    """Every row is shifted by the largest logit in the whole array. A row far below it underflows
    to zeros, and 0/0 is NaN. Each row needs a shift of its own.""",
)
exercise.mistake(
    "sum-over-everything",
    {TOTAL: "weights.sum()"},
    """The whole array sums to 1, not each row. Every row is a separate prediction, and must be a
    distribution by itself.""",
)
exercise.mistake(
    "first-axis",
    {"axis=-1": "axis=0"},
    """The probabilities sum to 1 down the first axis, so positions compete with each other. It is
    the tokens of the vocabulary, along the last axis, that should compete.""",
)
exercise.mistake(
    "sum-loses-its-axis",
    {TOTAL: "weights.sum(axis=-1)"},
    """Each column is divided by a row's sum. Summing removes the last axis, and broadcasting then
    lines the sums up with the columns. The summed axis has to stay, with length 1.""",
)
exercise.mistake(
    "not-normalised",
    {f" / {TOTAL}": ""},
    """The exponentials are positive, but they do not sum to 1, so they are not yet
    probabilities.""",
)
exercise.mistake(
    "shift-too-small",
    {"logits.max(": "logits.mean("},
    """Each row is shifted, but some logits stay far above zero, as they do after subtracting the
    mean, the minimum or the first. When a row holds both extremes, they still overflow.""",
)
exercise.variant("first-axis", {"sum(axis=-1": "sum(axis=0"})
exercise.mistake(
    "shift-too-large",
    {TOP: f"np.maximum({TOP}, 0)"},
    """A row of very low logits is not raised, so all of its exponentials round to zero, and 0/0 is
    NaN. That happens when the shift ignores signs, or is never allowed below 0.""",
)
exercise.mistake(
    "clipped",
    {f"logits - {TOP}": "logits.clip(-500, 500)"},
    """The logits are clipped. That stops the overflow, but logits beyond the limit all become
    equal, and the differences between them were what mattered.""",
)
exercise.variant("clipped", {f"logits - {TOP}": "logits.clip(None, 500)"})
exercise.mistake(
    "second-axis",
    {"axis=-1": "axis=1"},
    """This works along axis 1, which is the vocabulary only when there are exactly two axes. The
    vocabulary is always the last axis, however many come before it.""",
)
exercise.variant("second-axis", {"axis=-1": "axis=min(1, logits.ndim - 1)"})
exercise.variant("second-axis", {"sum(axis=-1": "sum(axis=1"})
exercise.mistake(
    "maximum-loses-its-axis",
    {TOP: "logits.max(axis=-1)"},
    """Each column is shifted by a row's maximum. Taking the maximum removes the last axis, and
    broadcasting then lines the maxima up with the columns. That axis has to stay, with length
    1.""",
)
exercise.mistake(
    "maximum-of-each-column",
    {"max(axis=-1": "max(axis=0"},
    """The maximum is taken down the first axis, so the logits of one row are shifted by different
    amounts. Only a shift that the whole row shares leaves its probabilities unchanged.""",
)
exercise.mistake(
    "divided-by-the-maximum",
    {"logits - ": "logits / "},
    """The logits are divided by their maximum. That changes the gaps between them, and so the
    probabilities. Only adding or subtracting leaves the gaps as they are.""",
)
exercise.mistake(
    "shifted-after-the-exponential",
    {"= logits - ": "= np.exp(logits) - ", "np.exp(shifted)": "shifted"},
    """The maximum is subtracted after the exponential. By then any overflow has happened, and the
    subtraction changes the proportions. Look at where the bracket closes.""",
)
exercise.mistake(
    "only-the-top-shifted",
    {"weights.sum(": "np.exp(logits).sum("},
    """The top of the fraction is shifted, but the sum underneath is not, so the rows do not sum to
    1. The shift cancels only if both have it.""",
)
exercise.mistake(
    "divided-by-the-logits",
    {"weights.sum(": "logits.sum("},
    """The exponentials are divided by the sum of the logits. To come out summing to 1, numbers must
    be divided by their own sum.""",
)
exercise.variant("divided-by-the-logits", {"weights.sum(": "shifted.sum("})
exercise.mistake(
    "divided-by-the-mean",
    {"weights.sum(": "weights.mean("},
    """Each row averages 1, where it should sum to 1.""",
)
exercise.mistake(
    "no-exponential",
    {"np.exp(shifted)": "logits"},
    """The logits are divided by their sum with no exponential. A logit can be negative and a
    probability cannot, so they must be made positive first.""",
)
exercise.variant("no-exponential", {"np.exp(shifted)": "shifted"})
exercise.mistake(
    "order-reversed",
    {"np.exp(shifted)": "np.exp(-shifted)"},
    """The sign inside the exponential is reversed, so the lowest logit gets the highest
    probability.""",
)
exercise.mistake(
    "log-probabilities",
    {f"weights / {TOTAL}": f"shifted - np.log({TOTAL})"},
    """These are the logarithms of the probabilities. A loss wants those, but here the probabilities
    themselves are asked for.""",
)
exercise.variant("log-probabilities", {f"weights / {TOTAL}": f"np.log(weights / {TOTAL})"})
exercise.mistake(
    "axes-dropped",
    {f"weights / {TOTAL}": f"np.squeeze(weights / {TOTAL})"},
    """Axes of length 1 are dropped. The result must keep the shape of the input, even for a batch
    of one.""",
)
exercise.mistake(
    "guard-in-place-of-a-shift",
    {f" - {TOP}": "", TOTAL: f"({TOTAL} + 1e-9)"},
    """Large logits overflow and give NaN, and very low ones give zeros. A small number added to the
    sum only hides the 0/0. Only the differences within a row matter, so you are free to bring its
    numbers near zero first.""",
)
exercise.variant("shift-too-small", {"logits.max(": "logits.min("})
exercise.variant("shift-too-small", {TOP: "logits[..., :1]"})
