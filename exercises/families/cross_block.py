r"""Wire T5's decoder block.

Write `cross_block(x, attend, cross, mlp, norm1, norm2, norm3)`, a pre-norm block with three
sublayers: attention, then cross-attention, then the MLP. Their norms are `norm1`, `norm2` and
`norm3`, in that order.

`x` is `(..., time, width)`. The other six arguments are functions, each of which takes the whole of
such an array and returns another of the same shape. `cross` already holds the encoder's output, so
it needs only the vectors that ask. Leave `x` itself unchanged.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=4,
    hints=[
        "Start from your `pre_norm_block`. The new sublayer is wired just as the other two are.",
        "Each sublayer reads a normalised copy of the stream as the last one left it, and its "
        "result is added to that stream.",
    ],
)


@exercise.starter
def cross_block(x, attend, cross, mlp, norm1, norm2, norm3):
    """x: (..., time, width). The rest are functions. Returns (..., time, width)."""
    raise NotImplementedError


@exercise.solution
def solution(x, attend, cross, mlp, norm1, norm2, norm3):
    """A token first learns what has been written so far, so that it knows what to ask of the
    source. The MLP comes last, and works on what both kinds of attention have fetched."""
    own = x + attend(norm1(x))
    both = own + cross(norm2(own))
    return both + mlp(norm3(both))


@exercise.also_right
def in_a_loop(x, attend, cross, mlp, norm1, norm2, norm3):
    stream = x.astype(float)
    for norm, sublayer in [(norm1, attend), (norm2, cross), (norm3, mlp)]:
        stream += sublayer(norm(stream))
    return stream


@exercise.also_right
def as_a_sum_of_writes(x, attend, cross, mlp, norm1, norm2, norm3):
    writes = [x, attend(norm1(x))]
    writes.append(cross(norm2(sum(writes))))
    writes.append(mlp(norm3(sum(writes))))
    return np.sum(writes, axis=0)


@exercise.driver
def drive(answer, x, _weights=None):
    if _weights is None:
        norms = [lambda h: h / 2, lambda h: h / 5, lambda h: h / 10]
        return answer(x, lambda h: h + 1, lambda h: 3 * h + 4, lambda h: h * h, *norms)
    mix, ask, bend, *gains = _weights
    return answer(
        x,
        lambda h: np.cumsum(h, axis=-2) @ mix,
        lambda h: np.cos(h @ ask),
        lambda h: np.sin(h @ bend),
        *(lambda h, gain=gain: np.tanh(h @ gain) for gain in gains),
    )


@exercise.cases
def cases(rng):
    label = (
        "attend adds 1, cross triples and adds 4, mlp squares, and the norms divide by 2, 5 and 10"
    )
    yield Case(label, {"x": np.array([[6.0, 16.0]])})
    for shape in [(3, 4), (1, 1, 3), (1, 2, 1, 2), (2, 5, 3)]:
        weights = rng.normal(0, 0.6, (6, shape[-1], shape[-1])).astype("float32")
        x = rng.normal(size=shape).astype("float32")
        yield Case("random functions", {"x": x, "_weights": weights})
