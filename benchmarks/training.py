"""The quick recipe against nanoGPT's CPU recipe, both with our model, on three seeds."""

import math
import sys

import numpy as np
import torch
from timing import alternate, ratios, spread

from tfcourse import Config, Transformer
from tfcourse.training import (
    Corpus,
    Recipe,
    Run,
    held_out_loss,
    python_manual,
    read_text,
    window_loss,
)
from tfcourse.utils.progress import hide_bars

SEEDS = (0, 1, 2)
STEPS, WARMUP, PEAK = 2000, 100, 1e-3


def published_recipe(corpus: Corpus, seed: int) -> Transformer:
    """The settings that nanoGPT's README gives for a CPU, on all cores, without its evaluations."""
    torch.manual_seed(seed)
    vocab = len(corpus.characters)
    model = Transformer(
        Config(
            vocab=vocab,
            layers=4,
            heads=4,
            width=128,
            context=64,
            bias=False,
            activation="gelu-exact",
        )
    )
    for name, parameter in model.named_parameters():
        if name.endswith(("query.weight", "key.weight", "value.weight", "up.weight")):
            torch.nn.init.normal_(parameter, std=0.02)
    groups = [
        {"params": [p for p in model.parameters() if p.ndim == axes], "weight_decay": decay}
        for axes, decay in [(2, 0.1), (1, 0.0)]
    ]
    optimiser, random = (
        torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True),
        np.random.default_rng(seed),
    )
    for step in range(STEPS):
        wave = (1 + math.cos(math.pi * (step - WARMUP) / (STEPS - WARMUP))) / 2
        for group in optimiser.param_groups:
            group["lr"] = PEAK * ((step + 1) / WARMUP if step < WARMUP else 0.1 + 0.9 * wave)
        optimiser.zero_grad()
        window_loss(model, corpus.batch(12, 64, random)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
    return model


def main() -> None:
    """Print each recipe's times and losses, on the file named or else on Python's manual."""
    hide_bars()
    corpus = Corpus(read_text(sys.argv[1]) if sys.argv[1:] else python_manual())
    Run(corpus, Recipe(steps=5)).train()  # PyTorch's first optimiser takes a second to import
    published: list[Transformer] = []
    quick: list[Transformer] = []
    jobs = {
        "published": lambda: published.append(published_recipe(corpus, SEEDS[len(published)])),
        "quick": lambda: quick.append(Run(corpus, Recipe(seed=SEEDS[len(quick)])).train().model),
    }
    seconds = alternate(jobs, len(SEEDS))
    print(f"{'recipe':12}{'seconds':26}held-out loss for each seed")
    for name, models in [("published", published), ("quick", quick)]:
        losses = ", ".join(f"{held_out_loss(model, corpus):.3f}" for model in models)
        print(f"{name:12}{spread(seconds[name]):26}{losses}")
    print("times sooner:", spread(ratios(seconds["published"], seconds["quick"])))


if __name__ == "__main__":
    main()
