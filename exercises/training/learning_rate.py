r"""Write the schedule.

Write `learning_rate(step, steps, warmup, peak)`, for the cosine schedule. `step` is an integer
array of step numbers, from 0 up to `steps`. Return the rate at each.

The rate rises in a straight line from 0 at step 0 to `peak` at step `warmup`. From there it follows
half a wave of a cosine, down to a tenth of `peak` at step `steps`. `warmup` is at least 1, and less
than `steps`.
"""

import math

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=8,
    atol=1e-7,
    hints=[
        "Work out how far through the second part each step is, from 0 at `warmup` to 1 at "
        "`steps`.",
        "`(1 + cos(pi * t)) / 2` goes from 1 to 0 as `t` goes from 0 to 1. Stretch it between "
        "your two ends.",
        "`np.where` chooses between the two formulas for each step.",
    ],
)


@exercise.starter
def learning_rate(step, steps, warmup, peak):
    """An array of step numbers to an array of rates."""
    raise NotImplementedError


@exercise.solution
def solution(step, steps, warmup, peak):
    """Both formulas give the peak where they meet, so the rate never jumps. The cosine stays high
    for a good while, and then lands gently."""
    through = (step - warmup) / (steps - warmup)
    falling = 0.1 + 0.9 * (1 + np.cos(np.pi * through)) / 2
    return peak * np.where(step < warmup, step / warmup, falling)


@exercise.also_right
def one_by_one(step, steps, warmup, peak):
    def rate(t):
        if t <= warmup:
            return peak * t / warmup
        return peak - 0.9 * peak * math.sin(math.pi / 2 * (t - warmup) / (steps - warmup)) ** 2

    return [rate(t) for t in step]


@exercise.also_right
def as_a_product(step, steps, warmup, peak):
    angle = np.interp(step, [warmup, steps], [0, np.pi]).astype("float32")
    return np.interp(step, [0, warmup], [0, peak]) * (0.55 + 0.45 * np.cos(angle))


@exercise.cases
def cases(rng):
    yield Case("six steps", {"step": np.arange(7), "steps": 6, "warmup": 2, "peak": 1.0})
    step = np.array([0, 50, 100, *rng.integers(101, 2000, 4), 2000])
    yield Case("a real run", {"step": step, "steps": 2000, "warmup": 100, "peak": 0.003})
    step = np.array([9, 0, 7, 3, 3, 8])
    yield Case(
        "a long warm-up, out of order", {"step": step, "steps": 10, "warmup": 8, "peak": 2.0}
    )
    yield Case("the shortest run", {"step": np.arange(3), "steps": 2, "warmup": 1, "peak": 0.5})
    step = np.array([rng.integers(200_000, 400_000)])
    yield Case("one step of many", {"step": step, "steps": 600_000, "warmup": 2000, "peak": 0.5})


exercise.mistake(
    "falls-to-zero",
    {"0.1 + 0.9 * ": ""},
    """The rate falls to 0, and not to a tenth of the peak.""",
)
exercise.mistake(
    "overshoots",
    {"0.9 * ": ""},
    """The floor is added on top of a full-sized wave, so the rate jumps above the peak.""",
)
exercise.mistake(
    "cosine-starts-at-zero",
    {"(step - warmup) / (steps - warmup)": "step / steps"},
    """The cosine is timed from step 0, so it has already fallen when the warm-up ends.""",
)
exercise.mistake(
    "cosine-ends-late",
    {"(steps - warmup)": "steps"},
    """The cosine is spread over all the steps, but starts after the warm-up, so it never lands.""",
)
exercise.mistake(
    "no-warm-up", {"step / warmup": "1"}, """The rate starts at its peak, with no warm-up."""
)
exercise.mistake(
    "whole-wave",
    {"np.pi * ": "2 * np.pi * "},
    """This is a whole wave, which comes back up to the peak. Half of one spans an angle of pi.""",
)
exercise.mistake(
    "whole-numbers",
    {"return ": "return (", "falling)": "falling)).astype(int)"},
    """The rates are cut to whole numbers. An array made like `step` holds integers: make a float
    one.""",
)
exercise.mistake(
    "clipped",
    {"0.1 + 0.9 * ": "np.maximum(0.1, ", ")) / 2": ")) / 2)"},
    """The wave heads for 0 and is cut off at the floor. It should be squeezed to land on it.""",
)
exercise.mistake(
    "quarter-wave",
    {"(1 + np.cos(np.pi * through)) / 2": "np.cos(np.pi / 2 * through)"},
    """This is a quarter of a wave, which ends at its steepest. Half of one lands gently.""",
)
exercise.mistake(
    "warm-up-one-ahead",
    {"step / warmup": "(step + 1) / warmup"},
    """The warm-up counts its steps from 1, so it starts above 0. Some published code does that, but
    this schedule is 0 at step 0.""",
)
exercise.variant("warm-up-one-ahead", {"step / warmup": "(step + 1) / (warmup + 1)"})
exercise.mistake(
    "warm-up-too-slow",
    {"step / warmup": "step / steps"},
    """The warm-up rises too slowly to reach the peak in time, so the rate jumps where it ends.""",
)
exercise.variant("warm-up-too-slow", {"step / warmup": "step / (warmup + 1)"})
exercise.mistake(
    "warm-up-from-the-floor",
    {"step / warmup": "0.1 + step / warmup * 0.9"},
    """The warm-up starts from a tenth of the peak. That is only where the cosine ends: the line
    starts from 0.""",
)
exercise.mistake(
    "warm-up-without-the-peak",
    {"step / warmup": "step / warmup / peak"},
    """The warm-up rises to 1, whatever the peak is.""",
)
exercise.mistake(
    "peak-ignored",
    {"peak * ": ""},
    """These are shares of the peak, as PyTorch's `LambdaLR` wants them, and not yet rates.""",
)
exercise.mistake(
    "fixed-floor",
    {"0.1 + 0.9 * ": "0.1 / peak + (1 - 0.1 / peak) * "},
    """The rate ends at 0.1 itself, and not at a tenth of the peak.""",
)
exercise.variant("fixed-floor", {"0.1 + ": "0.1 / peak + "})
exercise.mistake(
    "floor-not-added",
    {"0.1 + ": ""},
    """The wave has the right height, but is not lifted on to the floor, so it starts below the peak
    and ends at 0.""",
)
exercise.mistake(
    "cosine-not-delayed",
    {"(step - warmup)": "step"},
    """The cosine has the right length, but is timed from step 0, so it lands early and rises
    again.""",
)
exercise.mistake(
    "cosine-ends-early",
    {"(steps - warmup)": "(steps - warmup - 1)"},
    """The cosine lands one step early. It should reach its floor at step `steps` itself.""",
)
exercise.variant("cosine-ends-early", {"(steps - warmup)": "max(1, steps - warmup - 1)"})
exercise.mistake(
    "no-pi",
    {"np.pi * ": ""},
    """The angle runs only from 0 to 1, so the rate never gets down to its floor. NumPy's angles are
    in radians.""",
)
exercise.mistake(
    "wave-not-halved",
    {")) / 2": "))"},
    """The wave is twice as high as it should be. A cosine spans 2, from 1 down to -1.""",
)
exercise.mistake(
    "wave-not-lifted",
    {"(1 + np.cos": "(2 * np.cos"},
    """The cosine is used as it is, and goes down to -1, so the rate turns negative.""",
)
exercise.mistake(
    "wave-rises",
    {"1 + np.cos": "1 - np.cos"},
    """The wave is upside down: it starts low, and rises until the last step.""",
)
exercise.mistake(
    "straight-line",
    {"np.cos(np.pi * through)": "(1 - 2 * through)"},
    """The rate falls in a straight line. This schedule falls along a cosine.""",
)
exercise.mistake(
    "parts-swapped",
    {"step < warmup": "step > warmup"},
    """The two formulas have changed places: the line is used after the warm-up, and the cosine
    during it.""",
)
exercise.mistake(
    "smaller-of-the-two",
    {"np.where(step < warmup, ": "np.minimum("},
    """The smaller of the line and the cosine is taken. But the cosine also falls away before its
    peak, so it cuts into a long warm-up.""",
)
exercise.harmless(
    "The cosine is even, and the two formulas agree where they meet.",
    "(warmup - step",
    "step <= warmup",
)
