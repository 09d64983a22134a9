r"""Write AdamW.

Write `adamw_step(weight, gradient, mean, square, step, rate, decay)`, one update of the chapter's
formulas, with $\beta_1 = 0.9$, $\beta_2 = 0.99$ and $\epsilon = 10^{-8}$.

The first four are arrays of one shape: `mean` and `square` are $m$ and $v$ from the last update.
`step` is $t$, which is 1 at the first update. Return the new `weight, mean, square`, with the
averages as they are before their correction, and leave the inputs unchanged. The feedback shows the
three stacked, in that order.
"""

import math

import numpy as np

from tfcourse.authoring import Case, Exercise
from tfcourse.checker.running import Unusable

exercise = Exercise(
    difficulty=2,
    minutes=12,
    points=2,
    ready_made=["AdamW", "Adam"],
    atol=1e-6,
    hints=[
        "Update the two averages first, and use the new ones for the step.",
        "The corrected averages are used once and thrown away. Give them names of their own.",
        "A check by hand: with no decay, the very first step moves every weight by `rate`, "
        "however large its gradient.",
    ],
)


@exercise.starter
def adamw_step(weight, gradient, mean, square, step, rate, decay):
    """The new weight, mean and square."""
    raise NotImplementedError


@exercise.solution
def solution(weight, gradient, mean, square, step, rate, decay):
    """Dividing one average by the root of the other cancels the gradient's scale, so every weight
    moves at about the same pace. Decay stays outside that ratio, which is what the W stands for."""
    m = 0.9 * mean + 0.1 * gradient
    v = 0.99 * square + 0.01 * gradient**2
    direction = m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.99**step)) + 1e-8)
    return weight - rate * (direction + decay * weight), m, v


@exercise.also_right
def number_by_number(weight, gradient, mean, square, step, rate, decay):
    def one(w, g, m, v):
        m, v = m + (g - m) / 10, v + (g * g - v) / 100
        size = rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        return (
            w * (1 - rate * decay) - size * m / (math.sqrt(v) + 1e-8 * math.sqrt(1 - 0.99**step)),
            m,
            v,
        )

    return np.vectorize(one)(weight, gradient, mean, square)


@exercise.also_right
def stacked_in_float32(w, g, m, v, t, rate, decay):
    betas = np.float32([0.9, 0.99]).reshape(2, *[1] * w.ndim)
    both = betas * np.float32([m, v]) + (1 - betas) * np.float32([g, g * g])
    m_hat, v_hat = both / (1 - betas**t)
    return [w - rate * decay * w - rate * m_hat / (v_hat**0.5 + 1e-8), *both]


@exercise.driver
def drive(answer, **inputs):
    # Tiny numbers come as lists, because a case's arrays are rounded.
    result = answer(*(np.array(each) if type(each) is list else each for each in inputs.values()))
    if result is not None and getattr(result, "shape", None) == inputs["weight"].shape:
        raise Unusable("It should return three arrays: the new `weight`, `mean` and `square`.")
    return result


@exercise.cases
def cases(rng):
    zeros, start = np.zeros(3), {"weight": np.ones(3), "gradient": np.array([2.0, -0.5, 0.0])}
    for label, decay in [("the first step", 0.0), ("the first step, with decay", 0.5)]:
        yield Case(
            label, {**start, "mean": zeros, "square": zeros, "step": 1, "rate": 0.1, "decay": decay}
        )
    for step in (3, 140):
        weight, gradient, mean, root = rng.normal(size=(4, 2, 3))
        arrays = {"weight": weight, "gradient": gradient, "mean": mean, "square": root**2}
        yield Case("a later step", {**arrays, "step": step, "rate": 0.3, "decay": 0.2})
    arrays = {"weight": zeros, "gradient": [1e-8, -3e-8, 1e-5], "mean": zeros, "square": zeros}
    yield Case("gradients as small as epsilon", {**arrays, "step": 1, "rate": 1.0, "decay": 0.0})
    arrays = {"weight": zeros, "gradient": zeros, "mean": np.full(3, 0.001), "square": zeros}
    yield Case(
        "only epsilon is left to divide by", {**arrays, "step": 9, "rate": 0.1, "decay": 0.0}
    )


exercise.mistake(
    "no-correction",
    {" / (1 - 0.9**step)": "", " / (1 - 0.99**step)": ""},
    """The averages are not corrected for having started at zero, so the early steps have the wrong
    size.""",
)
exercise.mistake(
    "corrected-averages-kept",
    {", m, v": ", m / (1 - 0.9**step), v / (1 - 0.99**step)"},
    """The corrected averages are returned, so the next update would correct them again.""",
)
exercise.mistake(
    "decay-in-the-gradient",
    {
        "    m = ": "    gradient = gradient + decay * weight\n    m = ",
        " + decay * weight)": ")",
    },
    """Decay is added to the gradient, where it gets rescaled with everything else. That is the
    older Adam, which AdamW was made to mend.""",
)
exercise.mistake(
    "decay-without-the-rate",
    {"* weight)": "* weight / rate)"},
    """The decay is not multiplied by the learning rate.""",
)
exercise.mistake("no-decay", {" + decay * weight)": ")"}, """The weights are not decayed.""")
exercise.mistake(
    "uphill",
    {"(direction": "(-direction"},
    """The step goes up the gradient, which raises the loss.""",
)
exercise.mistake(
    "no-epsilon",
    {" + 1e-8": ""},
    """A weight that has never had a gradient gets 0/0. The epsilon belongs in the divisor for that
    reason.""",
)
exercise.mistake(
    "epsilon-inside-the-root",
    {" + 1e-8": "", "np.sqrt(": "np.sqrt(1e-8 + "},
    """The epsilon is inside the root, as in a layer norm. Adam adds it outside.""",
)
exercise.mistake(
    "decay-grows",
    {"direction + decay": "direction - decay"},
    """The decay has the wrong sign, and pushes the weights away from zero.""",
)
exercise.mistake(
    "other-beta",
    {"0.99": "0.999", "0.01": "0.001"},
    """This uses PyTorch's default of 0.999 for the second average. The exercise asks for 0.99.""",
)
exercise.variant(
    ["other-beta", "corrected-averages-kept"],
    {", m, v": ", m / (1 - 0.9**step), v / (1 - 0.99**step)", "0.99": "0.999", "0.01": "0.001"},
)
exercise.mistake(
    "one-correction",
    {" / (1 - 0.99**step)": ""},
    """Only one of the two averages is corrected. Both start at zero, so both are too small at
    first.""",
)
exercise.variant("one-correction", {" / (1 - 0.9**step)": ""})
exercise.mistake(
    "step-counted-from-zero",
    {"    direction = ": "    step = step + 1\n    direction = "},
    """The corrections are those of the next step. `step` is already 1 at the first update.""",
)
exercise.mistake(
    "correction-never-fades",
    {"**step": ""},
    """The corrections are those of the first step at every step. They should fade as the averages
    fill up.""",
)
exercise.mistake(
    "no-root",
    {"np.sqrt": ""},
    """The step is divided by the average square itself. Only its root has the gradient's scale, and
    cancels it.""",
)
exercise.mistake(
    "gradient-not-squared",
    {"gradient**2": "gradient"},
    """The second average is of the gradient itself, so it can be negative. It should measure the
    gradient's size, whatever its sign.""",
)
exercise.mistake(
    "shares-swapped",
    {"0.9 * mean + 0.1": "0.1 * mean + 0.9", "0.99 * square + 0.01": "0.01 * square + 0.99"},
    """The old average and the new gradient have each other's shares, so the averages forget almost
    at once. A beta is the share that is remembered.""",
)
exercise.mistake(
    "sums-not-averages",
    {"0.1 * gradient": "gradient", "0.01 * gradient": "gradient"},
    """The new gradient is added in full, as in plain momentum. In an average, the shares of the old
    and the new add up to 1.""",
)
exercise.mistake(
    "betas-swapped",
    {
        "0.9 * mean + 0.1": "0.99 * mean + 0.01",
        "0.99 * square + 0.01": "0.9 * square + 0.1",
        "m / (1 - 0.9**": "m / (1 - 0.99**",
        "v / (1 - 0.99**": "v / (1 - 0.9**",
    },
    """The two betas have changed places. The average of the squares has the longer memory.""",
)
exercise.mistake(
    "old-averages-used",
    {"= m /": "= mean /", "(v /": "(square /"},
    """The step uses the averages from before this update, so it ignores the newest gradient.""",
)
exercise.mistake(
    "old-averages-returned",
    {", m, v": ", mean, square"},
    """The averages are returned as they came in, so they would stay at zero for ever.""",
)
exercise.mistake(
    "decay-after-the-step",
    {"* weight)": "* (weight - rate * direction))"},
    """The decay is applied to the weight after its step, so it shrinks the step too. In the
    formula, both terms start from the old weight.""",
)
exercise.mistake(
    "epsilon-before-the-correction",
    {"+ 1e-8": "+ 1e-8 / (1 - 0.99**step) ** 0.5"},
    """The epsilon is added before the second average is corrected, which makes it larger in the
    early steps. Some libraries do that, but the chapter's formula adds it afterwards.""",
)
exercise.mistake(
    "other-epsilon",
    {"1e-8": "1e-6"},
    """The epsilon is larger than the one asked for, which shows where the gradients are tiny.""",
)
for epsilon in ("1e-5", "1e-7"):
    exercise.variant("other-epsilon", {"1e-8": epsilon})
exercise.mistake(
    "shorter-memory",
    {"0.99": "0.95", "0.01": "0.05"},
    """This uses 0.95 for the second average, as GPT-3 did. The exercise asks for 0.99.""",
)
exercise.mistake(
    "mean-unused",
    {"m / (1 - 0.9**step) /": "gradient /"},
    """The step follows this gradient alone, as in RMSProp. Adam follows their running average.""",
)
exercise.mistake(
    "averages-swapped",
    {", m, v": ", v, m"},
    """The two averages are returned in the wrong order. `mean` comes before `square`.""",
)
