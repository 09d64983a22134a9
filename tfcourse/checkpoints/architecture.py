"""What each architecture's file provides, and the tools for writing one."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tfcourse.model.config import Config
from tfcourse.utils.errors import UserError
from tfcourse.validation.settings import as_tuple

ACTIVATIONS = {
    "gelu": "gelu-exact",
    "gelu_python": "gelu-exact",
    "gelu_new": "gelu",
    "gelu_fast": "gelu",
    "gelu_pytorch_tanh": "gelu",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}
TASK_HEADS = r"(classifier|classification_head|qa_outputs|score|multiple_choice_head)\..*"
"""A fine-tuned checkpoint's own last layers, which are left out."""


@dataclass
class Settings:
    """A checkpoint's settings. One that is absent or null takes the default that transformers has.

    Attributes:
        values: The file's contents.
        counting: True if the config is only to be counted, and not run.
    """

    values: dict[str, Any]
    counting: bool = False

    def get(self, name: str, default: Any = None) -> Any:
        """A setting, which must be of the same kind as its default."""
        value = self.values.get(name)
        if value is None:
            return default
        kinds = (int, float) if isinstance(default, float) else (type(default),)
        if default is not None and type(value) not in kinds:
            raise UserError(
                f"{name} should be like {json.dumps(default)}, not {json.dumps(value)}."
            )
        return value

    def flag(self, name: str, default: bool) -> bool:
        """As `get`, for a switch that transformers takes as off when it is null."""
        return bool(self.get(name, default and name not in self.values))

    def positive(self, name: str, default: float) -> Any:
        """As `get`, for a number that must be above 0."""
        if not 0 < (value := self.get(name, default)) < math.inf:
            raise UserError(f"{name} should be above 0, not {value}.")
        return value

    def with_aliases(self, **aliases: str) -> "Settings":
        """transformers takes a second name for some settings, and lets that one win."""
        given = {aliases[name]: value for name, value in self.values.items() if name in aliases}
        return Settings(self.values | given, self.counting)

    def only(self, name: str, *implemented: Any, adds_weights: bool = False) -> None:
        """Refuse any other value of a setting, unless we are counting and it adds no weights."""
        value = self.values.get(name)
        if value is not None and value not in implemented and (adds_weights or not self.counting):
            shown = "" if isinstance(value, dict | list) else f"={json.dumps(value)}"
            raise UserError(f"tfcourse does not implement the setting {name}{shown}.")

    def activation(self, name: str, default: str) -> Any:
        """Our name for the activation that a setting asks for."""
        self.only(name, *ACTIVATIONS)
        return ACTIVATIONS.get(self.get(name, default), "relu")

    def end_token(self, vocab: int, default: int | None = None) -> int | tuple[int, ...] | None:
        """The end tokens. Small test models often name one that they could never write."""
        named = as_tuple(self.values.get("eos_token_id", default))
        ends = tuple(end for end in named if not isinstance(end, int) or 0 <= end < vocab)
        return ends[0] if len(ends) == 1 else ends or None


@dataclass(frozen=True)
class Architecture:
    """How to read one kind of checkpoint.

    Attributes:
        config: From its config.json to our `Config`.
        names: Its name for each of our layers or parameters, if they differ. "#" stands for a
            block's number.
        renames: Patterns, and their replacements, that bring older names into line.
        ignored: A pattern for the tensors that hold nothing that we need.
        speeds: The tensor that holds RoPE's speeds, if the model runs on stored ones.
        reshape: Turns its tensor into the parameter of ours that is named.
    """

    config: Callable[[Settings], Config]
    names: Mapping[str, str] | None = None
    renames: Mapping[str, str] = field(default_factory=dict)
    ignored: str = ""
    speeds: str = ""
    reshape: Callable[[str, Any], Any] = lambda _ours, tensor: tensor

    def canonical_name(self, stored: str) -> str:
        """A tensor's name, as `names` spells it."""
        for pattern, replacement in self.renames.items():
            stored = re.sub(pattern, replacement, stored)
        return stored

    def their_name(self, ours: str) -> str:
        """What the checkpoint calls one of our parameters."""
        if self.names is None:
            return ours
        number = "".join(re.findall(r"\b\d+\b", ours))
        general = re.sub(r"\b\d+\b", "#", ours)
        layer, _, kind = general.rpartition(".")
        return (self.names.get(general) or f"{self.names[layer]}.{kind}").replace("#", number)


def in_blocks(ours: str, theirs: str, names: Mapping[str, str]) -> dict[str, str]:
    """The names of a block's layers, for every block of one of our stacks."""
    return {f"{ours}.blocks.#.{layer}": f"{theirs}.#.{name}" for layer, name in names.items()}
