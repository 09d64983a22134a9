"""One training run on one text, which can be saved after any step and taken up again."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tfcourse import figures
from tfcourse.checkpoints import saved
from tfcourse.checkpoints.loading import load
from tfcourse.checkpoints.tokenizer import CharacterTokenizer
from tfcourse.inference.generation import generate
from tfcourse.model.transformer import Transformer
from tfcourse.training.corpus import Corpus
from tfcourse.training.loop import Optimiser, constant_linear, cpu_threads, progress, token_loss
from tfcourse.training.recipe import Recipe
from tfcourse.utils.devices import find_device
from tfcourse.utils.errors import UserError
from tfcourse.utils.modules import evaluating

MUON_SHARE = 0.4
CHECKS, WINDOWS_IN_A_CHECK, MAX_WINDOWS = 10, 48, 8192


def window_loss(model: Transformer, windows: Tensor) -> Tensor:
    """The next-token loss on stretches that each end in one spare token."""
    return token_loss(model(windows[:, :-1]), windows[:, 1:])


def held_out_loss(
    model: Transformer, corpus: Corpus, context: int = 64, most: int = MAX_WINDOWS
) -> float:
    """Nats per character on the last tenth of a text, or on `most` windows spread through it."""
    windows = corpus.held_out_windows(context, most).to(next(model.parameters()).device)
    with evaluating(model):
        parts = windows.split(max(1, 2048 // context))
        return sum(window_loss(model, part).item() * len(part) for part in parts) / len(windows)


class Run:
    """A character-level decoder being trained: `Run(text).train()`.

    Attributes:
        model: The model so far.
        losses: The loss on each step's batch.
        checks: The loss on a part of the held-out text, by step.
    """

    def __init__(
        self, text: str | Corpus, recipe: Recipe | None = None, device: str = "cpu"
    ) -> None:
        self.corpus = text if isinstance(text, Corpus) else Corpus(text)
        self.recipe, self.device = recipe or Recipe(), find_device(device)
        self.corpus.held_out_windows(self.recipe.context, 1)  # refuse now if there are none
        self.tokenizer = CharacterTokenizer(self.corpus.characters)
        self.model = self.recipe.model(len(self.tokenizer)).to(self.device)
        self.optimiser = Optimiser(self.model, self.recipe.rate, MUON_SHARE * self.recipe.rate)
        self.losses: list[float] = []
        self.checks: dict[int, float] = {}

    def train(self, threads: int = 1) -> "Run":
        """Take all the remaining steps."""
        with cpu_threads(threads):
            for _ in progress(range(len(self.losses), self.recipe.steps), "training"):
                self.step()
        return self

    def step(self) -> None:
        """Take one step."""
        recipe, done = self.recipe, len(self.losses)
        if done >= recipe.steps:
            raise UserError(
                f"This run has taken all of its {recipe.steps:,} steps, and its learning rate has "
                "fallen to 0. To go on, save it, and call Run.resume with more steps."
            )
        # The batch depends only on the seed and the step, so a resumed run reads the same text.
        random = np.random.default_rng([recipe.seed, done])
        loss = window_loss(
            self.model, self.corpus.batch(recipe.batch, recipe.context, random).to(self.device)
        )
        if not loss.item() < 8 + 2 * math.log(len(self.tokenizer)):
            raise UserError(
                f"Training diverged at step {done + 1}: the loss reached {loss.item():.3g}, far "
                f"worse than guessing. Start again with a rate below {recipe.rate:g}."
            )
        self.optimiser.step(loss, constant_linear(done, recipe.steps))
        self.losses.append(loss.item())
        if (done + 1) * CHECKS // recipe.steps > done * CHECKS // recipe.steps:
            self.checks[done + 1] = self.held_out_loss(WINDOWS_IN_A_CHECK)

    def held_out_loss(self, most: int = MAX_WINDOWS) -> float:
        """Nats per character on the text that training never reads."""
        return held_out_loss(self.model, self.corpus, self.recipe.context, most)

    def sample(
        self, prompt: str = "", length: int = 200, temperature: float = 0.8, seed: int = 0
    ) -> str:
        """A prompt and its continuation. With none, it continues the opening of the text."""
        prompt = prompt or self.tokenizer.decode(self.corpus.training[:12])
        ids = self.tokenizer.encode(prompt)[None]
        return prompt + self.tokenizer.decode(
            generate(self.model, ids, length, temperature, seed=seed)[0]
        )

    def plot(self, caption: str = "") -> figures.Figure:
        """The loss on the training batches, and on held-out text."""
        steps = np.arange(1, len(self.losses) + 1)
        lines: dict[str, Any] = {"training batches": self.losses}
        if self.checks:
            lines["held out"] = np.interp(
                steps, [*self.checks], [*self.checks.values()], np.nan, np.nan
            )
        return figures.line_plot(
            lines, at=steps, x="step", y="loss (nats per character)", caption=caption
        )

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the model to a folder, with all that `resume` needs."""
        record = {"recipe": asdict(self.recipe), "text": self.corpus.digest, "checks": self.checks}
        state = {"losses": torch.tensor(self.losses), **self.optimiser.state()}
        description = {"characters": self.corpus.characters, "training": record}
        saved.write(self.model, Path(folder), description, state, overwrite)

    @classmethod
    def resume(
        cls, folder: str | Path, text: str | Corpus, device: str = "cpu", **changes: Any
    ) -> "Run":
        """Take up a saved run. Of its recipe, only `steps` may change."""
        corpus = text if isinstance(text, Corpus) else Corpus(text)
        weights = load(Path(folder)).state_dict()
        record, state = saved.read_training(Path(folder))
        try:
            recipe, digest = Recipe(**record["recipe"]), record["text"]
            checks, losses = {int(k): v for k, v in record["checks"].items()}, state.pop("losses")
        except (KeyError, TypeError, AttributeError):
            raise UserError(f"{folder} holds no training run to resume.") from None
        if digest != corpus.digest:
            raise UserError(f"The model in {folder} was trained on a different text.")
        for name, value in changes.items():
            if name != "steps" and value != getattr(recipe, name):
                raise UserError(
                    f"The run in {folder} has {name} {getattr(recipe, name)}, which cannot become "
                    f"{value}."
                )
        run = cls(corpus, replace(recipe, **changes), device)
        if run.recipe.steps < len(losses):
            raise UserError(f"The run in {folder} has already taken {len(losses)} steps.")
        run.model.load_state_dict(weights)
        run.optimiser.restore(state)
        run.losses, run.checks = losses.tolist(), checks
        return run
