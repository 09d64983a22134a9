"""Starting weights, where PyTorch's own would not do."""

from torch import nn

from tfcourse.model.config import Config

INIT_STD = 0.02  # small tables give small logits, so an untrained model guesses about evenly


def zero_biases(*layers: nn.Module) -> None:
    for layer in layers:
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d) and layer.bias is not None:
            nn.init.zeros_(layer.bias)


def init_sublayer(config: Config, *layers: nn.Module, last: nn.Module) -> None:
    """Each sublayer's last layer adds to the stream: the more blocks, the smaller its weights."""
    zero_biases(*layers, last)
    if isinstance(last, nn.Linear):  # a subclass may have put something else there
        nn.init.normal_(last.weight, std=INIT_STD / (2 * config.layers) ** 0.5)


def init_stack(blocks: nn.Module, *embeddings: nn.Module | None) -> None:
    """Draw the tables, and let each sublayer that has an `init_weights` draw its own."""
    for table in embeddings:
        if isinstance(table, nn.Embedding):
            nn.init.normal_(table.weight, std=INIT_STD)
    for part in blocks.modules():
        if callable(init_weights := getattr(part, "init_weights", None)):
            init_weights()
