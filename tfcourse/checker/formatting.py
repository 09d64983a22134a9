"""Inputs and outputs as short text."""

from typing import Any

import numpy as np

from tfcourse.checker.key import Case

SHOWN_IN_FULL = 32
"""Arrays of more numbers than this are shown by shape alone."""


def show_inputs(case: Case) -> str:
    """A case's inputs. Those whose name starts with "_" are the driver's own, and stay unshown."""
    return aligned({name: value for name, value in case.inputs.items() if name[0] != "_"})


def aligned(values: dict[str, Any]) -> str:
    """Lines of `name = value`, with the values starting in one column."""
    width = max(map(len, values), default=0)
    return "\n".join(
        f"{name:<{width}} = " + _show(value).replace("\n", "\n" + " " * (width + 3))
        for name, value in values.items()
    )


def _show(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    if value.size > SHOWN_IN_FULL:
        return f"an array of shape {value.shape}"
    if value.ndim == 0 and value.dtype.kind in "iu":
        return f"{value.item():,}"
    text = np.array2string(value, precision=5, suppress_small=True, separator=", ")
    return "\n".join(line for line in text.splitlines() if line.strip())
