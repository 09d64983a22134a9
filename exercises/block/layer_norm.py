r"""Normalise each token.

Write `layer_norm(x, gain, bias, eps=1e-5)` from the chapter's formula. `x` is `(..., width)`, and
`gain` and `bias` are `(width,)`. Each token's vector, along the last axis, is normalised by its own
mean and variance. The variance is the mean of the squared differences from the mean.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=10,
    ready_made=["layer_norm"],
    hints=[
        "You need two numbers for each token: its mean and its variance, both over the last axis.",
        "`keepdims=True` keeps those numbers lined up with the tokens that they came from.",
        "Follow the formula's order: centre, divide by a root that has `eps` inside it, multiply "
        "by the gain, and add the bias last.",
    ],
)


@exercise.starter
def layer_norm(x, gain, bias, eps=1e-5):
    """x: (..., width). gain, bias: (width,). Returns (..., width)."""
    raise NotImplementedError


@exercise.solution
def solution(x, gain, bias, eps=1e-5):
    """Both means run over the last axis alone, so no token's result depends on any other token.
    With `eps` under the root, a vector whose numbers are all equal comes out as the bias, not as
    0/0."""
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = (centred**2).mean(axis=-1, keepdims=True)
    normal = centred / np.sqrt(variance + eps)
    return normal * gain + bias


@exercise.also_right
def row_by_row(x, gain, bias, eps=1e-5):
    rows = [(row - row.mean()) * (row.var() + eps) ** -0.5 for row in x.reshape(-1, len(gain))]
    return (bias + gain * np.reshape(rows, x.shape)).astype(np.float32)


@exercise.also_right
def from_moments(x, gain, bias, eps=1e-5):
    first, second = (np.mean(x**power, -1)[..., None] for power in (1, 2))
    return gain * (x - first) / np.sqrt(second - first**2 + eps) + bias


@exercise.cases
def cases(rng):
    plain = {"gain": np.ones(2), "bias": np.zeros(2)}
    yield Case("one token", {"x": np.array([1.0, -1.0]), **plain})
    yield Case("tiny numbers", {"x": np.array([0.001, -0.001]), **plain})
    yield Case("two tokens", {"x": np.array([[1.0, 3.0], [10.0, 30.0]]), **plain})
    learned = {"gain": np.array([2.0, 3.0]), "bias": np.array([10.0, 20.0])}
    yield Case("a gain and a bias", {"x": np.array([1.0, -1.0]), **learned})
    yield Case("a large eps", {"x": np.array([1.0, -1.0]), **plain, "eps": 3.0})
    yield Case("equal numbers", {"x": np.array([5.0, 5.0]), **learned})
    learned = {"gain": np.array([0.5, -2.0, 1.0]), "bias": np.array([1.0, 0.0, -1.0])}
    yield Case("three tiny numbers", {"x": np.array([0.001, 0.002, 0.006]), **learned})
    x = np.array([[[[0.001, 0.002, 0.006]]]])
    yield Case("four axes, and an eps of zero", {"x": x, **learned, "eps": 0.0})
    learned = {"gain": rng.normal(size=5), "bias": rng.normal(size=5)}
    yield Case("a random batch", {"x": rng.normal(1, 3, (2, 3, 5)), **learned})


OUTSIDE = {"np.sqrt(variance + eps)": "(np.sqrt(variance) + eps)"}
exercise.mistake(
    "variance-n-minus-1",
    {"(centred**2).mean(": "centred.var(ddof=1, "},
    """The variance is divided by n - 1. That correction is for estimating a population from a
    sample (and is the default of `torch.var`), but here the n numbers are all there is. Every
    output comes out too small, so trained weights would meet inputs of the wrong size.""",
)
exercise.mistake(
    "eps-outside-the-root",
    OUTSIDE,
    """`eps` is added to the standard deviation, outside the root. It belongs with the variance,
    inside. Ordinary inputs hide the difference, but a nearly constant vector gets magnified far
    more than it should be.""",
)
# Public code often makes these two together, so they are recognised beside a third.
exercise.variant(
    ["variance-n-minus-1", "eps-outside-the-root"],
    {"(centred**2).mean(": "x.var(ddof=1, ", **OUTSIDE},
)
exercise.mistake(
    "no-eps",
    {" + eps": ""},
    """`eps` is not used. A token whose numbers are all equal has no variance, and gives 0/0.""",
)
exercise.mistake(
    "eps-fixed",
    {"+ eps": "+ 1e-5"},
    """`eps` is always the same number, whatever the argument says. Real models differ in it.""",
)
exercise.variant("eps-fixed", {"+ eps": "+ 1e-6"})
exercise.variant("eps-fixed", {"+ eps": "+ 1e-8"})
exercise.mistake(
    "no-root",
    {"np.sqrt(": "("},
    """The vector is divided by its variance, not by the root of it. Doubling the input then halves
    the output, when it should make no difference.""",
)
exercise.mistake(
    "whole-array",
    {"axis=-1, ": ""},
    """The mean, the variance or both are taken over the whole array. Each token's output then
    depends on all the other tokens, future ones included.""",
)
exercise.variant("whole-array", {"x.mean(axis=-1, ": "x.mean(", "(centred**2).mean(": "x.var("})
exercise.variant("whole-array", {"x.mean(axis=-1, ": "x.mean("})
exercise.variant("whole-array", {"(centred**2).mean(axis=-1, ": "x.var("})
exercise.mistake(
    "first-axis",
    {"axis=-1": "axis=0"},
    """The statistics run down the first axis, as in batch normalisation. Layer norm looks at one
    token's own numbers, which lie along the last axis.""",
)
exercise.mistake(
    "not-centred",
    {"x - x.mean(axis=-1, keepdims=True)": "x"},
    """The vector is rescaled without having its mean subtracted. That is close to RMSNorm, which
    LLaMA uses, but layer norm centres the vector first.""",
)
exercise.variant("not-centred", {"normal = centred": "normal = x"})
exercise.mistake(
    "no-gain-or-bias",
    {" * gain + bias": ""},
    """The gain and the bias are not applied. They are the norm's only trained parameters, and let
    the model choose a size and a centre for each dimension.""",
)
exercise.mistake(
    "bias-before-gain",
    {"normal * gain + bias": "(normal + bias) * gain"},
    """The bias is added before the gain, and so gets multiplied by it. It should come last.""",
)
exercise.mistake(
    "statistics-lose-their-axis",
    {", keepdims=True": ""},
    """Each token's mean or variance is applied to a column, not to that token. Averaging removes
    the last axis, and broadcasting then lines the results up with the wrong one.""",
)
exercise.variant(
    "statistics-lose-their-axis", {", keepdims=True": "", "(centred**2).mean(": "x.var("}
)
exercise.variant("statistics-lose-their-axis", {", keepdims=True)\n    normal": ")\n    normal"})
exercise.mistake(
    "no-gain",
    {" * gain": ""},
    """The gain is not applied, so the model cannot choose a size for each dimension.""",
)
exercise.mistake(
    "no-bias",
    {" + bias": ""},
    """The bias is not added, so the model cannot choose a centre for each dimension.""",
)
exercise.mistake(
    "gain-and-bias-swapped",
    {"* gain + bias": "* bias + gain"},
    """The gain and the bias have changed places. A new norm has a bias of zeros, so this one would
    wipe out its input.""",
)
exercise.mistake(
    "variance-summed",
    {"2).mean(": "2).sum("},
    """The squared differences are added up, and not averaged. The output then shrinks as the model
    gets wider.""",
)
exercise.mistake(
    "variance-about-zero",
    {"(centred**2)": "(x**2)"},
    """The spread is measured from zero, and not from the mean. Adding one number to every entry
    then changes the output, when it should make no difference.""",
)
exercise.mistake(
    "root-taken-twice",
    {"(variance": "(variance**0.5"},
    """The root is taken of the standard deviation, which is a root already. Large inputs then stay
    large.""",
)
exercise.mistake(
    "absolute-deviation",
    {"(centred**2).mean(": "abs(centred).mean(", "(variance": "(variance**2"},
    """The spread is the mean distance from the mean. The standard deviation comes from squared
    distances, and so gives more weight to an entry that stands out.""",
)
exercise.mistake(
    "eps-as-a-floor",
    {"variance + eps": "np.maximum(variance, eps)"},
    """`eps` acts as a floor under the variance. That avoids 0/0 too, but trained weights expect it
    to be added.""",
)
exercise.mistake(
    "eps-after-the-division",
    {"np.sqrt(variance + eps)": "np.sqrt(variance) + eps"},
    """`eps` is added after the division, where it cannot prevent 0/0. Check the brackets.""",
)
exercise.mistake(
    "default-eps-changed",
    {"eps=1e-5": "eps=1e-6"},
    """The default of `eps` is no longer 1e-5. It decides how far a nearly constant vector is
    magnified, so it must be the one that the model was trained with.""",
)
exercise.variant("default-eps-changed", {"eps=1e-5": "eps=1e-12"})
exercise.variant("default-eps-changed", {"eps=1e-5": "eps=1e-8"})
exercise.mistake(
    "only-the-mean-divided",
    {"normal = centred": "normal = x - (x - centred)"},
    """Only the mean is divided by the deviation, because division binds more tightly than
    subtraction. Check the brackets.""",
)
exercise.mistake(
    "second-axis",
    {"axis=-1": "axis=1"},
    """The statistics run along axis 1, which is the last only when `x` has exactly two axes. In a
    batch it is time, so tokens get mixed.""",
)
exercise.mistake(
    "zero-eps-replaced",
    {"+ eps": "+ (eps or 1e-5)"},
    """An `eps` of zero is replaced by the default. Python's `or` and `if` take 0 for false.""",
)
