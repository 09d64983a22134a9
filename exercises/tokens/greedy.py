r"""Write with a model.

Write `greedy(model, prompt, steps, end)`. `model` is a function: give it a 1-D array or list of
ids, and it returns the logits at every position, `(time, vocab)`. `prompt` is a 1-D integer array.

Take the likeliest next token, add it to the text, and repeat, for at most `steps` steps. Stop early
once you have written the token `end`. Return the new tokens only, `end` included, as a list or an
array.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise
from tfcourse.checker.running import Unusable

exercise = Exercise(
    difficulty=1,
    minutes=8,
    hints=[
        "Which row of the logits is about the token that comes after the whole text?",
        "The model remembers nothing between calls, so give it the prompt and all that you "
        "have added.",
        "You need no softmax: the largest logit is also the largest probability.",
    ],
)


@exercise.starter
def greedy(model, prompt, steps, end):
    """The new ids: at most `steps` of them."""
    raise NotImplementedError


@exercise.solution
def solution(model, prompt, steps, end):
    """Only the last row looks past the end of the text. Each choice becomes input for the next,
    which is why a model's mistakes can feed on themselves."""
    added = []
    for _ in range(steps):
        added.append(model([*prompt, *added])[-1].argmax())
        if added[-1] == end:
            break
    return added


@exercise.also_right
def by_recursion(model, prompt, steps, end):
    def rest(text, left):
        best = int(np.argmax(model(text), axis=1)[-1])
        return [best] + ([] if left == 1 or best == end else rest(np.append(text, best), left - 1))

    return rest(prompt, steps)


@exercise.also_right
def write_then_cut(model, prompt, steps, end):
    text = prompt
    while len(text) < len(prompt) + steps:
        text = np.r_[text, model(text)[-1].argsort()[-1]]
    new = text[len(prompt) :]
    return new[: list(new).index(end) + 1] if end in new else new


@exercise.driver
def drive(answer, prompt, steps, end, _next):
    def model(ids):
        if np.ndim(ids) != 1:
            raise Unusable(
                f"The model takes a 1-D array of ids, and was given shape {np.shape(ids)}."
            )
        totals = np.cumsum(ids).astype(int) % len(_next)
        return (
            -abs(np.arange(len(_next)) - _next[totals, None])
            - 1.0 / np.arange(1, len(ids) + 1)[:, None]
        )

    return answer(model, prompt, steps, end)


@exercise.cases
def cases(rng):
    for label, prompt, steps, end in [
        ("one step", [1, 2], 1, 12),
        ("several steps", [1, 2], 3, 12),
        ("an end token comes", [1, 2], 5, 8),
        ("the prompt ends in the end token", [1, 2], 2, 2),
    ]:
        inputs = {"prompt": np.array(prompt), "steps": steps, "end": end}
        yield Case(
            f"{label}; this model adds 1 to the sum so far",
            {**inputs, "_next": (np.arange(13) + 1) % 13},
        )
    for steps in (6, 9):
        inputs = {"prompt": rng.integers(31, size=4), "steps": steps, "end": 0}
        yield Case("a random model", {**inputs, "_next": rng.permutation(31)})


exercise.mistake(
    "prompt-returned",
    {"return added": "return [*prompt, *added]"},
    """The result begins with the prompt. Return only what was added to it.""",
)
exercise.mistake(
    "first-row",
    {"[-1].argmax": "[0].argmax"},
    """This reads the first row of the logits, which predicts the text's second token.""",
)
exercise.mistake(
    "text-never-grows",
    {"[*prompt, *added]": "prompt"},
    """The model is given the same prompt every time, so it gives the same answer.""",
)
exercise.mistake(
    "last-token-only",
    {"[*prompt, *added]": "added[-1:] or prompt"},
    """After the first step, the model is given only the newest token. It has no memory, and needs
    the whole text.""",
)
exercise.mistake(
    "never-stops", {"added[-1] == end": "False"}, """Writing goes on past the end token."""
)
exercise.mistake(
    "end-left-out",
    {"break": "return added[:-1]"},
    """Writing stops in the right place, but the end token should be in the result.""",
)
exercise.mistake(
    "argmax-of-everything",
    {"[-1].argmax": ".argmax"},
    """The argmax is taken over the whole table of logits, so it is not a token at all. Pick one row
    first.""",
)
exercise.mistake(
    "stops-at-the-prompts-end",
    {"    for _ in range(steps):": "    for _ in range(steps * (prompt[-1] != end)):"},
    """Nothing is written when the prompt ends in the end token. Only a token that you wrote should
    stop you.""",
)
