r"""Look up the tokens.

Write `embed_tokens(ids, table)`, which gives each token its vector. `table` is `(vocab, width)`,
with a row for each token in the vocabulary. `ids` is an array of integers, `(..., time)`, where the
dots stand for any leading axes, such as a batch of texts. Return `(..., time, width)`.

Leave both inputs unchanged. A real vocabulary has tens of thousands of tokens, so build nothing of
shape `(vocab, vocab)`.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=1,
    minutes=3,
    ready_made=["embedding", "Embedding"],
    hints=[
        "The vector of the token with id 2 is row 2 of the table. No arithmetic is needed.",
        "An index need not be one integer. Try indexing a small array with a list of them, and "
        "then with a list of lists.",
    ],
)


@exercise.starter
def embed_tokens(ids, table):
    """ids: (..., time). table: (vocab, width). Returns (..., time, width)."""
    raise NotImplementedError


@exercise.solution
def solution(ids, table):
    """Indexing with an array of integers puts a whole row in the place of each one. So the result
    has the shape of the ids, and one more axis for the width."""
    return table[ids]


@exercise.also_right
def one_token_at_a_time(ids, table):
    vectors = np.zeros((*ids.shape, table.shape[1]))
    for place in np.ndindex(ids.shape):
        vectors[place] = table[int(ids[place])]
    return vectors


@exercise.also_right
def with_take(ids, table):
    return np.take(table, ids, axis=0)


@exercise.cases
def cases(rng):
    table = np.array([[0.5, 1.5], [2.5, 3.5], [4.5, 5.5]])
    yield Case("two tokens", {"ids": np.array([2, 0]), "table": table})
    yield Case("a token that comes twice", {"ids": np.array([1, 2, 0, 1]), "table": table})
    for label, shape, vocab, width in [
        ("a batch of one text, with one token", (1, 1), 4, 3),
        ("a batch", (2, 3), 5, 4),
        ("two leading axes", (2, 1, 4), 7, 3),
    ]:
        table = rng.normal(size=(vocab, width)).astype("float32")
        yield Case(label, {"ids": rng.integers(vocab, size=shape), "table": table})
