r"""Keep the keys and values.

Write `extend_cache(cache, k, v)`. `k` is `(..., new, d)` and `v` is `(..., new, e)`: the keys and
values of the **new** tokens only. The dots stand for any leading axes, such as batch and heads.
Return a pair of arrays: all the keys so far, and all the values so far, with the oldest token
first.

`cache` is a dict, which is empty at the first call. Keep in it whatever you will need later, in any
form. Keep nothing outside it, since every block of a model has a dict of its own. A text can have
up to 10,000 tokens. Leave `k` and `v` unchanged.

The checker feeds you a text in pieces, with one dict, and shows the last call's keys and values
side by side.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise
from tfcourse.checker.running import Unusable

exercise = Exercise(
    difficulty=1,
    minutes=5,
    hints=[
        "At the first call there is nothing to join. `if cache:` tells you whether a dict holds "
        "anything.",
        "`np.concatenate` joins arrays along an axis. Count the tokens' axis from the end, since "
        "any number of axes can come before it.",
        "Joining makes a new array, which has to be put back in the dict for the next call.",
    ],
)


@exercise.starter
def extend_cache(cache, k, v):
    """Returns (all keys, all values): (..., all, d) and (..., all, e). Updates `cache`."""
    raise NotImplementedError


@exercise.solution
def solution(cache, k, v):
    """The tokens' axis is the second from the end, whatever comes before it. Joining copies all the
    old tokens at every step, so a tuned cache sets aside spare room and writes into that."""
    if cache:
        k = np.concatenate([cache["keys"], k], axis=-2)
        v = np.concatenate([cache["values"], v], axis=-2)
    cache["keys"], cache["values"] = k, v
    return k, v


@exercise.also_right
def as_a_list_of_pieces(cache, k, v):
    cache.setdefault("pieces", []).append((k.copy(), v.copy()))
    return [np.concatenate(each, axis=k.ndim - 2) for each in zip(*cache["pieces"], strict=True)]


@exercise.also_right
def with_spare_room(cache, k, v):
    start = cache.get("length", 0)
    end = cache["length"] = start + k.shape[-2]
    for name, new in [("k", k), ("v", v)]:
        if name not in cache or cache[name].shape[-2] < end:
            larger = np.zeros((*new.shape[:-2], 2 * end, new.shape[-1]))
            larger[..., :start, :] = cache.get(name, larger)[..., :start, :]
            cache[name] = larger
        cache[name][..., start:end, :] = new
    return cache["k"][..., :end, :], cache["v"][..., :end, :]


@exercise.driver
def drive(answer, k, v, pieces, _rival=False):
    cache, other_cache, end = {}, {}, 0
    for size in pieces.split("+"):
        start, end = end, end + int(size)
        new = [each[..., start:end, :] for each in (k, v)]
        pair = answer(cache, *new)
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise Unusable("It should return a pair: the keys, and the values.")
        if _rival:
            answer(other_cache, *(each + 1 for each in new))
    return np.concatenate(pair, axis=-1)


@exercise.cases
def cases(rng):
    k, v = np.array([[1.0], [2.0], [3.0]]), np.array([[10.0], [20.0], [30.0]])
    for pieces in ("3", "2 + 1", "1 + 1 + 1"):
        yield Case("three tokens", {"k": k, "v": v, "pieces": pieces})
    inputs = {"k": k, "v": v, "pieces": "2 + 1", "_rival": True}
    yield Case("another dict is fed between the pieces", inputs)
    for lead, pieces in [((2,), "1 + 2"), ((2, 3), "3 + 1 + 2 + 1")]:
        time = sum(map(int, pieces.split("+")))
        k, v = (rng.normal(size=(*lead, time, width)).astype("float32") for width in (2, 1))
        yield Case("random vectors", {"k": k, "v": v, "pieces": pieces})
