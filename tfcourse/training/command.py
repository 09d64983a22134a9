"""What `tfcourse train` does: run, save as it goes, stop cleanly, and report."""

import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import torch
from tqdm import tqdm

from tfcourse.analysis.parameters import count_parameters
from tfcourse.checkpoints import saved
from tfcourse.training.corpus import Corpus, read_text
from tfcourse.training.loop import cpu_threads
from tfcourse.training.recipe import Recipe
from tfcourse.training.run import Run
from tfcourse.training.text import python_manual
from tfcourse.utils.atomic import replace_file
from tfcourse.utils.errors import UserError
from tfcourse.utils.progress import bars_hidden

PLOT, SAMPLES = "loss.svg", "samples.txt"
MIN_PARAMETERS_FOR_THREADS = 500_000
"""Below this many parameters, more threads gain little, and cost a lot on a busy machine."""


def train(
    file: Path | None,
    out: Path,
    choices: dict[str, Any],
    *,
    device: str,
    resume: bool,
    overwrite: bool,
    save_every: float,
) -> bool:
    """Train with the recipe's `choices` changed. Returns False if it was interrupted."""
    if resume and overwrite:
        raise UserError("Choose one of --resume and --overwrite.")
    corpus = Corpus(python_manual() if file is None else read_text(file))
    if resume and (out / saved.DESCRIPTION).exists():
        run = Run.resume(out, corpus, device, **choices)
    else:
        run = Run(corpus, Recipe(**choices), device)
        saved.claim(out, overwrite, PLOT, SAMPLES)
    size = count_parameters(run.model.config).total
    print(
        f"{len(corpus.training):,} characters to train on, of {len(corpus.characters):,} kinds. "
        f"{size:,} parameters. Starting at step {len(run.losses):,} of {run.recipe.steps:,}.",
        flush=True,
    )
    with cpu_threads(torch.get_num_threads() if size > MIN_PARAMETERS_FOR_THREADS else 1):
        _take_steps(run, out, save_every)
        if len(run.losses) < run.recipe.steps:
            print(f"Stopped and saved at step {len(run.losses):,}. Add --resume to go on.")
            return False
        _report(run, out)
    return True


@contextmanager
def _stop_requests() -> Iterator[Event]:
    """Turn Ctrl-C and a polite kill into a flag, so that no step is left half done."""
    asked = Event()
    before = {
        kind: signal.signal(kind, lambda *_: asked.set())
        for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield asked
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def _take_steps(run: Run, out: Path, save_every: float) -> None:
    last_save = time.monotonic()
    bar = tqdm(
        initial=len(run.losses),
        total=run.recipe.steps,
        unit="step",
        disable=bars_hidden(),
        file=sys.stderr,
    )
    with bar, _stop_requests() as stop:
        while len(run.losses) < run.recipe.steps and not stop.is_set():
            run.step()
            bar.set_postfix_str(f"loss {run.losses[-1]:.2f}", refresh=False)
            bar.update()
            if time.monotonic() - last_save >= save_every:
                run.save(out, overwrite=True)
                last_save = time.monotonic()
        run.save(out, overwrite=True)


def _report(run: Run, out: Path) -> None:
    loss = run.held_out_loss()
    if not math.isfinite(loss):
        raise UserError(
            f"Training diverged at its last step: use a rate below {run.recipe.rate:g}."
        )
    samples = [run.sample(seed=seed) for seed in range(2)]
    replace_file(out / PLOT, run.plot().to_svg().encode())
    replace_file(out / SAMPLES, "\n\n----\n\n".join(samples).encode())
    for number, sample in enumerate(samples, start=1):
        # A text can hold codes that would take over the terminal.
        shown = "".join(each for each in sample if each.isprintable() or each.isspace())
        print(f"\nSample {number}:\n{shown}")
    print(f"\nSaved the model, {PLOT} and {SAMPLES} in {out}. To write more:")
    print(f'  tfcourse generate "{out}" "some words" --temperature 0.8')
    best = min(run.checks, key=run.checks.__getitem__)
    if run.checks[max(run.checks)] > run.checks[best] + 0.05 and run.losses[-1] < loss:
        print(
            f"The held-out loss was lowest at step {best:,}. After that the model was learning the "
            "text by heart: give it more text, or fewer --steps."
        )
    elif loss > math.log(len(run.tokenizer)) + 0.05:
        print("That is worse than guessing: train for more --steps, or with a lower --rate.")
    print(f"validation loss {loss:.4f}")
