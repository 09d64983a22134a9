"""However a model was changed, generation gives the tokens of its own forward pass."""

import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, wraps

import pytest
import torch
from building import environment
from models import tiny, tokens
from own_parts import (
    ANY_FAMILY,
    DECODER_ONLY,
    NaiveWindow,
    QKNorm,
    SquaredReLU,
    label,
    windowed_kernel,
)
from paths import ROOT, run
from torch import nn

from tfcourse import MLP, Attention, GatedMLP, Transformer, UserError, generate, stream, switch_off
from tfcourse.inference import fast_step
from tfcourse.model import attention
from tfcourse.model.position import Alibi

SAMPLED = {"temperature": 1.0, "seed": 0}
PROMPT = torch.tensor([[3, 1, 4]])


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setattr(fast_step.platform, "machine", lambda: "x86_64")


def by_forward(model, ids, count):
    for _ in range(count):
        ids = torch.cat([ids, model(ids)[:, -1:].argmax(dim=-1)], dim=1)
    return ids[:, -count:]


@pytest.mark.parametrize("parts", ANY_FAMILY + DECODER_ONLY, ids=label)
def test_with_a_users_parts(parts):
    model = tiny(parts=parts).float()
    expected = generate(model, PROMPT, 90, cache=False, **SAMPLED)
    assert torch.equal(generate(model, PROMPT, 90, **SAMPLED), expected)
    assert torch.equal(generate(model, PROMPT, 9), by_forward(model, PROMPT, 9))


@pytest.mark.parametrize("parts", ANY_FAMILY, ids=label)
def test_with_a_users_parts_in_a_padded_encoder_decoder(parts):
    model = tiny(parts=parts, family="encoder-decoder", start_token=0)
    options = {"mask": torch.tensor([[1, 1, 1, 1], [0, 1, 1, 0]]).bool(), **SAMPLED}
    ids = tokens(2, 4)
    expected = generate(model, ids, 9, cache=False, **options)
    assert torch.equal(generate(model, ids, 9, **options), expected)


@pytest.mark.parametrize(("part", "last_fed"), [(QKNorm, 1), (NaiveWindow, 3 + 59)])
def test_the_cache_is_kept_only_where_it_is_right(part, last_fed):
    model, fed = tiny(parts={"attention": part}).float(), []
    model.decoder.tokens.register_forward_pre_hook(lambda _, given: fed.append(given[0].shape[1]))
    generate(model, PROMPT, 60)
    assert fed[-1] == last_fed


def _first(model):
    return model.decoder.blocks[0]


def _wrap_forward(_model, patch):
    original = MLP.forward
    patch.setattr(MLP, "forward", wraps(original)(lambda self, x: -original(self, x)))


def _subclass_model(model, _patch):
    class Capped(Transformer):
        def forward(self, ids, mask=None):
            return -super().forward(ids, mask)

    model.__class__ = Capped


def _scale_weights(model, _patch):
    with torch.no_grad():
        _first(model).attention.value.weight.mul_(-3)


CHANGES = {
    "kernel": lambda m, patch: patch.setattr(attention, "fused_attention", windowed_kernel),
    "method": lambda m, patch: patch.setattr(Attention, "attend", lambda _, q, *rest: 3 * q),
    "wrapped method": _wrap_forward,
    "one layer's method": lambda m, _: setattr(_first(m).attention, "attend", lambda q, *_: 3 * q),
    "PyTorch's own": lambda m, patch: patch.setattr(nn.LayerNorm, "forward", lambda _, x: -x),
    "position": lambda m, _: setattr(m.decoder, "position", Alibi(m.config)),
    "norm in attention": lambda m, _: setattr(
        _first(m).attention, "value", nn.Sequential(_first(m).attention.value, nn.LayerNorm(12))
    ),
    "our other MLP": lambda m, _: setattr(_first(m), "mlp", GatedMLP(m.config)),
    "a narrower MLP": lambda m, _: setattr(_first(m), "mlp", MLP(replace(m.config, mlp_width=7))),
    "their MLP": lambda m, _: setattr(_first(m), "mlp", SquaredReLU(m.config)),
    "activation": lambda m, _: setattr(_first(m).mlp, "activation", torch.cos),
    "no norm": lambda m, _: setattr(_first(m), "mlp_norm", nn.Identity()),
    "one block twice": lambda m, _: m.decoder.blocks.__setitem__(1, _first(m)),
    "one block fewer": lambda m, _: m.decoder.blocks.pop(0),
    "hook on the model": lambda m, _: m.register_forward_hook(lambda _m, _i, logits: -logits),
    "model's forward": _subclass_model,
    "weights": _scale_weights,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("after", [0, 4])
def test_a_change_before_or_during_generation(monkeypatch, change, after):
    model = tiny(position="rope").float()
    before = model(PROMPT.repeat(1, 3))
    steps = stream(model, PROMPT, after + 20)
    text = torch.cat([PROMPT, *(next(steps)[None] for _ in range(after))], dim=1)
    CHANGES[change](model, monkeypatch)
    assert not torch.allclose(model(PROMPT.repeat(1, 3)), before, atol=1e-3)
    rest = torch.stack(list(steps), dim=1) if after else generate(model, PROMPT, 20)
    assert torch.equal(rest, by_forward(model, text, 20))


@pytest.mark.parametrize("family", ["decoder", "encoder-decoder"])
@pytest.mark.parametrize("part", ["attention", "mlp"])
def test_switching_off_and_on_again_while_streaming(family, part):
    model, written = tiny(family=family, start_token=0).float(), []
    for cache in (True, False):
        steps, new = stream(model, PROMPT, 45, cache=cache, **SAMPLED), []
        for off in (False, True, False):
            with ExitStack() as stack:
                stack.enter_context(switch_off(model, *[part] * off))
                new += [int(next(steps)) for _ in range(15)]
        written.append(new)
    assert written[0] == written[1] != generate(model, PROMPT, 45, **SAMPLED)[0].tolist()


def test_a_part_that_behaves_differently_past_some_length():
    class Switching(Attention):
        def attend(self, q, k, v, context):
            return super().attend(-q if k.shape[-2] > 16 else q, k, v, context)

    model = tiny(parts={"attention": Switching}).float()
    expected = generate(model, PROMPT, 60, cache=False, **SAMPLED)
    assert torch.equal(generate(model, PROMPT, 60, **SAMPLED), expected)


@pytest.mark.parametrize("change", [lambda m: m.off.append(1), lambda m: m.gate.zero_()])
def test_a_list_or_a_tensor_that_is_changed_in_place_while_streaming(change):
    class Gated(Attention):
        def __init__(self, config):
            super().__init__(config)
            self.off, self.gate = [], torch.ones(1)

        def attend(self, *inputs):
            return super().attend(*inputs) * self.gate * (not self.off)

    written = []
    for cache in (True, False):
        model = tiny(parts={"attention": Gated})
        steps = stream(model, PROMPT, 40, cache=cache, **SAMPLED)
        new = [int(next(steps)) for _ in range(10)]
        change(_first(model).attention)
        written.append(new + [int(each) for each in steps])
    assert written[0] == written[1]


def test_a_part_that_counts_its_calls_keeps_its_cache():
    class Counting(MLP):
        tokens = 0

        def forward(self, x):
            self.tokens, self.last = self.tokens + x.shape[1], x.shape[1]
            return super().forward(x)

    model = tiny(parts={"mlp": Counting})
    generate(model, PROMPT, 9)
    assert _first(model).mlp.last == 1


@pytest.mark.slow
def test_an_idea_that_is_typed_into_the_packages_source(tmp_path):
    path = shutil.copytree(ROOT / "tfcourse", tmp_path / "tfcourse") / "model" / "attention.py"
    line = "return fused_attention(q, k, v, context)"
    window = "replace(context, mask=context.mask & (context.distance < 3))"
    assert line in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(line, f"{line[:-8]}{window})"), "utf-8")
    program = """
import torch, tfcourse
from models import tiny
model, ids = tiny().float(), torch.tensor([[3, 1, 4]])
print(*(tfcourse.generate(model, ids, 60, 1.0, seed=0, cache=c).tolist() for c in (True, False)))"""
    env = environment(PYTHONPATH=str(ROOT / "tests"))
    cached, plain = run(sys.executable, "-c", program, cwd=tmp_path, env=env).split("]] ")
    stock = generate(tiny().float(), PROMPT, 60, **SAMPLED).tolist()
    assert f"{cached}]]" == plain.strip() != str(stock)


@pytest.mark.parametrize("family", ["decoder", "encoder-decoder"])
@pytest.mark.parametrize("options", [{}, {"cache": False, **SAMPLED}])
def test_any_one_weight_that_is_nan_is_named(family, options):
    model = tiny(family=family, position="rope", layers=1, start_token=10).float()
    for name, weight in model.named_parameters():
        steps, last = stream(model, PROMPT, 5, **options), weight.detach().view(-1)[-1:]
        next(steps)
        last.fill_(torch.nan)
        for call in (partial(next, steps), partial(generate, model, PROMPT[:, :1], **options)):
            with pytest.raises(UserError, match=f"{name} holds NaN"):
                call()
        last.fill_(0.1)


def test_nan_from_finite_weights_is_an_error_too():
    model = tiny()
    _first(model).mlp.activation = torch.log
    with pytest.raises(UserError, match="its logits are NaN"):
        generate(model, PROMPT)


def test_a_hook_may_rule_tokens_out():
    model = tiny()
    model.head.register_forward_hook(lambda _m, _i, z: z.where(torch.arange(11) == 7, -torch.inf))
    assert generate(model, PROMPT, 3, **SAMPLED).tolist() == [[7, 7, 7]]
