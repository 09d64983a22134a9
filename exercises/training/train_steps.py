r"""Write the loop.

Write `train_steps(model, optimiser, batches)`. `batches` is a list of `(inputs, targets)` pairs,
each of two `(batch, time)` tensors of ids, with the targets already shifted. `model(inputs)` gives
logits, `(batch, time, vocab)`.

Take one step of the optimiser on each batch, against its mean cross-entropy, and return a list of
the losses as Python floats. Each is the loss from before that batch's step. The model may come to
you in eval mode, and with gradients left over from earlier work.
"""

import numpy as np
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
def drive(answer, steps, _stale, _gain, _table, _ids):
    class Halving(nn.Dropout):
        def forward(self, x):
            # Stands in for dropout, which is random: it acts only in training.
            return x * (0.5 if self.training else 1)

    class Lookup(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.dropout = nn.Parameter(modules.tensor(_table)), Halving()

        def forward(self, ids):
            return self.dropout(_gain * self.table[ids])

    model, taken = Lookup().eval(), []
    batches = [tuple(modules.tensor(pair).long()) for pair in _ids.values()][:steps]
    model.table.grad, steps = _stale * model.table.detach(), len(batches)
    optimiser = torch.optim.SGD(model.parameters(), lr=3, momentum=0.5)
    optimiser.register_step_post_hook(lambda *_: taken.append(True))
    with torch.enable_grad():
        losses = answer(model, optimiser, batches)
    if len(batches) != steps:
        raise Unusable("It changed its input `batches`, which the caller may still need.")
    if losses is None:
        return None
    if not isinstance(losses, list):
        kind = type(losses).__name__
        raise Unusable(f"It should return a list of Python floats, not a `{kind}`.", "no-list")
    if steps > 1:  # one batch is enough to show tensors, and the rest can then show other slips
        losses = [each.item() if isinstance(each, torch.Tensor) else each for each in losses]
    if not all(isinstance(each, float) for each in losses):
        tensors = any(isinstance(each, torch.Tensor) for each in losses)
        raise Unusable(
            "It should return a list of Python floats. `.item()` gives a tensor's.",
            "tensors" * tensors,
        )
    if len(losses) != steps:
        raise Unusable(
            f"The list's length is {len(losses)}, and the number of batches is {steps}.",
            "one-loss" * (len(losses) == 1),
        )
    if not taken and not torch.equal(model.table, modules.tensor(_table)):
        raise Unusable("The weights change, but `optimiser` never takes a step.", "not-stepped")
    return [*losses, model.table.detach().square().mean().item()]


@exercise.cases
def cases(rng):
    shapes = {"first": (2, 3), "second": (1, 4), "third": (3, 1), "fourth": (2, 2)}
    for label, steps, stale, gain in [
        ("one batch", 1, 0, 1),
        ("two batches of different shapes", 2, 0, 1),
        ("three batches", 3, 0, 1),
        ("old gradients", 4, 1, 1),
        ("logits in the hundreds, and large gradients", 1, 0, 100),
    ]:
        table = rng.normal(size=(5, 5))
        ids = {name: rng.integers(5, size=(2, *shape)) for name, shape in shapes.items()}
        ids["first"][1] = rng.permutation(np.arange(6) % 5).reshape(2, 3)  # every id is a target
        if gain > 1:
            table[:, 0] = -4
        label += "; after your losses comes the mean square of the weights"
        hidden = {"_stale": stale, "_gain": gain, "_table": table, "_ids": ids}
        yield Case(label, {"steps": steps, **hidden})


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
    are cleared before the step can use them.""",
)
exercise.mistake(
    "shifted-again",
    {".flatten(0, 1), wanted": "[:, :-1].flatten(0, 1), wanted[:, 1:]"},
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
    {"append(error": "append(F.cross_entropy(model(given).flatten(0, 1), wanted.flatten())"},
    """Each loss is measured after its step, on a batch that the model has just learned from. That
    flatters it.""",
)
exercise.mistake(
    "last-position-only",
    {".flatten(0, 1), wanted": "[:, -1], wanted[:, -1]"},
    """Only the last position is scored. Writing needs only that one, but training learns from
    them all.""",
)
exercise.variant(["gradients-pile-up", "no-update"], {CLEAR: "pass", "error.backward()": "pass"})
exercise.mistake(
    "one-step-in-all",
    {f"    {STEP}": "    pass", "    return ": f"    {STEP}\n    return "},
    """The optimiser steps only once, after the loop, so every batch meets the same weights.""",
)
exercise.mistake(
    "step-before-backward",
    {CLEAR: f"{STEP}; {CLEAR}", f"        {STEP}\n": ""},
    """The step comes before the backward pass, so it follows the gradients of earlier work, and not
    those of this batch.""",
)
exercise.mistake(
    "inputs-as-targets",
    {"in batches:\n": "in batches:\n        wanted = given\n"},
    """The logits are scored against the inputs, so the model only learns to copy.""",
)
exercise.mistake(
    "pair-swapped",
    {"for given, wanted": "for wanted, given"},
    """The model is given the targets, and scored on the inputs. The inputs come first in a
    pair.""",
)
exercise.mistake(
    "skips-token-zero",
    {"wanted.flatten()": "wanted.flatten(), ignore_index=0"},
    """Targets with id 0 are left out, as if they were padding. Here 0 is a token like any
    other.""",
)
exercise.mistake(
    "labels-smoothed",
    {"wanted.flatten()": "wanted.flatten(), label_smoothing=0.1"},
    """The targets are smoothed, as in the 2017 recipe. That is another loss than the one asked
    for.""",
)
exercise.mistake(
    "no-log-softmax",
    {"F.cross_entropy": "F.nll_loss"},
    """The logits are taken for log-probabilities. They have not been normalised, so the model could
    lower this loss for ever by raising them all.""",
)
exercise.mistake(
    "log-of-softmax",
    {"F.cross_entropy(model(given)": "F.nll_loss(model(given).softmax(-1).log()"},
    """The probabilities are worked out first, and their logarithms afterwards. A very unlikely
    token's probability rounds to 0, and its loss is lost. Stay with logarithms all the way.""",
)
exercise.mistake(
    "classes-on-the-wrong-axis",
    {".flatten(0, 1)": ".mT.reshape(-1, 5)"},
    """The logits are reshaped where their axes should be kept apart, so each token is scored with
    a mixture of other tokens' logits.""",
)
exercise.variant(
    "classes-on-the-wrong-axis",
    {".flatten(0, 1), wanted.flatten()": ".reshape(len(given), 5, -1), wanted"},
)
BACKWARD = "error.backward()"
CLIPPED = f"{BACKWARD}; nn.utils.clip_grad_norm_(model.parameters(), {{}})".format
exercise.mistake(
    "gradients-clipped",
    {BACKWARD: CLIPPED(1)},
    """Large gradients are cut down before the step. Many recipes do that, but this exercise asks
    for a step against the loss's own gradient.""",
)
for limit in (0.5, 5):
    exercise.variant("gradients-clipped", {BACKWARD: CLIPPED(limit)})
exercise.mistake(
    "running-total",
    {"return history": "return np.cumsum(history).tolist()"},
    """Each number includes the losses of the earlier batches. It should be its own batch's
    alone.""",
)
exercise.variant(
    "running-total",
    {"return history": "return [float(np.mean(history[: n + 1])) for n in range(len(history))]"},
)
exercise.mistake(
    "tensors-kept",
    {".item()": ""},
    """The list holds tensors. Unless it is detached, each keeps its step's graph alive, and memory
    fills up over a long run.""",
)
exercise.mistake(
    "one-loss-only",
    {"return history": "return history[-1:]"},
    """Only one loss comes back, however many batches there are. Is the `return` inside the loop, or
    the `append` outside it?""",
)
exercise.mistake(
    "own-optimiser",
    {"history = []": "history, optimiser = [], torch.optim.SGD(model.parameters(), 1)"},
    """The weights are updated by some other means than the optimiser that was handed in, so its
    settings and its running averages count for nothing.""",
)
exercise.mistake(
    "not-a-list",
    {"return history": "return sum(history) / len(history)"},
    """The caller wants a plain list with every batch's loss, in order, to draw the curve from.""",
)
