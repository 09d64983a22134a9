import copy
import tracemalloc

import numpy as np
import pytest

from tfcourse.utils.errors import UserError
from tfcourse.workshop import int8
from tfcourse.workshop.int8 import quantise
from tfcourse.workshop.tiles import Tiles

OUT, IN = 19, 70
RNG = np.random.default_rng(0)
MATRIX = RNG.normal(size=(OUT, IN)).astype(np.float32)
NAMES = {
    "np": np,
    "copy": copy,
    "x": RNG.normal(size=(2, 3, IN)),
    "v": RNG.normal(size=(2, IN)).view(int8.Vectors),
    "square": quantise(RNG.normal(size=(OUT, OUT)).astype(np.float32) / OUT).T,
    "y": RNG.normal(size=(2, OUT)),
    "ids": np.array([[0, 18, 8], [-1, 7, 7]]),
}

# In these, m is (out, in) and w is its transpose.
FAST = """
x @ w
x[0, 0] @ w
x[:0] @ w
x[:, ::2] @ m.T
x.astype(np.float16) @ w
(x > 0) @ w
x.tolist() @ w
x @ m.transpose()
x @ m.transpose(1, 0)
x @ w.transpose((0, 1))
x @ np.transpose(m)
x @ np.swapaxes(m, -1, -2)
x @ w.swapaxes(0, 0)
np.matmul(x, w)
np.dot(x, w)
np.dot(m, x[0].T)
np.dot(m, x.swapaxes(1, 2))
m.dot(x[0, 0])
v.dot(w)
np.tanh(v @ w).dot(square)
(2 * v.dot(w)).dot(square)
x @ w.astype(float)
x @ m.astype("float32", copy=False).T
m @ x[0, 0]
m @ x[0].T
w.T @ x.swapaxes(1, 2)
np.tensordot(x, w, 1)
np.tensordot(x, w, axes=([-1], [0]))
np.tensordot(x.T, m, axes=(0, 1))
np.tensordot(m, x, axes=(-1, 2))
np.einsum("...i,ij", x, w)
np.einsum("...i, ij -> ...j", x, w, optimize=True)
np.einsum("btz,za", x, w)
np.einsum("btd,hd->hbt", x, m)
np.einsum("dh,d...->...h", w, x.T)
np.einsum("...dt,dh->...h", x.swapaxes(1, 2), w)
m[ids]
m[ids, :]
m[ids, ...]
m[ids.tolist()]
m[ids[:0]]
m[[]]
m[3]
m[2:11:3]
m[np.arange(19) % 2 == 0]
np.take(m, ids, axis=0)
m.take(ids, 0)
np.stack(list(m))
"""
OTHERS = """
x.dot(w)
y @ m
w @ y.T
m @ w
w @ m
(x * 1j) @ w
np.dot(2.0, w)
np.dot(w, 2.0)
np.inner(x, m)
np.matmul(x, w, dtype=np.float64)
np.tensordot(m, m)
np.tensordot(y, m, 0)
np.tensordot(y, m, 1)
np.einsum("bti,ij->btij", x, w)
np.einsum("ij,ij->j", w, w)
np.einsum("ij->ji", w)
np.einsum("bti,...ij->btj", x, w)
np.einsum("bti,ij,cj->btc", x, w, y)
np.einsum(x, [0, 1, 2], w, [2, 3])
np.hstack([w, w])
np.block([[w], [w]])
np.split(w, 2)[1]
np.where(w > 0, w, 0)
np.take(m, ids)
np.take(m, ids, axis=1)
np.take(w, ids, axis=0)
np.take(m, ids + 30, axis=0, mode="clip")
np.stack(list(w))
np.stack(list(reversed(m)))
w[ids]
w[:, 3]
m[ids, ids]
m[3, 4]
m[None]
m[..., :5]
m[()]
m[m > 0]
m[m > 0, ...]
(x[..., None] * w).sum(-2)
2 - w**2 / 3
-w
abs(w)
w == w
np.add.reduce(w)
w.astype(float)
w.astype(int)
m.astype(float)[ids]
w.astype(float).astype(np.float16)
v.dot(v.T)
w.reshape(7, -1)
w.sum(axis=0)
w.tolist()
w.copy()
np.array(w, dtype=np.float64)
np.linalg.norm(w)
x @ copy.deepcopy(w)
[*w.shape, *np.shape(m), len(w), w.ndim, np.ndim(w), w.size, w.dtype == np.float32, 9 in w]
"""
REFUSED = """
x @ m
x[..., :64] @ w
x[..., :1] @ w
2.0 @ w
np.dot(y, w)
np.einsum("bi,ij", x, w)
np.tensordot(x, w, axes=(5, 0))
m[19]
m[ids - 20]
m[ids * 1.0]
np.take(m, ids + 1, axis=0)
w.__setitem__(0, 1)
w.__imul__(2)
w.fill(0)
np.asarray(w).fill(0)
w.no_such_thing
w.transpose(0, 2)
bool(w)
"""


def evaluate(code, m):
    return eval(code, {**NAMES, "m": m, "w": m.T})


@pytest.fixture
def pair():
    """A matrix in 8 bits, and the array that it stands for."""
    return (m := quantise(MATRIX)), np.asarray(m)


@pytest.mark.parametrize("code", FAST.strip().splitlines())
def test_usual_forms_give_float32_and_never_dequantise_the_whole(code, pair, monkeypatch):
    expected = evaluate(code, pair[1])
    monkeypatch.delattr(int8.Int8Matrix, "_floats")
    monkeypatch.delattr(Tiles, "dequantise")
    got = evaluate(code, pair[0])
    assert (got.shape, got.dtype) == (expected.shape, np.float32)
    np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize("code", OTHERS.strip().splitlines())
def test_other_forms_are_right(code, pair):
    got, expected = (np.asarray(evaluate(code, each)) for each in pair)
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize("code", REFUSED.strip().splitlines())
def test_errors_are_those_of_a_read_only_array(code, pair):
    errors = []
    for each in pair:
        with pytest.raises((ValueError, IndexError, AttributeError)) as error:
            evaluate(code, each)
        errors.append((error.type, str(error.value)))
    assert errors[0] == errors[1]


@pytest.mark.parametrize("copying", ["np.array(m)", "m.astype(float)", "m.astype(np.float32)"])
@pytest.mark.parametrize(
    "change",
    ["c *= 2", "c[7] = 1", "c[7][2] = 9", "t[:, 7] += 1", "c.fill(0)", "list(c)[7].fill(0)"],
)
def test_a_copy_can_be_changed_without_changing_the_weights(copying, change, pair):
    before, results = pair[1].copy(), []
    for m in pair:
        names = {**NAMES, "m": m}
        exec(f"c = {copying}; t = c.T; {change}", names)
        uses = "x @ t, x @ c.T, c[ids], np.take(c, ids, 0), c.astype(float), np.stack(list(c))"
        results.append(np.concatenate([np.ravel(each) for each in eval(uses, names)]))
    np.testing.assert_allclose(*results, atol=1e-4)
    np.testing.assert_array_equal(np.asarray(pair[0]), before)


@pytest.mark.parametrize("shape", [(1, 1), (5, 24), (24, 5), (16, 64), (17, 65), (2100, 130)])
@pytest.mark.parametrize("order", "CF")
def test_no_weight_moves_by_more_than_half_a_step(shape, order):
    matrix = np.random.default_rng(1).normal(size=shape).astype(np.float32, order=order)
    step = np.abs(matrix - matrix.mean(axis=0)).max() / 127
    assert np.abs(np.asarray(quantise(matrix)) - matrix).max() <= step / 2 + 1e-6


@pytest.mark.parametrize("shape", [(3, 4), (0, 4), (3, 0)])
def test_zeros_stay_zeros(shape):
    product = np.ones(shape[1]) @ quantise(np.zeros(shape, np.float32)).T
    np.testing.assert_array_equal(product, np.zeros(shape[0]))


def test_a_steady_column_is_kept_precisely_as_gpt2s_huge_activations_need():
    matrix = MATRIX.copy()
    matrix[:, 5] = -2 + matrix[:, 5] / 100
    errors = np.abs(np.asarray(quantise(matrix)) - matrix).max(axis=0)
    assert errors[5] < np.median(errors) / 30


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_weights_that_are_not_finite_are_refused(value):
    with pytest.raises(UserError, match="NaN or infinity"):
        quantise(np.array([[1, value]], np.float32))


def test_quantising_takes_little_more_memory_than_its_result():
    matrix = np.ones((768, 12_000), np.float32).T
    tracemalloc.start()
    Tiles(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.nbytes / 3
