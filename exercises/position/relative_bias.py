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
    steps = (n - m) * part
    whole = np.floor(steps + 1e-6).astype(int)
    row = np.where(t < m, t, np.minimum(m + whole, n - 1))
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
    yield case("a longer reach", [[-400, -150, -40, -12]], numbered(8), False, 300)
    yield case("five buckets for each direction", [[-9, -6, -4, 2, 5, 9]], numbered(11), True, 12)
    yield case("the edges of T5's buckets", [[-64, -32, -16, 16, 32, 64]], numbered(32), True, 128)
    every = np.array([[-4100, *range(-130, 131), 4100]])  # kept in 8 bits, 4100 would be 4
    yield case("T5's decoder, every distance", every[:, :135], numbered(32), False, 128)
    yield case("T5's encoder, every distance", every, numbered(32), True, 128)
    for bidirectional in (False, True):
        ahead = rng.integers(-60, 30, size=(2, 5))
        yield case("random distances", ahead, random(12, 3), bidirectional, 50)


LATER, PAST, RESULT = "n * (ahead > 0)", "np.maximum(-ahead, 0)", "table[row].transpose(2, 0, 1)"
exercise.mistake(
    "direction-reversed",
    {"reach):\n": "reach):\n    ahead = -ahead\n"},
    """Past and future have changed places. `ahead` is the key's position minus the query's, so it
    is negative for a key that comes earlier.""",
)
exercise.mistake(
    "halves-swapped",
    {LATER: "n * (ahead < 0)"},
    """Earlier keys are given the second half of the table. It belongs to the later ones, for which
    `ahead` is above 0.""",
)
exercise.mistake(
    "sides-alike",
    {f" + {LATER}": ""},
    """A later key gets the same bucket as an earlier one at that distance, so a bidirectional model
    could not tell "before" from "after". Later keys have the second half of the table.""",
)
exercise.mistake(
    "itself-counts-as-later",
    {"ahead > 0": "ahead >= 0"},
    """A token's own key, with `ahead` equal to 0, is sent to the second half of the table. Only
    keys that are strictly later go there.""",
)
exercise.mistake(
    "later-keys-by-distance",
    {PAST: "np.abs(ahead)"},
    """With one direction, keys that lie ahead are sorted by their distance. The mask would hide
    them, but T5's rule, which the exercise follows, counts them all as distance 0.""",
)
exercise.mistake(
    "negative-distances",
    {PAST: "-ahead"},
    """With one direction, a key that lies ahead gets a negative distance, and a negative index
    counts from the end of the table. Such a key should count as distance 0.""",
)
exercise.mistake(
    "always-halved",
    {"len(table), ": "len(table) // 2, "},
    """With one direction, only half of the table is used. There are no later keys to save the other
    half for, so the past gets every bucket.""",
)
exercise.mistake(
    "always-bidirectional",
    {"if bidirectional:": "if True:"},
    """The table is split between two directions even when `bidirectional` is False. The past should
    then get every bucket.""",
)
exercise.mistake(
    "never-bidirectional",
    {"if bidirectional:": "if False:"},
    """Only the past is given buckets, even when `bidirectional` is True. Each direction should then
    get half of the table.""",
)
exercise.mistake(
    "exact-buckets-from-the-whole-table",
    {"m = n // 2": "m = len(table) // 2"},
    """With both directions, too many distances get a bucket to themselves. It should be half of one
    direction's buckets, and not half of the table.""",
)
exercise.mistake(
    "distances-clipped",
    {"m + whole": "t"},
    """Every distance has a bucket to itself until they run out. Only half of the buckets should be
    spent that way, and the rest grow wider, so as to stretch to the reach.""",
)
exercise.mistake(
    "equal-widths",
    {"np.log(np.maximum(t, m) / m) / np.log(reach / m)": "(t - m) / (reach - m)"},
    """The far buckets are all equally wide. They should grow wider with distance, which is what the
    logarithms are for.""",
)
exercise.mistake(
    "reach-not-divided",
    {"(reach / m)": "(reach)"},
    """The lower logarithm is of the reach itself. Both logarithms measure from m, so that their
    ratio is 1 at the reach.""",
)
exercise.mistake(
    "reach-fixed",
    {"(reach / m)": "(128 / m)"},
    """The reach is always 128. That is T5's own, but here it is an argument.""",
)
exercise.mistake(
    "ratio-rounded",
    {"m) / m)": "m) // m)"},
    """The distance is divided by m with `//`, which throws away the fraction before the logarithm
    sees it. Round down only once, at the end.""",
)
exercise.mistake(
    "rounded-too-soon",
    {"* part": "* np.floor(part)"},
    """The ratio of logarithms is rounded down before it is multiplied, so it is 0 all the way to
    the reach. Round the product.""",
)
exercise.mistake(
    "rounded-to-nearest",
    {"np.floor(steps": "np.round(steps"},
    """The far buckets are rounded to the nearest whole number. T5 rounds down, and its table was
    trained for those edges.""",
)
exercise.mistake(
    "rounded-up",
    {"np.floor(steps + 1e-6)": "np.ceil(steps)"},
    """The far buckets are rounded up. T5 rounds down, and its table was trained for those
    edges.""",
)
exercise.mistake(
    "far-buckets-start-at-zero",
    {"m + whole": "whole"},
    """The far buckets are numbered from 0, so far keys share rows with near ones. They come after
    the m buckets that hold one distance each.""",
)
exercise.mistake(
    "m-far-buckets",
    {"(n - m) *": "m *"},
    """The logarithms' ratio is multiplied by m. The number of far buckets is n - m, which is one
    more when n is odd.""",
)
exercise.mistake(
    "no-last-bucket",
    {"np.minimum(m + whole, n - 1)": "m + whole"},
    """A key beyond the reach runs past the last bucket of its direction, into the other half of the
    table or off its end. All such keys should share that last bucket.""",
)
exercise.variant("no-last-bucket", {"n - 1)": "n)"})
exercise.variant("no-last-bucket", {"n - 1)": "len(table) - 1)"})
exercise.mistake(
    "edge-falls-short",
    {"+ 1e-6": "- 1e-6 * (t > m)"},
    """A distance that lies exactly on the edge between two buckets falls into the nearer one. It
    belongs to the farther. If you used the formula, this is rounding: what should be a whole number
    came out just below it.""",
)
for edges in ([16], [32], [64], [16, 32], [16, 64], [32, 64]):
    exercise.variant("edge-falls-short", {"+ 1e-6": f"+ 1e-6 - 2e-6 * np.isin(t, {edges})"})
exercise.mistake(
    "heads-last",
    {".transpose(2, 0, 1)": ""},
    """The heads are on the last axis, where the lookup leaves them. The scores have them before the
    queries and keys.""",
)
exercise.mistake(
    "queries-and-keys-swapped",
    {".transpose(2, 0, 1)": ".T"},
    """The heads come first, but queries and keys have changed places. `.T` does that, because it
    reverses all the axes.""",
)
exercise.mistake(
    "reshaped",
    {".transpose(2, 0, 1)": ".reshape(-1, *ahead.shape)"},
    """The shape is right, but the heads' numbers are jumbled. `reshape` keeps the numbers in their
    order, and cannot move an axis.""",
)
exercise.mistake(
    "returns-buckets",
    {RESULT: "row"},
    """These are the buckets' numbers. One step remains: look each one up in the table.""",
)
exercise.harmless("At a distance of m, the formula gives m too.", "t <= m")
exercise.harmless("The logarithm of 0 gives a warning, but is never used.", "part = np.log(t / m)")
exercise.harmless("`astype` rounds down too, and any small nudge will do.", "whole = ")
