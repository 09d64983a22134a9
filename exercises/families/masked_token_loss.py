r"""Train by filling blanks.

Write the encoder's objective, `masked_token_loss(model, ids, hidden, blank)`, in PyTorch.

- `ids` is `(batch, time)`. `hidden` is boolean, of the same shape, and True at the tokens to hide.
  At least one is hidden. `blank` is the id to show in their place.
- `model(some_ids)` returns logits `(batch, time, vocab)`.

Run the model on the text with its blanks. Return the mean cross-entropy of the original tokens,
over the hidden places only, as a scalar tensor, of shape `()`. Leave `ids` unchanged. You may use
`F.cross_entropy`.
"""

import torch
from torch.nn import functional as F

from tfcourse.authoring import Case, Exercise
from tfcourse.checker import modules

exercise = Exercise(
    difficulty=2,
    minutes=10,
    points=2,
    hints=[
        "You need two versions of the text: one with blanks for the model, and the original for "
        "the targets.",
        "`masked_fill` and `torch.where` both return a new tensor.",
        "Indexing `(batch, time, vocab)` logits with a boolean `(batch, time)` tensor leaves one "
        "row for each True. Nothing is shifted here: a blank predicts its own token.",
    ],
)


@exercise.starter
def masked_token_loss(model, ids, hidden, blank):
    """ids, hidden: (batch, time). Returns a scalar tensor."""
    raise NotImplementedError


@exercise.solution
def solution(model, ids, hidden, blank):
    """The model sees only the copy with blanks, and the targets come from the original. Boolean
    indexing gathers the hidden places from the whole batch into one list, which is just the
    shape that `F.cross_entropy` wants."""
    shown = ids.masked_fill(hidden, blank)
    logits = model(shown)
    return F.cross_entropy(logits[hidden], ids[hidden])


@exercise.also_right
def with_gather(model, ids, hidden, blank):
    log_probs = model(torch.where(hidden, blank, ids)).log_softmax(2)
    return -(log_probs.gather(2, ids[..., None])[..., 0] * hidden).sum() / hidden.sum()


@exercise.also_right
def with_ignored_targets(model, ids, hidden, blank):
    inputs, targets = ids.clone(), ids.clone()
    inputs[hidden], targets[~hidden] = blank, -100
    return F.cross_entropy(model(inputs).transpose(1, 2), targets)


@exercise.driver
def drive(answer, ids, hidden, blank, _tables):
    own, left, right = modules.tensor(_tables).requires_grad_()

    def model(ids, mask=None):
        return own[ids] + left[ids.roll(1, -1)] + right[ids.roll(-1, -1)]

    ids, hidden = modules.tensor(ids).long(), modules.tensor(hidden)
    return modules.forward(answer, model=model, ids=ids, hidden=hidden, blank=blank)


@exercise.cases
def cases(rng):
    ids = torch.tensor([[2, 1, 2, 3, 0]]).numpy()
    inputs = {"ids": ids, "hidden": ids < 2, "blank": 4, "_tables": rng.normal(size=(3, 5, 5))}
    yield Case("two blanks, and a small random model", inputs)
    for blank in (0, 6):
        hidden = rng.permuted(torch.ones(3, 5).tril().bool().numpy(), axis=1)
        ids, tables = rng.integers(1, 6, (3, 5)), rng.normal(size=(3, 7, 7))
        yield Case("a batch", {"ids": ids, "hidden": hidden, "blank": blank, "_tables": tables})


SCORED = "logits[hidden], ids[hidden]"
exercise.mistake(
    "nothing-hidden",
    {"model(shown)": "model(ids)"},
    """The model is shown the original text, so it can copy each answer from its input. The loss
    would fall to zero, and the model would learn nothing about context.""",
)
exercise.mistake(
    "predicts-the-blank",
    {"ids[hidden]": "shown[hidden]"},
    """The targets are taken from the text with blanks, so the model is being taught to answer
    "blank". They should be the tokens that were hidden.""",
)
exercise.mistake(
    "scores-every-place",
    {SCORED: "logits.flatten(0, 1), ids.flatten()"},
    """Every place is scored, the visible ones too. Those can be copied, so they drown out the few
    places that take any thought.""",
)
exercise.mistake(
    "hidden-inverted",
    {"    shown =": "    hidden = ~hidden\n    shown ="},
    """The wrong tokens are hidden and scored. `hidden` is True at the ones to replace.""",
)
exercise.mistake(
    "summed",
    {SCORED: f'{SCORED}, reduction="sum"'},
    """This is the total over the hidden places, not their mean, so it grows with the number of
    blanks.""",
)
exercise.mistake(
    "divided-by-every-place",
    {f"{SCORED})": f"{SCORED}) * hidden.float().mean()"},
    """The total over the hidden places is divided by the number of all places. The loss then looks
    better the fewer tokens you hide.""",
)
exercise.mistake(
    "softmax-twice",
    {"logits[hidden]": "logits[hidden].softmax(-1)"},
    """The cross-entropy is given probabilities. It applies the softmax itself, and a second one
    flattens every prediction, so the model can never be sure.""",
)
