"""Train the landing page's model, and store it as the file that `landing-model.js` reads."""

import json
import time

import torch
from safetensors.torch import save
from torch import Tensor

from tfcourse.training import Recipe, Run

RECIPE = Recipe(width=64, layers=2, heads=4, context=64, steps=1000)
# The recipe starts every head out looking nearby, so all their maps would look alike.
NEARNESS = (1.0, 0.5, 0.12, 0.03)


def train(text: str) -> bytes:
    """A safetensors file, with all else that the page needs to know in its metadata."""
    run = Run(text, RECIPE)
    with torch.no_grad():
        run.model.decoder.get_parameter("position.table.weight").mul_(torch.tensor(NEARNESS))
    start = time.thread_time()  # not the clock's, which would count a busy machine's other work
    run.train(threads=1)
    facts = {
        "seconds": time.thread_time() - start,
        "trained_on": len(run.corpus.training),
        "parameters": sum(each.numel() for each in run.model.parameters()),
        "characters": run.corpus.characters,
        "layers": RECIPE.layers,
        "heads": RECIPE.heads,
        "context": RECIPE.context,
        "norm_eps": run.model.config.norm_eps,
    }
    return save(_tensors(run), {"facts": json.dumps(facts)})


@torch.no_grad()
def _tensors(run: Run) -> dict[str, Tensor]:
    """Matrices take a byte for each weight, and a scale for each row."""
    tensors = {}
    for name, weight in run.model.state_dict().items():
        if weight.ndim == 2 and "position" not in name:
            scale = weight.abs().amax(dim=1, keepdim=True) / 127
            tensors[name], tensors[f"{name}.scale"] = (weight / scale).round().to(torch.int8), scale
        else:
            tensors[name] = weight
    # The bias for each head and distance, so that the page need not sort distances into buckets.
    positions = torch.arange(run.recipe.context)[None]
    bias = run.model.decoder.position.bias(positions, positions[:, :1], torch.float32)
    assert bias is not None
    return {**tensors, "distance_bias": bias[0, :, :, 0].contiguous()}
