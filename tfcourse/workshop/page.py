"""The Python behind the "Your model" page. Its worker sends requests, and gets replies, as JSON."""

import io
import json
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from tfcourse.analysis.catalogue import TOP_P
from tfcourse.analysis.roles import HELPERS, parts_of
from tfcourse.checker.sections import Sections
from tfcourse.utils.errors import UserError
from tfcourse.validation.settings import as_tuple
from tfcourse.workshop.answers import Answer, best, in_programs
from tfcourse.workshop.forward import Decoding
from tfcourse.workshop.model import AssembledModel, StandIns
from tfcourse.workshop.opening import open_checkpoint
from tfcourse.workshop.parts import Function, PartError, Parts
from tfcourse.workshop.sampling import Sampler, probabilities

LIKELIEST = 5


class _Discard(io.StringIO):
    """A print that was left in an answer would run thousands of times."""

    def write(self, text: str) -> int:
        return len(text)


def source_stand_ins(sources: Mapping[str, str]) -> StandIns:
    """Stand-ins from their source code. They call the model's own `softmax` and `gelu`."""

    def stand_ins(parts: Parts) -> dict[str, Function]:
        def define(name: str) -> Function:
            namespace: dict[str, Any] = {
                helper: lambda x, helper=helper: parts(helper, x.shape, x) for helper in HELPERS
            }
            exec(compile(sources[name], f"<stand-in {name}>", "exec"), namespace)
            return namespace[name]

        return {name: define(name) for name in sources}

    return stand_ins


class Session:
    """One model's weights, run by the answers that pass ("right") or by all of them ("wrong")."""

    def __init__(self, stand_ins: str, bits: int = 8) -> None:
        self.stand_ins, self.bits = source_stand_ins(json.loads(stand_ins)), bits
        self.models: dict[str, AssembledModel] = {}
        self.decodings: dict[str, Decoding] = {}
        self.maps: tuple[object, Mapping[str, np.ndarray]] = None, {}

    def handle(self, action: str, request: str, progress: Callable[[float | str], object]) -> str:
        """Call one of the methods below. A fault that the reader can mend comes back as `error`."""
        self.progress = progress
        try:
            with redirect_stdout(_Discard()), redirect_stderr(_Discard()):
                return json.dumps(getattr(self, action)(**json.loads(request)))
        except UserError as error:
            part = error.part if isinstance(error, PartError) else ""
            return json.dumps({"error": str(error), "part": part})
        except MemoryError:
            return json.dumps(
                {"error": "This browser has too little memory for that.", "fatal": True}
            )

    def open(self, folder: str) -> dict[str, Any]:
        """Read the weights."""
        self.weights = open_checkpoint(Path(folder), bits=self.bits, progress=self.progress)
        config = self.weights.config
        return {"layers": config.layers, "heads": config.heads, "start": config.start_token}

    def use(self, saved: dict[str, dict[str, Any]], wrong: bool) -> dict[str, Any]:
        """Check the browser's stored answers, and put them in. `saved` is as docs/page.md says."""
        code = {name: entry["code"] for name, entry in saved.items()}
        sections, as_passed, as_now = Sections(code), dict[str, Answer](), dict[str, Answer]()
        for name in parts_of(self.weights.config):
            # Unless asked, leave alone what is half written: it may never end.
            if name in saved and (wrong or saved[name].get("status") == "passed"):
                self.progress(name)
                # An answer keeps its pass if one that it calls is broken later, but the wrong copy
                # must show that break.
                then = code | (saved[name].get("used") or {})
                kept = in_programs(name, [Sections(then).program(name)] * (then != code))
                passes = name in kept and kept[name].result.passed
                now = in_programs(name, [sections.program(name)] * (wrong or not passes))
                as_passed |= best(kept, now)
                as_now |= {name: each for name, each in now.items() if each.function is not None}
        right = AssembledModel(self.weights, as_passed, self.stand_ins, wrong=False)
        other = AssembledModel(self.weights, as_passed | as_now, self.stand_ins, wrong=True)
        self.models = {"right": right, "wrong": other}
        self.decodings, self.maps = {}, (None, {})
        running = [name for name in other.failed if wrong and other.parts.get(name) == "yours"]
        return {"parts": right.parts, "failed": list(right.failed), "running": running}

    def step(
        self, copy: str, ids: list[int], source: list[int] | None, temperature: float, seed: int = 0
    ) -> dict[str, Any]:
        """The token after `ids`, and the likeliest few with their probabilities."""
        model = self.models[copy]
        if copy not in self.decodings or self.decodings[copy].source != (
            [source] if source else None
        ):
            self.decodings[copy] = Decoding(model.forward, source)
        logits, parts = self.decodings[copy].next_logits(ids), model.forward.parts
        rng = np.random.default_rng([seed, len(ids)])  # the same draw for both copies
        token = Sampler(parts, rng, temperature, TOP_P).choose(logits, ids[-1])
        probs = probabilities(parts, logits)
        top = sorted(
            np.argpartition(probs, -LIKELIEST)[-LIKELIEST:].tolist(), key=lambda id: -probs[id]
        )
        return {
            "token": token,
            "ended": token in as_tuple(model.config.end_token),
            "likeliest": [[id, float(probs[id])] for id in dict.fromkeys([*top, token])],
        }

    def embed(self, copy: str, texts: list[list[int]]) -> dict[str, Any]:
        """One vector for each text."""
        lengths = np.array([len(text) for text in texts])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, int)
        ids[mask] = np.concatenate(texts)
        return {"vectors": self.models[copy].embed(ids, mask).tolist()}

    def attention(
        self, copy: str, ids: list[int], source: list[int] | None, layer: str, head: int
    ) -> dict[str, Any]:
        """One head's weights: a row for each query."""
        if self.maps[0] != (copy, ids, source):
            self.maps = None, {}  # free the last text's before making more
            maps = self.models[copy].attention_maps([ids], source=source and [source])
            self.maps = (copy, ids, source), maps
        return {"weights": self.maps[1][layer][0, head].astype(float).round(4).tolist()}
