"""The benchmark's Python inside the page's worker, where the model's files are in /model."""

import json
from functools import cache
from unittest.mock import patch

import numpy as np

from tfcourse.workshop import kernel
from tfcourse.workshop.page import Session


@cache
def _session(stand_ins: str, bits: int) -> Session:
    session = Session(stand_ins, bits)
    session.handle("open", json.dumps({"folder": "/model"}), lambda _share: None)
    session.use({}, wrong=False)
    return session


def float32_step(stand_ins: str, ids: list[int]) -> int:
    """The next token, with float32 weights and no kernel."""
    with patch.object(kernel, "functions", None):
        return _session(stand_ins, 32).step("right", ids, None, 0)["token"]


def loss(stand_ins: str, ids: list[int]) -> float:
    """The mean cross-entropy of a text with 8-bit weights, in nats."""
    logits = _session(stand_ins, 8).models["right"]([ids[:-1]])[0]
    logits -= logits.max(axis=1, keepdims=True)
    right = logits[np.arange(len(logits)), ids[1:]]
    return float(np.mean(np.log(np.exp(logits).sum(axis=1, dtype=float)) - right))
