r"""Wire BERT's block.

Write `post_norm_block(x, attend, mlp, norm1, norm2)`, which returns the output of a post-norm
block. As in `pre_norm_block`, `x` is `(..., time, width)`, and the other four arguments are
functions, each of which takes the whole of such an array and returns another of the same shape.
`norm1` goes with attention, and `norm2` with the MLP.

Call `attend` just once, since in a real model it is slow and may remember what it has read. Leave
`x` itself unchanged.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise
from tfcourse.checker.running import Unusable

exercise = Exercise(
    difficulty=1,
    minutes=3,
    hints=[
        "In the post-norm diagram, each norm stands on the stream itself, just above a ⊕.",
        "A sublayer reads the stream as it is. What goes on to the next step is the normalised "
        "sum, and the sum from before the norm is never used again.",
    ],
)


@exercise.starter
def post_norm_block(x, attend, mlp, norm1, norm2):
    """x: (..., time, width). The rest are functions. Returns (..., time, width)."""
    raise NotImplementedError


@exercise.solution
def solution(x, attend, mlp, norm1, norm2):
    """The parts are those of pre-norm, but every path now goes through the norms. So even silent
    sublayers would not leave the input as it was, and the stack needs no final norm."""
    h = norm1(x + attend(x))
    return norm2(h + mlp(h))


@exercise.also_right
def in_a_loop(x, attend, mlp, norm1, norm2):
    stream = x.astype(float)
    for sublayer, norm in [(attend, norm1), (mlp, norm2)]:
        stream += sublayer(stream)
        stream = norm(stream)
    return stream


@exercise.also_right
def by_composing(x, attend, mlp, norm1, norm2):
    def wrapped(sublayer, norm):
        return lambda stream: norm(np.sum([sublayer(stream), stream], axis=0))

    return wrapped(mlp, norm2)(wrapped(attend, norm1)(x))


@exercise.driver
def drive(answer, x, _weights=None, _once=False):
    if _weights is None:
        return answer(x, lambda h: h + 1, lambda h: h * h, lambda h: h / 2, lambda h: h / 10)
    (mix, bend, first, second), read = _weights, []

    def attend(h):
        read.append(np.shape(h))
        return np.cumsum(h, axis=-2) @ mix

    norms = [lambda h: np.tanh(h @ first), lambda h: np.tanh(h @ second)]
    result = answer(x, attend, lambda h: np.sin(h @ bend), *norms)
    if _once and read and read != [x.shape]:
        shapes = " and ".join(map(str, read[:3])) + " and more" * (len(read) > 3)
        raise Unusable(f"`attend` should read one array, {x.shape}, but read {shapes}.", "not-once")
    return result


@exercise.cases
def cases(rng):
    label = "attend adds 1, mlp squares, norm1 halves, norm2 divides by 10"
    yield Case(label, {"x": np.array([[6.0, 2.0]])})
    for shape in [(3, 4), (1, 1, 3), (1, 2, 1, 2), (2, 5, 3)]:
        weights = rng.normal(0, 0.6, (4, shape[-1], shape[-1])).astype("float32")
        x = rng.normal(size=shape).astype("float32")
        yield Case("random functions", {"x": x, "_weights": weights, "_once": shape == (2, 5, 3)})


FIRST, SECOND = "norm1(x + attend(x))", "norm2(h + mlp(h))"


def in_either_half(id, first, second, explanation):
    """A mistake that can be made in both sublayers, or in only one."""
    exercise.mistake(id, first | second, explanation)
    exercise.variant(id, first)
    exercise.variant(id, second)


in_either_half(
    "pre-norm",
    {FIRST: "x + attend(norm1(x))"},
    {SECOND: "h + mlp(norm2(h))"},
    """A norm is applied to a sublayer's input, as in pre-norm. In post-norm the sublayer reads the
    stream as it is, and the norm comes after the addition.""",
)
in_either_half(
    "norm-before-the-addition",
    {FIRST: "x + norm1(attend(x))"},
    {SECOND: "h + norm2(mlp(h))"},
    """A norm is applied to what a sublayer writes, before that is added. "Post" means after the
    addition: it is the sum that is normalised.""",
)
in_either_half(
    "normalised-apart",
    {FIRST: "norm1(x) + norm1(attend(x))"},
    {SECOND: "norm2(h) + norm2(mlp(h))"},
    """The stream and a sublayer's result are normalised separately, and then added. A norm is not
    linear, so that differs from normalising their sum.""",
)
in_either_half(
    "normalised-twice",
    {"attend(x)": "attend(norm1(x))"},
    {"mlp(h)": "mlp(norm2(h))"},
    """A sublayer's input is normalised, as well as the sum. In post-norm the stream has just come
    out of a norm, and the sublayer reads it as it is.""",
)
in_either_half(
    "no-residual",
    {"x + attend": "attend"},
    {"h + mlp": "mlp"},
    """A sublayer's result replaces the stream. Post-norm moves the norms, but it keeps both
    residual connections.""",
)
in_either_half(
    "norm-missing",
    {"= norm1(": "= ("},
    {"return norm2(": "return ("},
    """A sum is left as it is. Each of the two additions is followed by a norm.""",
)
exercise.mistake(
    "norms-at-the-end",
    {"= norm1(": "= (", SECOND: "norm2(norm1(h + mlp(h)))"},
    """Both norms come at the end of the block. The first belongs straight after attention's
    addition, so that the MLP reads a normalised stream.""",
)
exercise.mistake(
    "stale-residual",
    {"(h + ": "(x + "},
    """The MLP's result is added to the block's original input, so what attention wrote drops out of
    the stream.""",
)
exercise.mistake(
    "residual-skips-the-norm",
    {FIRST: "norm1(total := x + attend(x))", "(h + ": "(total + "},
    """The MLP's result is added to the sum from before the first norm. In post-norm there is no way
    round a norm: its output is the stream.""",
)
exercise.mistake(
    "parallel",
    {"mlp(h)": "mlp(x)"},
    """The MLP reads the block's original input, so it cannot work on what attention has just
    fetched. Here the sublayers run one after the other.""",
)
exercise.mistake(
    "attention-lost",
    {"h + mlp(h)": "x + mlp(x)"},
    """The second half starts again from the block's input, so attention's work is thrown away. It
    should go on from the first half's result.""",
)
exercise.mistake(
    "one-norm-twice",
    {"norm2(": "norm1("},
    """One norm is used for both sublayers. Each norm has its own gain and bias, so they are not
    interchangeable.""",
)
exercise.variant("one-norm-twice", {"norm1(": "norm2("})
exercise.mistake(
    "norms-swapped",
    {"norm1, norm2)": "norm2, norm1)"},
    """Each sublayer gets the other's norm. Each norm has its own gain and bias, trained for its own
    sublayer.""",
)
exercise.mistake(
    "mlp-first",
    {"attend, mlp,": "mlp, attend,"},
    """The MLP runs before attention. A block first gathers from other tokens, and then works on
    what it gathered.""",
)
exercise.variant("mlp-first", {"attend, mlp, norm1, norm2": "mlp, attend, norm2, norm1"})
exercise.mistake(
    "no-mlp",
    {" + mlp(h)": ""},
    """The MLP's result never reaches the output, so the block gathers but does no work on it.""",
)
exercise.variant("no-mlp", {SECOND: "h"})
exercise.mistake(
    "attends-more-than-once",
    {"    h =": "    attend(x)\n    h ="},
    """The values are right, but `attend` is not called just once, on the whole of `x`. In a real
    model it knows the whole batch's mask, and may remember each token that it reads. Keep its
    result in a variable.""",
)
