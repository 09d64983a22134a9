"""What test_kernel.py runs in the page. Each function gives a result for each of its cases."""

import itertools
from functools import partial
from unittest.mock import Mock, patch

import numpy as np

from tfcourse.workshop import kernel
from tfcourse.workshop.int8 import Vectors, quantise

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def in_kernel(function):
    """A function's result, and the number of the kernel's calls that went into it."""
    spies = kernel.Functions(*(Mock(wraps=each) for each in kernel.functions))
    with patch.object(kernel, "functions", spies):
        return function(), sum(spy.call_count for spy in spies)


def compared(a, b, plain_b):
    """The error of `a @ b`, as a share of the largest sum that its terms could make."""
    got, calls = in_kernel(lambda: a @ b)
    a, plain_b = np.asarray(a, float), np.asarray(plain_b, float)
    expected, size = a @ plain_b, (np.abs(a) @ np.abs(plain_b)).max(axis=-1, keepdims=True)
    assert got.shape == expected.shape
    return {"error": float((np.abs(got - expected) / (size + 1e-30)).max()), "calls": calls}


def projections():
    results = {}
    for rows, width in [(1, 1), (7, 63), (8, 64), (9, 65), (35, 200)]:
        w = quantise(normal(rows, width) * RNG.uniform(0.01, 1, width) + normal(width)).T
        read_only = np.broadcast_to(normal(width), (1, width))
        inputs = {f"{tokens} tokens": normal(tokens, width) for tokens in (1, 3, 4, 5, 11)} | {
            "a vector": normal(width),
            "float64, in a batch": RNG.normal(size=(2, 3, width)),
            "strided": normal(2 * width, 6)[::2].T,
            "read-only": read_only,
            "zeros": np.zeros((5, width)),
            "tokens of all sizes": normal(5, width) * np.logspace(-20, 20, 5)[:, None],
        }
        results |= {f"{name}, {w.shape}": compared(x, w, w) for name, x in inputs.items()}
    # The largest sums that the kernel's integers must hold.
    w = quantise(np.outer([1, -1], np.ones(128, np.float32))).T
    return results | {f"ones, {n}": compared(np.ones((n, 128)), w, w) for n in (1, 4)}


def attention_products():
    results = {}
    for lead, queries, keys, d in itertools.product([(), (2, 3)], [1, 5], [1, 7, 16], [16, 48]):
        label, cache = f"{lead}, {queries} queries, {keys} keys of {d}", normal(*lead, 2 * keys, d)
        k = kernel.for_attention(cache[..., :keys, :])
        turned, q = k.swapaxes(-1, -2), normal(*lead, queries, d)
        results[f"scores: {label}"] = compared(q, turned, turned)
        results[f"float64 mix: {label}"] = compared(RNG.random((*lead, queries, keys)), k, k)
    return results


def other_products():
    k = kernel.for_attention(normal(2, 5, 16))
    pairs = {
        "narrow heads": (normal(2, 3, 5), k[..., :10]),
        "broadcast": (normal(1, 3, 5), k),
        "a vector": (normal(5), k),
        "a list": (normal(2, 3, 5).tolist(), k),
        "integers": (np.ones((2, 3, 5), int), k),
    }
    return {name: compared(a, b, b) for name, (a, b) in pairs.items()}


def finite_outputs():
    """For each bad value, which of six tokens have a finite output, when two of them hold it."""
    w, results = quantise(normal(9, 130)).T, {}
    for value in (np.nan, np.inf, -np.inf):
        x = normal(6, 130)
        x[1, 129] = x[5, 0] = value
        results[str(value)] = np.isfinite(x @ w).any(axis=1).tolist()
    return results


def answers(name, sources):
    """How far each answer is from its own result on plain arrays, and the kernel's calls."""
    gate, up, down = (quantise(normal(*shape) / 5).T for shape in [(40, 24), (40, 24), (24, 40)])
    q, k, v, mask = normal(1, 2, 3, 16), normal(1, 2, 5, 16), normal(1, 2, 5, 16), np.tri(3, 5) > 0
    k, v, x = kernel.for_attention(k), kernel.for_attention(v), normal(1, 5, 24).view(Vectors)
    given = {
        "attention": (q, k, v, mask),
        "biased_attention": (q, k, v, normal(1, 2, 3, 5), mask),
        "gated_mlp": (x, gate, up, down),
        "feed_forward": (x, up, normal(40), down, normal(24)),
    }[name]
    results = []
    for source in sources:
        exec(source, namespace := {})
        got, calls = in_kernel(partial(namespace[name], *given))
        expected = np.asarray(namespace[name](*map(np.asarray, given)))
        error = np.abs(np.asarray(got) - expected).max() / np.abs(expected).max()
        results.append({"error": float(error), "calls": calls})
    return results
