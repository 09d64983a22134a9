r"""Wire BERT's block.

Write `post_norm_block(x, attend, mlp, norm1, norm2)`, which returns the output of a post-norm
block. As in `pre_norm_block`, `x` is `(..., time, width)`, and the other four arguments are
functions, each of which takes the whole of such an array and returns another of the same shape.
`norm1` goes with attention, and `norm2` with the MLP.

Leave `x` itself unchanged.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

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
    for shape in [(3, 4), (1, 1, 3), (1, 2, 1, 2), (2, 5, 3)]:
        weights = rng.normal(0, 0.6, (4, shape[-1], shape[-1])).astype("float32")
        x = rng.normal(size=shape).astype("float32")
        yield Case("random functions", {"x": x, "_weights": weights})
