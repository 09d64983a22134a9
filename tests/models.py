"""Small models for tests."""

import torch

from tfcourse import Config, Transformer

FAMILIES = ["encoder", "decoder", "encoder-decoder"]
POSITIONS = ["none", "sinusoidal", "learned", "rope", "alibi", "relative"]
VOCAB = 11


def scramble(module, seed=0):
    """Move every weight off its default: ones and zeros hide a swapped norm or a lost bias."""
    torch.manual_seed(seed)
    module = module.double().eval()
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(std=0.4)
    return module


def tiny(seed=0, parts=None, **settings):
    config = Config(**{"vocab": VOCAB, "width": 12, "heads": 3, "layers": 2, **settings})
    return scramble(Transformer(config, **parts or {}), seed)


def tokens(*shape):
    return torch.randint(VOCAB, shape)


def source_for(model, batch):
    return {"source": tokens(batch, 7)} if model.config.family == "encoder-decoder" else {}
