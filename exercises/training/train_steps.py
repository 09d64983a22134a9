r"""Write the loop.

Write `train_steps(model, optimiser, batches)`. `batches` is a list of `(inputs, targets)` pairs,
each of two `(batch, time)` tensors of ids, with the targets already shifted. `model(inputs)` gives
logits, `(batch, time, vocab)`.

Take one step of the optimiser on each batch, against its mean cross-entropy, and return a list of
the losses as Python floats. Each is the loss from before that batch's step. The model may come to
you in eval mode, and with gradients left over from earlier work.
"""

import torch
from torch import nn
from torch.nn import functional as F

from tfcourse.authoring import Case, Exercise
from tfcourse.checker import modules
from tfcourse.checker.running import Unusable

exercise = Exercise(
    difficulty=2,
    minutes=10,
    points=3,
    may_use=["token_loss"],
    hints=[
        "Each step has four parts: a loss, clearing the old gradients, working out new ones, and "
        "the update.",
        "`F.cross_entropy` wants `(examples, vocab)` logits and `(examples,)` targets, so flatten "
        "batch and time together.",
        "`model.train()` switches on what only happens in training, such as dropout.",
    ],
)


@exercise.starter
def train_steps(model, optimiser, batches):
    """Train the model, and return a list of floats."""
    raise NotImplementedError


@exercise.solution
def solution(model, optimiser, batches):
    """PyTorch adds each new gradient to whatever is there, so the old ones must be cleared before
    the backward pass. Keeping plain floats lets each step's graph be freed."""
    model.train()
    history = []
    for given, wanted in batches:
        error = F.cross_entropy(model(given).flatten(0, 1), wanted.flatten())
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
        history.append(error.item())
    return history


@exercise.also_right
def with_a_closure(model, optimiser, batches):
    def step(x, y):
        def closure():
            model.train().zero_grad()
            loss = nn.CrossEntropyLoss()(model(x).transpose(1, 2), y)
            loss.backward()
            return loss.detach()

        return float(optimiser.step(closure))

    return [step(*batch) for batch in batches]


@exercise.also_right
def setting_gradients(model, optimiser, batches):
    losses, parameters = [], list(model.train(True).parameters())
    for x, y in batches:
        loss = -model(x).log_softmax(2).gather(2, y[..., None]).mean()
        for parameter, gradient in zip(
            parameters, torch.autograd.grad(loss, parameters), strict=True
        ):
            parameter.grad = gradient
        optimiser.step()
        losses += [loss.tolist()]
    return losses


@exercise.driver
def drive(answer, steps, _stale, _table, _ids):
    class Lookup(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Parameter(modules.tensor(_table))

        def forward(self, ids):
            # Stands in for dropout, which is random: it acts only in training.
            return self.table[ids] * (0.5 if self.training else 1)

    model, batches = Lookup().eval(), [tuple(pair) for pair in modules.tensor(_ids)[:steps]]
    model.table.grad = _stale * model.table.detach()
    with torch.enable_grad():
        losses = answer(model, torch.optim.SGD(model.parameters(), lr=3), batches)
    if not isinstance(losses, list) or not all(isinstance(each, float) for each in losses):
        raise Unusable("It should return a list of Python floats. `.item()` gives a tensor's.")
    if len(losses) != steps:
        raise Unusable(
            f"The list's length is {len(losses)}, and the number of batches is {steps}. "
            "Is the `return` inside the loop, or the `append` outside it?"
        )
    return [*losses, model.table.detach().square().mean().item()]


@exercise.cases
def cases(rng):
    for label, steps, stale in [
        ("one batch", 1, 0),
        ("three batches", 3, 0),
        ("old gradients", 4, 1),
    ]:
        hidden = {"_table": rng.normal(size=(5, 5)), "_ids": rng.integers(5, size=(4, 2, 2, 3))}
        label += "; after your losses comes the mean square of the weights"
        yield Case(label, {"steps": steps, "_stale": stale, **hidden})


CLEAR, STEP = "optimiser.zero_grad()", "optimiser.step()"
exercise.habit({"model.train()": "pass"})
exercise.mistake(
    "left-in-eval-mode",
    {"model.train()": "pass"},
    """The model stays in eval mode, so its dropout is off for the whole of training.""",
)
exercise.mistake(
    "gradients-pile-up",
    {CLEAR: "pass"},
    """The gradients are never cleared, so each step also repeats all the earlier ones.""",
)
exercise.mistake(
    "cleared-too-late",
    {CLEAR: "pass", STEP: f"{STEP}; {CLEAR}"},
    """The gradients are cleared only after each step, so any that the model arrived with get into
    the first.""",
)
exercise.mistake(
    "no-update",
    {STEP: "pass"},
    """The weights never change. Either the backward pass or the step is missing, or the gradients
    are cleared between them.""",
)
exercise.mistake(
    "shifted-again",
    {"model(given).flatten(0, 1), wanted": "model(given)[:, :-1].flatten(0, 1), wanted[:, 1:]"},
    """The targets are shifted, but they had been already.""",
)
exercise.mistake(
    "softmax-twice",
    {"model(given)": "model(given).softmax(-1)"},
    """`F.cross_entropy` is given probabilities. It applies a softmax itself, and wants logits.""",
)
exercise.mistake(
    "summed",
    {"wanted.flatten()": 'wanted.flatten(), reduction="sum"'},
    """The loss is summed over the tokens. A mean keeps the step's size apart from the batch's.""",
)
exercise.mistake(
    "cleared-once",
    {CLEAR: f"history or {CLEAR}"},
    """The gradients are cleared once, before the loop, so each step repeats the earlier ones.""",
)
exercise.mistake(
    "loss-after-the-step",
    {"error.item()": "F.cross_entropy(model(given).flatten(0, 1), wanted.flatten()).item()"},
    """The training is right, but each loss is measured after its step, on a batch that the model
    has just learned from. That flatters it.""",
)
exercise.mistake(
    "last-position-only",
    {"model(given).flatten(0, 1), wanted.flatten()": "model(given)[:, -1], wanted[:, -1]"},
    """Only the last position is scored. Writing needs only that one, but training learns from
    them all.""",
)
