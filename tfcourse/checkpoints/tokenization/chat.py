"""A conversation as the text that a chat model was trained on, by the checkpoint's own template."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NoReturn

from tfcourse.checkpoints.files import Checkpoint
from tfcourse.utils.errors import UserError

Messages = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class ChatTemplate:
    """A checkpoint, and its tokenizer_config.json. The template is fetched when first used."""

    checkpoint: Checkpoint
    settings: dict[str, Any]

    def render(self, messages: Messages) -> str:
        """The text up to where the model's reply begins."""
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        if (
            isinstance(messages, str | Mapping)
            or not messages
            or not all(map(_is_message, messages))
        ):
            raise UserError(
                'chat takes a list of messages, such as [{"role": "user", "content": "Hello"}].'
            )
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        # Templates are written for transformers, which supplies these three.
        environment.filters["tojson"] = lambda value, **how: json.dumps(
            value, **{"ensure_ascii": False} | how
        )
        environment.globals |= {"raise_exception": _refuse, "strftime_now": datetime.now().strftime}
        tokens = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in self.settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        source = self._source()
        try:
            template = environment.from_string(source)
            return template.render(tokens, messages=messages, add_generation_prompt=True)
        except Exception as error:  # a template is a program, and may fail in any way
            raise UserError(
                f"The chat template of {self.checkpoint.name} failed: {error}"
            ) from None

    def _source(self) -> str:
        if path := self.checkpoint.optional("chat_template.jinja"):
            return path.read_text("utf-8-sig")
        source = self.settings.get("chat_template")
        if isinstance(source, list):
            named = {each.get("name"): each.get("template") for each in source}
            source = named.get("default")
        if not isinstance(source, str):
            raise UserError(
                f"{self.checkpoint.name} has no chat template, so it was not trained to chat: "
                "give it a text to continue, with encode."
            )
        return source


def _is_message(message: object) -> bool:
    return isinstance(message, Mapping) and all(
        isinstance(message.get(field), str) for field in ("role", "content")
    )


def _refuse(message: str) -> NoReturn:
    raise UserError(message)
