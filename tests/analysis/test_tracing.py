"""`trace` and `switch_off`, on the package's parts and on a user's."""

import pytest
import torch
from models import FAMILIES, source_for, tiny, tokens
from own_parts import FromScratch, NanoBlock, QKNorm, SlidingWindow, windowed_kernel
from torch.testing import assert_close

from tfcourse import Attention, Cache, switch_off, trace
from tfcourse.analysis.ablation import NoResidualBlock
from tfcourse.model import attention
from tfcourse.utils.modules import has_hooks


@pytest.mark.parametrize("family", FAMILIES)
def test_the_stream_is_the_sum_of_what_was_written(family):
    model = tiny(family=family)
    record = trace(model, tokens(2, 4), **source_for(model, 2))
    for stack in model.config.stacks:
        written = sum(write for name, write in record.writes.items() if name.startswith(stack))
        assert_close(record.stream[f"{stack}.input"] + written, record.stream[f"{stack}.1.mlp"])


def test_without_residuals_the_stream_is_the_last_write():
    record = trace(tiny(parts={"block": NoResidualBlock}), tokens(2, 4))
    assert_close(record.stream["decoder.0.mlp"], record.writes["decoder.0.mlp"])


def test_a_trace_holds_every_map_and_leaves_no_hook():
    model = tiny(family="encoder-decoder", layers=1)
    maps = trace(model, tokens(2, 4), source=tokens(2, 7)).maps
    assert {name: tuple(weights.shape) for name, weights in maps.items()} == {
        "encoder.0.attention": (2, 3, 7, 7),
        "decoder.0.attention": (2, 3, 4, 4),
        "decoder.0.cross": (2, 3, 4, 7),
    }
    with pytest.raises(ValueError, match="needs a source"):
        trace(model, tokens(2, 4))
    assert not any(has_hooks(each) or "attend" in vars(each) for each in model.modules())


def test_switching_off_is_exact_and_temporary():
    model, ids = tiny(), tokens(2, 4)
    before = model(ids)
    with switch_off(model, "decoder.0.attention", "mlp"):
        writes = trace(model, ids).writes
    assert [name for name, write in writes.items() if write.any()] == ["decoder.1.attention"]
    assert torch.equal(model(ids), before)


def test_a_model_with_no_output_layer_is_traced_without_logits():
    model, ids = tiny(family="encoder", output="none"), tokens(2, 4)
    record = trace(model, ids)
    assert record.logits is None and len(record.maps) == 2
    assert_close(record.stream["encoder.output"], model.states(ids))


@pytest.mark.parametrize("settings", [{}, {"kv_heads": 1, "position": "rope"}])
def test_a_subclasss_map_is_the_one_that_it_applies(settings):
    ids, band = tokens(2, 9), torch.ones(9, 9).tril().triu(-2)
    stock = trace(tiny(**settings), ids).maps["decoder.0.attention"] * band
    model = tiny(parts={"attention": SlidingWindow}, **settings)
    record = trace(model, ids)
    assert_close(record.maps["decoder.0.attention"], stock / stock.sum(dim=-1, keepdim=True))
    assert torch.equal(record.logits, model(ids))


def test_a_replaced_kernel_is_traced_and_not_the_formula(monkeypatch):
    model, ids = tiny(), tokens(2, 9)
    monkeypatch.setattr(attention, "fused_attention", windowed_kernel)
    record = trace(model, ids)
    assert torch.equal(record.logits, model(ids))
    assert not record.maps["decoder.1.attention"].tril(-3).any()


def test_attention_written_from_scratch_has_maps_too():
    ids = tokens(2, 9)
    own, stock = (trace(tiny(parts={"attention": each}), ids) for each in (FromScratch, Attention))
    assert_close(own.maps, stock.maps)


def test_attention_that_is_no_weighted_sum_gets_a_warning_and_no_map():
    class Squared(Attention):
        def attend(self, q, k, v, context):
            return super().attend(q, k, v * v, context)

    with pytest.warns(UserWarning, match="no map for decoder.0.attention"):
        record = trace(tiny(layers=1, parts={"attention": Squared}), tokens(1, 5))
    assert not record.maps and len(record.writes) == 2


def test_measuring_a_map_never_spoils_a_cache():
    model, ids, cache = tiny(parts={"attention": QKNorm}), tokens(1, 5), Cache()
    with pytest.warns(UserWarning, match="no cache"):
        trace(model, ids[:, :3], cache=cache)
    assert_close(model(ids[:, 3:], cache=cache), model(ids)[:, 3:])


def test_sublayers_are_found_under_a_users_own_names():
    model, ids = tiny(parts={"block": NanoBlock}), tokens(2, 4)
    with switch_off(model, "decoder.1.attention"):
        record = trace(model, ids)
    assert [bool(write.any()) for write in record.writes.values()] == [True, True, False, True]
    assert_close(
        record.stream["decoder.input"] + sum(record.writes.values()), record.stream["decoder.1.mlp"]
    )
