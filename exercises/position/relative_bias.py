r"""Write T5's buckets.

Write `relative_bias(ahead, table, bidirectional, reach)`. `ahead` holds integers,
`(queries, keys)`: each key's position minus the query's. `table` is `(buckets, heads)`. Find each
pair's bucket, and return the table's numbers for it, as `(heads, queries, keys)`.

- If `bidirectional`, each direction has $n$ = `buckets // 2` buckets, and the distance $t$ is the
  size of `ahead`. Keys with `ahead > 0` use the second half of the table: add $n$ to their bucket.
- If not, all $n$ = `buckets` serve the past, and $t$ is `-ahead`. A key that lies ahead, which the
  mask will hide anyway, counts as $t = 0$.

With $m$ = `n // 2`, a distance below $m$ is its own bucket. Any other has the bucket

$$
\min\left(n - 1,\;\; m + \left\lfloor (n - m)\,
\frac{\ln(t / m)}{\ln(\text{reach} / m)} \right\rfloor\right)
$$

The brackets $\lfloor\;\rfloor$ round down. For some distances, such as 16, 32 and 64 in T5's
encoder, what they hold is a whole number, and a computer may get 5.9999999 for 6. Adding `1e-6`
before you round down makes that safe. Distances can be in the thousands. Leave the inputs
unchanged.
"""

import math

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=2,
    minutes=12,
    points=2,
    hints=[
        "First make an array of bucket numbers with the shape of `ahead`. In the first cases, row "
        "`b` of the table holds the number `b`, so the feedback shows your buckets.",
        "Work out the formula for every distance, and let `np.where` choose between it and the "
        "distance itself. `np.maximum` can keep 0 out of the logarithm.",
        "An index must be an integer: use `.astype(int)`. Looking up rows puts the heads last, and "
        "they have to come first, with queries still before keys.",
    ],
)


@exercise.starter
def relative_bias(ahead, table, bidirectional, reach):
    """ahead: (queries, keys). table: (buckets, heads). Returns (heads, queries, keys)."""
    raise NotImplementedError


@exercise.solution
def solution(ahead, table, bidirectional, reach):
    """The ratio of logarithms runs from 0, where the exact buckets end, to 1 at the reach. Cutting
    it into equal steps makes each bucket wider than the last by the same factor. The rest is a
    lookup, like a token's, that gives one number for each head."""
    if bidirectional:
        n, t = len(table) // 2, np.abs(ahead)
    else:
        n, t = len(table), np.maximum(-ahead, 0)
    m = n // 2
    part = np.log(np.maximum(t, m) / m) / np.log(reach / m)
    wide = m + np.floor((n - m) * part + 1e-6).astype(int)
    row = np.where(t < m, t, np.minimum(wide, n - 1))
    if bidirectional:
        row = row + n * (ahead > 0)
    return table[row].transpose(2, 0, 1)


@exercise.also_right
def by_counting_edges(ahead, table, bidirectional, reach):
    count = len(table) // (2 if bidirectional else 1)
    exact = count // 2
    edges = [*range(1, exact), *np.geomspace(exact, reach, count - exact + 1)[:-1].round(6)]
    behind = np.searchsorted(edges, -ahead, side="right")
    later = count + np.searchsorted(edges, ahead, side="right")
    return table.T[:, np.where(bidirectional & (ahead > 0), later, behind)]


@exercise.also_right
def one_pair_at_a_time(ahead, table, bidirectional, reach):
    count = table.shape[0] // 2 if bidirectional else table.shape[0]
    exact, out = count // 2, np.zeros((table.shape[1], *ahead.shape))
    for (query, key), offset in np.ndenumerate(ahead):
        bucket = distance = abs(offset) if bidirectional or offset < 0 else 0
        if distance >= exact:
            steps = math.log(distance / exact, reach / exact) * (count - exact)
            bucket = min(exact + int(round(steps, 9)), count - 1)
        out[:, query, key] = table[bucket + (count if bidirectional and offset > 0 else 0)]
    return out


@exercise.cases
def cases(rng):
    def case(label, ahead, table, bidirectional, reach):
        inputs = {"ahead": np.array(ahead), "table": table}
        return Case(label, {**inputs, "bidirectional": bidirectional, "reach": reach})

    def numbered(buckets):
        return np.arange(float(buckets))[:, None]

    def random(buckets, heads):
        return rng.normal(size=(buckets, heads)).astype("float32")

    yield case("near keys, one direction", [[-3, -2, -1, 0]], numbered(8), False, 20)
    yield case("far keys, one direction", [[-50, -19, -13, -7, -5, -4]], numbered(8), False, 20)
    yield case("near keys, both directions", [[-1, 0, 1]], numbered(8), True, 20)
    yield case("far keys, both directions", [[-50, -7, -6, 3, 7, 50]], numbered(8), True, 20)
    yield case("keys ahead, one direction", [[0, 1, 9]], numbered(8), False, 20)
    three = np.arange(3) - np.arange(3)[:, None]
    yield case("three tokens, two heads", three, random(8, 2), True, 20)
    yield case("an odd number in each direction", [[-9, -6, -4, 2, 5, 9]], numbered(10), True, 12)
    yield case("the edges of T5's buckets", [[-64, -32, -16, 16, 32, 64]], numbered(32), True, 128)
    every = np.array([[-5000, *range(-130, 131), 5000]])
    yield case("T5's decoder, every distance", every[:, :135], numbered(32), False, 128)
    yield case("T5's encoder, every distance", every, numbered(32), True, 128)
    for bidirectional in (False, True):
        ahead = rng.integers(-60, 30, size=(2, 5))
        yield case("random distances", ahead, random(12, 3), bidirectional, 50)
