r"""Wire the block.

Write `pre_norm_block(x, attend, mlp, norm1, norm2)`, which returns the block's output. `x` is an
array of token vectors. The other four arguments are functions, each of which takes such an array
and returns another of the same shape. `norm1` goes with attention, and `norm2` with the MLP.

Try it from the diagram before you look back at the equations. Leave `x` itself unchanged.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=5,
    hints=[
        "There is one line for each ⊕ in the diagram.",
        "What reaches a ⊕ from below has not been through a norm. Only the side branch has.",
        "The second side branch starts above the first ⊕, so it reads what attention wrote.",
    ],
)


@exercise.starter
def pre_norm_block(x, attend, mlp, norm1, norm2):
    """x: (..., time, width). The rest are functions. Returns (..., time, width)."""
    raise NotImplementedError


@exercise.solution
def solution(x, attend, mlp, norm1, norm2):
    """Each line keeps the stream as it is and adds one sublayer's result. The norm is applied only
    to the copy that the sublayer reads, so if both sublayers return zeros, the input comes
    through untouched."""
    h = x + attend(norm1(x))
    return h + mlp(norm2(h))


@exercise.also_right
def in_a_loop(x, attend, mlp, norm1, norm2):
    stream = x.copy()
    for norm, sublayer in [(norm1, attend), (norm2, mlp)]:
        stream += sublayer(norm(stream))
    return stream


@exercise.also_right
def as_a_sum_of_writes(x, attend, mlp, norm1, norm2):
    first = attend(norm1(x))
    return np.sum([mlp(norm2(first + x)), first, x], axis=0)


@exercise.driver
def drive(answer, x, _weights=None):
    if _weights is None:
        return answer(x, lambda h: h + 1, lambda h: h * h, lambda h: h / 2, lambda h: h / 10)
    mix, bend, first, second = _weights
    return answer(
        x,
        lambda h: np.cumsum(h, axis=-2) @ mix,
        lambda h: np.sin(h @ bend),
        lambda h: np.tanh(h @ first),
        lambda h: np.tanh(h @ second),
    )


@exercise.cases
def cases(rng):
    label = "attend adds 1, mlp squares, norm1 halves, norm2 divides by 10"
    yield Case(label, {"x": np.array([[6.0, 2.0]])})
    for shape in [(3, 4), (1, 2, 1, 2), (2, 5, 3)]:
        weights = rng.normal(0, 0.6, (4, shape[-1], shape[-1]))
        yield Case("random functions", {"x": rng.normal(size=shape), "_weights": weights})


FIRST, SECOND = "x + attend(norm1(x))", "h + mlp(norm2(h))"


def in_either_half(id, first, second, explanation):
    """A mistake that can be made in both sublayers, or in only one."""
    exercise.mistake(id, first | second, explanation)
    exercise.variant(id, first)
    exercise.variant(id, second)


in_either_half(
    "post-norm",
    {FIRST: "norm1(x + attend(x))"},
    {SECOND: "norm2(h + mlp(h))"},
    """A norm is applied to the sum, as in the post-norm block of the 2017 paper. In pre-norm it is
    applied to the sublayer's input, and the stream itself is never normalised.""",
)
in_either_half(
    "adds-to-the-normalised",
    {"= x +": "= norm1(x) +"},
    {"return h +": "return norm2(h) +"},
    """A sublayer's result is added to the normalised copy, not to the stream. That happens when the
    norm's output overwrites the stream's variable, and it closes the clear path through the
    block.""",
)
exercise.mistake(
    "stale-residual",
    {"return h +": "return x +"},
    """The MLP's result is added to the block's original input, so what attention wrote drops out of
    the stream.""",
)
exercise.variant(
    ["post-norm", "stale-residual"], {FIRST: "norm1(x + attend(x))", SECOND: "norm2(x + mlp(h))"}
)
exercise.mistake(
    "parallel",
    {"mlp(norm2(h))": "mlp(norm2(x))"},
    """The MLP reads the block's original input, so it cannot work on what attention has just
    fetched. Here the sublayers run one after the other.""",
)
exercise.mistake(
    "no-residuals",
    {"= x + ": "= ", "return h + ": "return "},
    """Each sublayer replaces the stream instead of adding to it. Stack a few dozen such blocks, and
    nothing of the input reaches the top.""",
)
exercise.variant(
    ["post-norm", "no-residuals"], {FIRST: "norm1(attend(x))", SECOND: "norm2(mlp(h))"}
)
exercise.mistake(
    "no-first-residual",
    {"= x + ": "= "},
    """Attention's result replaces the stream. It needs a residual connection, or each token loses
    its own vector.""",
)
exercise.mistake(
    "no-second-residual",
    {"return h + ": "return "},
    """The MLP's result replaces the stream. It needs a residual connection, just as attention
    does.""",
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
in_either_half(
    "norm-on-the-output",
    {"attend(norm1(x))": "norm1(attend(x))"},
    {"mlp(norm2(h))": "norm2(mlp(h))"},
    """A norm is applied to what a sublayer writes. It belongs on what the sublayer reads, so that
    this has a steady size however large the stream grows.""",
)
in_either_half(
    "norm-missing",
    {"attend(norm1(x))": "attend(x)"},
    {"mlp(norm2(h))": "mlp(h)"},
    """A sublayer reads the stream with no norm in between, so its input grows as the stream
    does.""",
)
exercise.mistake(
    "mlp-first",
    {FIRST: "x + mlp(norm2(x))", SECOND: "h + attend(norm1(h))"},
    """The MLP runs before attention. A block first gathers from other tokens, and then works on
    what it gathered.""",
)
exercise.mistake(
    "mlp-reads-attention-alone",
    {"mlp(norm2(h))": "mlp(norm2(attend(norm1(x))))"},
    """The MLP reads only what attention wrote. It should read the whole stream, which also holds
    the token's own vector.""",
)
exercise.mistake(
    "input-added-twice",
    {"return h +": "return x + h +"},
    """The block's input is added a second time. It is in the stream already, so it doubles with
    every block.""",
)
exercise.mistake(
    "output-normalised",
    {SECOND: f"norm2({SECOND})"},
    """The block's output is normalised once more. A pre-norm model does that only once, after its
    last block.""",
)
exercise.mistake(
    "no-mlp",
    {" + mlp(norm2(h))": ""},
    """The MLP's result never reaches the output, so the block gathers but does no work on it.""",
)
