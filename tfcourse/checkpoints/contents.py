"""What a model's saved folder holds: the fields that describe it, and its tensors."""

import copy
from dataclasses import asdict, replace
from numbers import Integral, Real
from typing import Any

from torch import Tensor

from tfcourse.checkpoints.parts import record_parts
from tfcourse.checkpoints.read_back import check_read_back, sample_output
from tfcourse.model.transformer import Transformer
from tfcourse.utils.errors import UserError
from tfcourse.utils.modules import named_weights, unwrapped


def contents(model: Transformer) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Everything that `load` needs, or a refusal if that would not give this model again."""
    model = unwrapped(model)
    if not isinstance(model, Transformer):
        raise UserError(
            f"save takes a tfcourse.Transformer, not a {type(model).__name__}. For any other "
            "module, use torch.save(model.state_dict(), file)."
        )
    weights = named_weights(model)
    table = weights.get(f"{list(model.config.stacks)[-1]}.tokens.weight")
    if model.config.tie_output and weights.get("head.weight", table) is not table:
        model = copy.copy(model)  # untied by hand, which a config can say
        model.config = replace(model.config, tie_output=False)
    parts = record_parts(model)
    fields = {"config": _plain(asdict(model.config)), "parts": parts}
    tensors, seen = {}, set[int]()
    for name, weight in weights.items():
        if not isinstance(weight, Tensor) or weight.is_meta or weight.is_complex():
            raise UserError(f"This model cannot be saved: {name} is not a tensor of real numbers.")
        if id(weight) not in seen:
            tensors[name] = weight.detach().cpu().contiguous()
        seen.add(id(weight))
    if parts:
        fields["sample"] = sample_output(model)
        check_read_back(model, parts, fields["sample"])
    return fields, tensors


def _plain(value: Any) -> Any:
    """A config takes NumPy's numbers, and JSON does not."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    return value
