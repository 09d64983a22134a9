r"""Attend with a cache.

Write `cached_attention(q, k, v, cache)` for one head. `q`, `k` and `v` belong to the **new** tokens
only: `(new, d)`, `(new, d)` and `(new, e)`.

`cache` is a dict, which is empty at the first call. Keep in it whatever you will need later, in any
form. Each new token attends to all the tokens of earlier calls, to the new ones before it, and to
itself. Return `(new, e)`.

The checker feeds you a text in pieces, with one dict, and joins your results. They should equal
ordinary causal attention on the whole text. Keep nothing outside the dict, since another text may
be under way with its own. A text has up to 300 tokens. Scores can be in the tens of thousands, of
either sign. You may call your `attention` and `causal_mask`.
"""

import math

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=2,
    minutes=12,
    points=3,
    ready_made=["scaled_dot_product_attention"],
    hints=[
        "Of queries, keys and values, which will a later token need?",
        "Join the new keys and values to the old, and store the result in the dict before you "
        "attend.",
        "The mask is `(new, all)`, and the queries stand last. That is why `causal_mask` took two "
        "counts.",
    ],
)


@exercise.starter
def cached_attention(q, k, v, cache):
    """The new tokens' results: (new, e). Updates `cache`."""
    raise NotImplementedError


@exercise.solution
def solution(q, k, v, cache):
    """Old queries are never asked again, so only keys and values are kept. The mask's diagonal
    moves right by the number of old tokens, all of which every new one may see."""
    k = cache["k"] = np.concatenate([cache.get("k", k[:0]), k])
    v = cache["v"] = np.concatenate([cache.get("v", v[:0]), v])
    visible = np.tri(len(q), len(k), len(k) - len(q), dtype=bool)
    match = np.where(visible, q @ k.T / q.shape[1] ** 0.5, -np.inf)
    odds = np.exp(match - match.max(axis=1, keepdims=True))
    return odds @ v / odds.sum(axis=1, keepdims=True)


@exercise.also_right
def one_token_at_a_time(q, k, v, cache):
    out = []
    for query, *pair in zip(q, k, v, strict=True):
        cache.setdefault("pairs", []).append(pair)
        fits = [query @ key / math.sqrt(len(key)) for key, _ in cache["pairs"]]
        odds = [math.exp(fit - max(fits)) for fit in fits]
        out.append(np.average([value for _, value in cache["pairs"]], 0, odds))
    return out


@exercise.also_right
def by_pieces(q, k, v, cache):
    cache[len(cache)] = np.hstack([k, v]).astype("float32")
    keys, values = np.hsplit(np.vstack(list(cache.values())), [k.shape[1]])
    fits = np.einsum("qd,kd->qk", q, keys) / np.sqrt(k.shape[1])
    fits[:, -len(q) :] -= np.triu(np.full((len(q), len(q)), 1e9), 1)
    return np.einsum("qk,ke->qe", np.exp(fits - np.logaddexp.reduce(fits, 1)[:, None]), values)


@exercise.driver
def drive(answer, q, k, v, pieces, _rival=False, _skip=0):
    cache, cuts = {}, np.cumsum([int(size) for size in pieces.split("+")])[:-1]
    parts = zip(*(np.split(each, cuts) for each in (q, k, v)), strict=True)
    results, other_cache = [], {}
    for part in parts:
        results.append(answer(*part, cache))
        if _rival:
            answer(*(each + 1 for each in part), other_cache)
    return None if results[0] is None else np.concatenate(results)[_skip:]


@exercise.cases
def cases(rng):
    zeros, v = np.zeros((3, 1)), np.array([[0.0], [1.0], [5.0]])
    for pieces in ("3", "1 + 1 + 1", "1 + 2"):
        yield Case("equal scores", {"q": zeros, "k": zeros, "v": v, "pieces": pieces})
    q, k = np.array([[50.0], [-50.0], [50.0]]), np.array([[40.0], [40.0], [30.0]])
    yield Case("large scores", {"q": q, "k": k, "v": v, "pieces": "2 + 1"})
    q, k = np.full((3, 1), 300.0), np.array([[-300.0], [-300.0], [300.0]])
    yield Case("a later token with a huge score", {"q": q, "k": k, "v": v, "pieces": "1 + 2"})
    inputs = {"q": zeros, "k": zeros, "v": v, "pieces": "2 + 1", "_rival": True}
    yield Case("another text, with its own dict, is fed between the pieces", inputs)

    def random(pieces, d, e):
        time = sum(map(int, pieces.split("+")))
        (q, k), v = rng.normal(size=(2, time, d)), rng.normal(size=(time, e))
        return Case("random vectors", {"q": q, "k": k, "v": v, "pieces": pieces})

    yield random("2 + 1 + 1", 5, 2)
    yield random("3 + 1 + 4", 3, 2)
    # Not last, since every call in the last case is watched, which would slow loops down tenfold.
    zeros, v = np.zeros((300, 1)), 10.0 * (np.arange(300)[:, None] < 30)
    inputs = {"q": zeros, "k": zeros, "v": v, "pieces": "298 + 1 + 1", "_skip": 298}
    yield Case("the last two results of a long text, whose first 30 values are 10", inputs)
    yield random("33 + 1 + 2", 2, 1)


MASK = "np.tri(len(q), len(k), len(k) - len(q), dtype=bool)"
TOP, OFFSET = "match.max(axis=1, keepdims=True)", "len(k) - len(q)"
UNSTEADY = {f" - {TOP}": ""}
exercise.habit({"-np.inf": "-1e9"})
exercise.mistake(
    "overflows",
    UNSTEADY,
    """Large scores overflow in the softmax and give NaN. A softmax depends only on the differences
    within each row, so the scores can be made smaller first.""",
)
exercise.mistake(
    "queries-start-at-zero",
    {", len(k) - len(q)": ""},
    """The mask treats new tokens as the first of the text, so they see only its beginning.
    PyTorch's `is_causal=True` does the same, which makes this a common slip with a cache.""",
)
exercise.mistake(
    "no-mask",
    {MASK: "True"},
    """Nothing is hidden: either there is no mask, or it takes the new tokens to stand after every
    key. One new token needs no mask, but when several come together, as in a prompt, each must not
    see those after it.""",
)
exercise.mistake(
    "masks-the-prompt-only",
    {MASK: f"{MASK} | (len(k) > len(q))"},
    """Only the first call is masked. A later call may bring several tokens too.""",
)
exercise.mistake(
    "nothing-kept",
    {' cache["k"] =': "", ' cache["v"] =': ""},
    """Each call sees only its own tokens, so nothing reaches the next call. Store into the dict
    that you were given: `cache = ...` only makes a new one.""",
)
exercise.mistake(
    "only-the-last-call-kept",
    {'k = cache["k"] =': 'cache["k"], k = k,', 'v = cache["v"] =': 'cache["v"], v = v,'},
    """The cache is overwritten with the newest keys and values, so anything older is lost.""",
)
exercise.mistake(
    "unscaled",
    {" / q.shape[1] ** 0.5": ""},
    """The scores are not divided by the root of the width. A cache changes where the keys come
    from, and nothing else about attention.""",
)
exercise.mistake(
    "scaled-by-the-length",
    {"q.shape[1] **": "len(k) **"},
    """The scores are divided by the root of the number of keys, and not of their width.""",
)
exercise.mistake(
    "scaled-by-d",
    {" ** 0.5": ""},
    """The scores are divided by the width itself. Their typical size grows only as its square root,
    so this shrinks them too far.""",
)
exercise.mistake(
    "scaled-by-value-width",
    {"q.shape[1] **": "v.shape[1] **"},
    """The scores are scaled by the width of the values. The width that matters is that of the
    queries and keys.""",
)
exercise.mistake(
    "sees-one-ahead",
    {OFFSET: f"{OFFSET} + 1"},
    """A new token sees one position ahead, which is exactly the token that it must predict.""",
)
exercise.mistake(
    "cannot-see-itself",
    {OFFSET: f"{OFFSET} - 1"},
    """A new token cannot see itself. It should, and the first token would otherwise have nothing to
    read.""",
)
exercise.variant("queries-start-at-zero", {OFFSET: "len(k) * (len(q) == 1)"})
exercise.mistake(
    "offset-of-the-last-call",
    {
        OFFSET: "before",
        "    visible =": '    before, cache["n"] = cache.get("n", 0), len(q)\n    visible =',
    },
    """The mask is moved on by the length of the last piece only. The new tokens stand after the
    tokens of all the earlier calls.""",
)
exercise.mistake(
    "mask-inverted",
    {"np.where(visible": "np.where(np.logical_not(visible)"},
    """The mask is read the wrong way round: the past is hidden, and only the future can be
    seen.""",
)
exercise.shared_mistake("mask-too-weak", {"-np.inf": "-1e4"})
exercise.mistake(
    "masked-scores-zeroed",
    {"-np.inf": "0"},
    """Hidden scores are set to 0. But 0 is an ordinary score, whose exponential is 1, so a later
    token still gets weight.""",
)
exercise.mistake(
    "masked-after-softmax",
    {"np.where(visible": "np.where(True", "odds @ v": "odds * visible @ v"},
    """The weights are zeroed after the softmax, so those that remain sum to less than 1, and their
    sizes still depend on later tokens.""",
)
exercise.mistake(
    "masked-then-renormalised",
    {"np.where(visible": "np.where(True", "    return": "    odds *= visible\n    return"},
    """Later tokens are removed only after the exponentials. If one has by far the largest score,
    all the visible weights have already rounded to zero, and renormalising gives 0/0.""",
)
exercise.mistake(
    "one-maximum-for-all-rows",
    {TOP: "match.max()"},
    """Every row is shifted by the largest score in the whole table. A query whose scores are far
    below it underflows to zeros, and 0/0 is NaN. Each row needs a shift of its own.""",
)
exercise.mistake(
    "softmax-over-queries",
    {
        "odds @ v / odds.sum(axis=1, keepdims=True)": "odds / odds.sum(0) @ v",
        "max(axis=1": "max(axis=0",
    },
    """The softmax runs over the new tokens, so each column of weights sums to 1. Each query should
    share out its own attention among the keys.""",
)
OLD_FIRST = {name: f'cache.get("{name}", {name}[:0]), {name}' for name in "kv"}
exercise.mistake(
    "new-before-old",
    {old: f'{name}, cache.get("{name}", {name}[:0])' for name, old in OLD_FIRST.items()},
    """The new keys and values are put before the old ones, but the mask takes the columns to be in
    the order of the text. So it hides old tokens in place of later ones.""",
)
exercise.mistake(
    "only-the-first-call-kept",
    {f' cache["{name}"] =': "" for name in "kv"}
    | {"    visible =": '    cache.setdefault("k", k), cache.setdefault("v", v)\n    visible ='},
    """The first call's keys and values are kept, but later ones are never stored. Joining arrays
    makes a new one, which has to be put back in the dict.""",
)
exercise.mistake(
    "first-call-kept-twice",
    {"[:0]": ""},
    """The first call's keys and values are stored, and then joined to themselves, so they count
    twice.""",
)
exercise.mistake(
    "old-tokens-dropped",
    {"    visible =": "    cache.update(k=k[-2:], v=v[-2:])\n    visible ="},
    """The oldest tokens of a long text are dropped. Some models do keep only a window, but here
    each token attends to all that came before.""",
)
exercise.mistake(
    "long-text-forgotten",
    {"    visible =": "    cache.update(k=k[-64:], v=v[-64:])\n    visible ="},
    """The start of a long text no longer counts. Some models do keep only a window, but here each
    token attends to all that came before.""",
)
exercise.mistake(
    "kept-outside-the-dict",
    {
        "cache):\n": "cache, shared={}):\n"
        "    cache or shared.clear()\n"
        "    cache[0], cache = 0, shared\n"
    },
    """The keys and values are kept somewhere other than the dict, such as a global variable, so two
    texts that are under way together read each other's tokens.""",
)
exercise.variant(
    ["overflows", "softmax-over-queries"],
    {**UNSTEADY, "odds @ v / odds.sum(axis=1, keepdims=True)": "odds / odds.sum(0) @ v"},
)
for size in (8, 16, 32):
    keep = f"    cache.update(k=k[-{size}:], v=v[-{size}:])\n"
    exercise.variant("old-tokens-dropped", {"    visible =": keep + "    visible ="})
exercise.harmless("np.where reads ones as True.", "np.tri(len(q), len(k), len(k) - len(q))")
