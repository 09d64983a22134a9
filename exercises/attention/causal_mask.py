r"""Hide the future.

Write `causal_mask(queries, keys)`. Given two counts, return a boolean array of shape
`(queries, keys)` that is True where a query may attend: at its own position, and every earlier one.

There may be fewer queries than keys. The queries are then the **last** positions: with 2 queries
and 5 keys, they stand at positions 3 and 4. This happens when a model writes text and asks only
about its newest tokens.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=5,
    hints=[
        "Draw the grid for 2 queries and 5 keys. The last row should be all True.",
        "List the position of each key, and of each query. Where does the first query stand?",
        "Comparing a column of positions with a row of positions broadcasts to the whole grid.",
    ],
)


@exercise.starter
def causal_mask(queries, keys):
    """Two counts to a boolean (queries, keys) array. True means "may attend"."""
    raise NotImplementedError


@exercise.solution
def solution(queries, keys):
    """Once every query has its true position, the rule is one comparison: a key is visible if it
    stands no later than the query."""
    query_at = np.arange(keys - queries, keys)[:, None]
    key_at = np.arange(keys)[None, :]
    return key_at <= query_at


@exercise.also_right
def cut_from_a_triangle(queries, keys):
    return np.tril(np.ones((keys, keys), dtype=bool))[-queries:]


@exercise.also_right
def nested_lists(queries, keys):
    return [[keys - j >= queries - i for j in range(keys)] for i in range(queries)]


@exercise.cases
def cases(rng):
    yield Case("as many queries as keys", {"queries": 3, "keys": 3})
    yield Case("one new token", {"queries": 1, "keys": 2})
    yield Case("fewer queries than keys", {"queries": 2, "keys": 5})
    yield Case("a single token", {"queries": 1, "keys": 1})
    yield Case("one new token after many", {"queries": 1, "keys": 20})
    for _ in range(2):
        queries = int(rng.integers(3, 7))
        yield Case("random counts", {"queries": queries, "keys": queries + int(rng.integers(1, 5))})
    yield Case("a longer prompt", {"queries": 6, "keys": 6})


FROM_ZERO, RULE = {"keys - queries, keys": "queries"}, "key_at <= query_at"
exercise.habit(FROM_ZERO)
exercise.mistake(
    "queries-start-at-zero",
    FROM_ZERO,
    """The queries are treated as the first positions, not the last. That is right for a square
    mask, but a model's newest token would then see only the start of the text.""",
)
exercise.mistake(
    "cannot-see-itself",
    {RULE: "key_at < query_at"},
    """A token cannot see itself. It should: it is predicting the next token, so its own is no
    secret, and the first token would otherwise have nothing to read.""",
)
exercise.mistake(
    "sees-one-ahead",
    {"[:, None]": "[:, None] + 1"},
    """Each query sees one position ahead, which is exactly the token that it must predict.""",
)
exercise.mistake(
    "inverted",
    {RULE: "key_at > query_at"},
    """True marks the hidden keys. Some libraries do that, but in this course True always means
    "may attend".""",
)
exercise.mistake(
    "looks-forward",
    {RULE: "key_at >= query_at"},
    """Each query sees itself and the future. Rows are queries and columns are keys, so the past is
    to the left of the diagonal.""",
)
exercise.mistake(
    "not-boolean",
    {RULE: f"({RULE}) * 1.0"},
    """The mask is made of numbers, not True and False. NumPy and PyTorch treat the two differently:
    a numeric mask may be added to the scores, or used as indices.""",
)
for slip, rule in [("cannot-see-itself", "<"), ("inverted", ">"), ("looks-forward", ">=")]:
    exercise.variant([slip, "not-boolean"], {RULE: f"(key_at {rule} query_at) * 1.0"})
exercise.mistake(
    "scores-to-add",
    {RULE: f"np.where({RULE}, 0, -1e9)"},
    """This is a table of numbers to add to the scores. Many libraries use one, but here a mask
    holds True and False, and attention decides what to do with them.""",
)
exercise.mistake(
    "minus-infinity",
    {RULE: f"np.where({RULE}, 0, -np.inf)"},
    """This holds 0 and minus infinity, ready to be added to the scores. Here a mask holds True and
    False, and attention puts the infinities in.""",
)
exercise.mistake(
    "offset-reversed",
    {"keys - queries, keys": "queries - keys, 2 * queries - keys"},
    """With fewer queries than keys, the diagonal moves left, so the queries see less. They stand
    after the extra keys, and should see more.""",
)
exercise.mistake(
    "nothing-hidden",
    {"keys - queries, keys": "keys - 1, keys - 1 + queries"},
    """Every entry is True, so every query reads the future. Each row should let in one key more
    than the row above it.""",
)
exercise.mistake(
    "offset-by-a-count",
    {"keys - queries, keys": "queries, 2 * queries"},
    """The first query is not at its true position. Work out where it must stand for the last query
    to stand at the last key.""",
)
exercise.variant("offset-by-a-count", {"keys - queries, keys": "queries - 1, 2 * queries - 1"})
exercise.variant(
    "offset-by-a-count",
    {"np.arange(keys - queries, keys)": "(np.arange(queries) + (keys > queries))"},
)
exercise.mistake(
    "rows-reversed",
    {")[:, None]": ")[::-1][:, None]"},
    """The rows are upside down, so the first query sees the most. The queries stand in the order of
    the text, and the last sees the most.""",
)
exercise.mistake(
    "square",
    {"keys - queries, keys": "keys"},
    """The mask is always square. It needs a row for each query and a column for each key, and with
    a cache those counts differ.""",
)
exercise.variant(
    "square", {"keys - queries, keys": "queries", "np.arange(keys)[None": "np.arange(queries)[None"}
)
exercise.mistake(
    "transposed",
    {"[:, None]": "[None]", "[None, :]": "[..., None]"},
    """The mask has a row for each key and a column for each query. The scores that it will cover
    are the other way round.""",
)
exercise.mistake(
    "only-itself",
    {RULE: "key_at == query_at"},
    """Each query sees its own position and nothing else. It should see every earlier one too.""",
)
exercise.mistake(
    "no-mask-with-a-cache",
    {RULE: f"({RULE}) | (keys > queries)"},
    """Nothing is hidden when there are fewer queries than keys. One new token may see everything,
    but of several, each must not see those after it.""",
)
exercise.mistake(
    "minus-infinity-from-zero",
    {**FROM_ZERO, RULE: f"np.where({RULE}, 0, -np.inf)"},
    """This holds 0 and minus infinity, where True and False are asked for. It also treats the
    queries as the first positions, not the last, so a model's newest token would see only the start
    of the text.""",
)
