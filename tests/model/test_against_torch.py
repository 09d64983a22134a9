"""Our block against PyTorch's own layers, which we did not write."""

import pytest
import torch
from models import scramble
from torch import nn
from torch.testing import assert_close

from tfcourse import Attention, Config
from tfcourse.model.attention import AttentionContext, attention_weights
from tfcourse.model.block import block_class

WIDTH, HEADS, HIDDEN = 12, 3, 20
ACTIVATIONS = {"relu": "relu", "gelu-exact": "gelu", "gelu": nn.GELU(approximate="tanh").forward}


class ByFormula(Attention):
    def attend(self, q, k, v, context):
        return attention_weights(q, k, context) @ v


def as_torch_names(block, pick):
    """Each of the block's weights or gradients, under PyTorch's name for it."""
    ours = {name: pick(parameter) for name, parameter in block.named_parameters()}
    attentions = {"self_attn": "attention"}
    if hasattr(block, "cross"):
        attentions["multihead_attn"] = "cross"
    simple = {"linear1": "mlp.up", "linear2": "mlp.down"}
    for number, name in enumerate([*attentions.values(), "mlp"], start=1):
        simple[f"norm{number}"] = f"{name}_norm"
    theirs = {}
    for kind in {name.split(".")[-1] for name in ours}:
        for their, our in attentions.items():
            parts = [ours[f"{our}.{part}.{kind}"] for part in ("query", "key", "value")]
            theirs[f"{their}.in_proj_{kind}"] = torch.cat(parts)
            theirs[f"{their}.out_proj.{kind}"] = ours[f"{our}.output.{kind}"]
        theirs |= {f"{their}.{kind}": ours[f"{our}.{kind}"] for their, our in simple.items()}
    return theirs


@pytest.mark.parametrize("family", ["encoder", "encoder-decoder"])
@pytest.mark.parametrize("placement", ["pre", "post"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("written_out", [True, False])
def test_outputs_and_gradients_match(family, placement, activation, bias, written_out):
    config = Config(
        vocab=1,
        width=WIDTH,
        heads=HEADS,
        mlp_width=HIDDEN,
        family=family,
        norm_placement=placement,
        activation=activation,
        bias=bias,
    )
    block = scramble(block_class(config)(config, attention=ByFormula if written_out else Attention))
    kind = nn.TransformerDecoderLayer if hasattr(block, "cross") else nn.TransformerEncoderLayer
    layer = kind(
        WIDTH,
        HEADS,
        HIDDEN,
        dropout=0.0,
        activation=ACTIVATIONS[activation],
        batch_first=True,
        norm_first=placement == "pre",
        bias=bias,
    ).double()
    layer.load_state_dict(as_torch_names(block, lambda parameter: parameter))

    x, source = (torch.randn(2, time, WIDTH).double().requires_grad_() for time in (4, 7))
    real = torch.tensor([[True] * 4, [True] * 3 + [False]])
    real_source = torch.tensor([[True] * 6 + [False], [True] * 7])
    if hasattr(block, "cross"):
        causal = torch.ones(4, 4, dtype=torch.bool).tril()
        ours = block(
            x, AttentionContext(causal), source, AttentionContext(real_source[:, None, None])
        )
        theirs = layer(x, source, tgt_mask=~causal, memory_key_padding_mask=~real_source)
        inputs = [x, source]
    else:
        ours = block(x, AttentionContext(real[:, None, None]))
        theirs = layer(x, src_key_padding_mask=~real)
        inputs = [x]
    assert_close(ours, theirs)

    direction = torch.randn_like(ours)
    assert_close(
        *(torch.autograd.grad(y, inputs, direction, retain_graph=True) for y in (ours, theirs))
    )
    ours.backward(direction)
    theirs.backward(direction)
    assert_close(
        as_torch_names(block, lambda parameter: parameter.grad),
        {name: parameter.grad for name, parameter in layer.named_parameters()},
    )
