r"""Write with a model.

Write `greedy(model, prompt, steps, end)`. `model` is a function: give it a 1-D array or list of
ids, and it returns the logits at every position, `(time, vocab)`. `prompt` is a 1-D integer array.

Take the likeliest next token, add it to the text, and repeat, for at most `steps` steps. Stop early
once you have written the token `end`. Return the new tokens only, `end` included, as a list or an
array. The prompt may hold `end` too, and `steps` may be 0.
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
        if left == 0:
            return []
        best = int(np.argmax(model(text), axis=1)[-1])
        return [best] + ([] if best == end else rest(np.append(text, best), left - 1))

    return rest(prompt, steps)


@exercise.also_right
def write_then_cut(model, prompt, steps, end):
    text = prompt
    while len(text) < len(prompt) + steps:
        text = np.r_[text, model(text)[-1].argsort()[-1]]
    new = text[len(prompt) :]
    return new[: list(new).index(end) + 1] if end in new else new


@exercise.driver
def drive(answer, prompt, steps, end, _next, _slope=0):
    calls = []

    def model(ids):
        calls.append(None)
        if len(calls) > 5 * steps + 20:
            raise Unusable(
                f"It was stopped after calling the model {len(calls)} times, with steps = {steps}.",
                fault="endless",
            )
        if np.ndim(ids) != 1:
            raise Unusable(
                f"The model takes a 1-D array of ids, and was given shape {np.shape(ids)}."
            )
        # With a slope, the order of the tokens matters too.
        totals = np.cumsum((1 + _slope * np.arange(len(ids))) * ids).astype(int) % len(_next)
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
        ("the end token is inside the prompt", [2, 1], 3, 2),
        ("the end token is 0, and comes at once", [5, 7], 3, 0),
        ("token 0 comes again and again, and is not the end", [12], 3, 1),
        ("the end token comes at the last step", [1, 2], 2, 8),
        ("no steps", [1, 2], 0, 12),
    ]:
        inputs = {"prompt": np.array(prompt), "steps": steps, "end": end}
        yield Case(
            f"{label}; this model adds 1 to the sum so far",
            {**inputs, "_next": (np.arange(13) + 1) % 13},
        )
    for length, steps in [(4, 6), (4, 9), (70, 12)]:
        inputs = {"prompt": rng.integers(31, size=length), "steps": steps, "end": 0}
        yield Case("a random model", {**inputs, "_next": rng.permutation(31), "_slope": 1})


TEXT, ROW, STOP = "[*prompt, *added]", ")[-1]", "added[-1] == end"
exercise.mistake(
    "prompt-returned",
    {"return added": "return list(prompt) + added"},
    """The result begins with the prompt. Return only what was added to it.""",
)
exercise.mistake(
    "first-row",
    {ROW: ")[0]"},
    """This reads the first row of the logits, which predicts the text's second token.""",
)
exercise.mistake(
    "text-never-grows",
    {TEXT: "prompt"},
    """Every step predicts from the prompt alone, so it gives the same answer. Either the model is
    not given the new tokens, or the row that is read does not move on with them.""",
)
exercise.mistake(
    "last-token-only",
    {TEXT: "added[-1:] or prompt"},
    """The model is given only the newest token. It has no memory, and needs the whole text.""",
)
exercise.mistake("never-stops", {STOP: "False"}, """Writing goes on past the end token.""")
exercise.mistake(
    "end-left-out",
    {"break": "added.pop(); break"},
    """The end token stops the writing, but is missing from the result. It should be the last token
    returned.""",
)
exercise.mistake(
    "argmax-of-everything",
    {ROW: ")"},
    """The argmax is taken over the whole table of logits, so it is not a token at all. Pick one row
    first.""",
)
exercise.mistake(
    "stops-at-the-prompts-end",
    {"    for _": "    steps *= prompt[-1] != end\n    for _"},
    """Nothing is written when the prompt ends in the end token. Only a token that you wrote should
    stop you.""",
)
exercise.variant("last-token-only", {TEXT: "added[-1:] or prompt[-1:]"})
exercise.mistake(
    "end-found-in-the-prompt",
    {STOP: "end in list(prompt) + added"},
    """Writing stops because the prompt holds the end token. A prompt may well hold one, between two
    documents or two turns of a chat. Only a token that you wrote should stop you.""",
)
exercise.mistake(
    "end-of-zero-ignored",
    {STOP: f"end and {STOP}"},
    """Writing goes on past the end token when its id is 0. Python counts 0 as false, but it is a
    token like any other.""",
)
exercise.mistake(
    "stops-at-zero",
    {STOP: "added[-1] == 0"},
    """Writing stops at token 0, whatever `end` is. Tokenizers give the end token different ids.""",
)
exercise.mistake(
    "stop-reversed",
    {"== end": "!= end"},
    """Writing stops at the first token that is not the end token. The test is the wrong way
    round.""",
)
exercise.mistake(
    "one-token-only",
    {"range(steps)": "range(steps)[:1]"},
    """Only one token is ever written. Look for a `return` or a `break` that is indented so as to
    run on the loop's first pass.""",
)
exercise.mistake(
    "one-step-too-many",
    {"range(steps)": "range(steps + 1)"},
    """One token more than `steps` is written when no end token comes.""",
)
exercise.mistake(
    "one-step-too-few",
    {"range(steps)": "range(steps - 1)"},
    """One token fewer than `steps` is written when no end token comes.""",
)
exercise.mistake(
    "steps-include-the-prompt",
    {"range(steps)": "range(steps - len(prompt))"},
    """`steps` is taken as the length of the whole text. It counts only the new tokens, however long
    the prompt is.""",
)
exercise.mistake(
    "steps-ignored",
    {"range(steps)": "range(1000)"},
    """Only the end token stops the writing. A model may never choose it, which is why `steps` sets
    a limit.""",
)
exercise.mistake(
    "always-one-step",
    {"range(steps)": "range(steps or 1)"},
    """A token is written even when `steps` is 0. The limit has to be tested before writing, and not
    only afterwards.""",
)
exercise.mistake(
    "cut-from-the-end",
    {"return added": "return (list(prompt) + added)[-steps:]"},
    """The result is the last `steps` tokens of the text. When writing stops early there are fewer
    new tokens than that, so some of the prompt comes too.""",
)
exercise.mistake(
    "last-token-returned",
    {"return added": "return added[-1:]"},
    """Only the last token is returned. The result should hold every new one.""",
)
exercise.variant("last-token-returned", {"return added": "return added[-1]"})
exercise.mistake(
    "end-always-added",
    {"return added": "return added + [end] * (end not in added)"},
    """The end token is added even when the model did not choose it. A caller could then not tell a
    finished text from one that ran out of steps.""",
)
exercise.mistake(
    "prompt-forgotten",
    {TEXT: "added or prompt"},
    """After the first step, the model is given the new tokens without the prompt. It has no memory,
    and needs the whole text.""",
)
exercise.mistake(
    "added-at-the-front",
    {TEXT: "added[::-1] + list(prompt)"},
    """The new tokens are put before the prompt. The model continues the text from its end, so that
    is where they belong.""",
)
exercise.variant("added-at-the-front", {TEXT: "added + list(prompt)"})
exercise.mistake(
    "text-cropped",
    {TEXT: f"{TEXT}[-8:]"},
    """The model is given only the end of a long text. This model has no limit on its context, and
    all of the text matters to it.""",
)
exercise.variant("text-cropped", {TEXT: f"{TEXT}[-64:]"})
exercise.variant("text-cropped", {TEXT: f"{TEXT}[-16:]"})
exercise.variant("text-cropped", {TEXT: f"{TEXT}[-32:]"})
exercise.mistake(
    "row-before-the-last",
    {ROW: ")[-2]"},
    """This reads the row before the last, which predicts a token that the text already has.""",
)
exercise.mistake(
    "rows-pooled",
    {ROW: ").sum(0)"},
    """The rows of the logits are pooled. Each predicts a different place in the text, and only one
    of them is about the place that comes next.""",
)
exercise.mistake(
    "least-likely",
    {".argmax()": ".argmin()"},
    """This takes the least likely token. A higher logit means a likelier token, even when all of
    them are negative.""",
)
exercise.mistake(
    "logit-for-token",
    {".argmax()": ".max()"},
    """This takes the largest logit itself. The token is the place in the row where that logit
    stands.""",
)
exercise.variant("logit-for-token", {".argmax()": ".max().astype(int)"})
exercise.mistake(
    "prompt-with-end-refused",
    {"    for _": "    steps *= end not in prompt\n    for _"},
    """Nothing is written when the prompt holds the end token. A prompt may well hold one, between
    two documents or two turns of a chat. Only a token that you wrote should stop you.""",
)
exercise.mistake(
    "zero-stops-too",
    {STOP: "added[-1] in (0, end)"},
    """Token 0 stops the writing even when it is not `end`. It is a token like any other.""",
)
exercise.variant("one-token-only", {"    return": "        return"})
exercise.mistake(
    "added-to-every-id",
    {TEXT: "prompt + sum(added)"},
    """The new token is added to each id of the prompt, and the text gets no longer. `+` joins two
    lists, but `prompt` is an array, for which it adds numbers.""",
)
