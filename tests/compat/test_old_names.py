"""Programs, keys and models as the first release wrote them."""

import copy
import pickle
import shutil
import sys
from dataclasses import replace
from importlib import import_module
from pkgutil import resolve_name

import pytest
import torch
from answers import EXERCISES
from interface import RECORD
from models import FAMILIES, scramble, source_for, tiny, tokens
from paths import run
from safetensors.torch import load_file
from torch.testing import assert_close

import tfcourse
from tfcourse.checker.judging import judge
from tfcourse.checker.key import Key
from tfcourse.checker.running import run_answer
from tfcourse.compat.table import MODULES, NAMES
from tfcourse.model.attention import Attention, Sight, attention_weights, fused_attention
from tfcourse.model.block import Residual


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(RECORD.with_name("formats-1-designs.zip"), folder)
    return folder


def test_every_row_of_the_table_leads_somewhere():
    for old, new in MODULES.items():
        assert import_module(old) is import_module(new)
    for module, names in NAMES.items():
        for old, new in names.items():
            expected = resolve_name(new if ":" in new else f"{module}:{new}")
            assert getattr(import_module(module), old) is expected


def test_a_program_still_loads_and_compiles_an_answer():
    from tfcourse.grading.extraction import Program
    from tfcourse.grading.files import parse_cells

    program, namespace = Program(parse_cells(["k = 2\n1 / 0\ndef gelu(x): return k * x"], "a")), {}
    for code in program.compiled("gelu"):
        exec(code, namespace)
    assert program.load("gelu")(3) == namespace["gelu"](3) == 6


def test_a_name_that_never_was_is_still_an_error():
    with pytest.raises(ModuleNotFoundError):
        import_module("tfcourse.grading.absent")
    with pytest.raises(ImportError):
        from tfcourse.model.attention import Absent  # noqa: F401


def test_old_paths_work_first_thing_and_load_nothing_heavy():
    program = """
import sys, tfcourse.grading.running
from tfcourse.grading import key
from tfcourse.model.parameters import Ledger
assert tfcourse.grading.running.Unusable is tfcourse.checker.running.Unusable
assert key is tfcourse.grading.key and tfcourse.model.parameters.Ledger is Ledger
print(tfcourse.Config(vocab=1).per_head, "torch" in sys.modules)"""
    assert run(sys.executable, "-W", "error", "-c", program).split() == ["16", "False"]


def test_every_design_of_format_1_gives_its_logits_and_its_trace(stored):
    folders = sorted(stored.glob("models/*"))
    assert folders
    for folder in folders:
        expected = load_file(folder / "trace.safetensors")
        inputs = {name[7:]: expected.pop(name) for name in [*expected] if "inputs/" in name}
        model = tfcourse.load(folder)
        record = vars(tfcourse.trace(model, **inputs))
        found = {"logits": record.pop("logits")}
        found |= {f"{kind}/{name}": record[kind][name] for kind in record for name in record[kind]}
        assert_close(found, expected, atol=1e-5, rtol=1e-4)

        by_hand = tfcourse.Transformer(model.config).eval()
        report = by_hand.load_state_dict(load_file(next(folder.glob("weights*"))), strict=False)
        assert not report.unexpected_keys
        assert torch.equal(by_hand(**inputs), model(**inputs))


def test_keys_whose_drivers_use_old_names_judge_as_they_did(stored):
    keys = [Key.from_json(path.read_text("utf-8")) for path in stored.glob("keys/*")]
    assert keys
    for key in keys:
        exercise = EXERCISES[key.name]
        assert judge(key, run_answer(exercise.compile(exercise.solution_source), key)), key.name


@pytest.mark.parametrize("family", FAMILIES[1:])
@pytest.mark.parametrize("placement", ["pre", "post"])
@pytest.mark.parametrize("residual", [True, False])
def test_a_block_is_wired_as_its_config_says(family, placement, residual):
    class Released(tfcourse.Block):
        def forward(self, x, sight, source=None, source_sight=None):
            x = self.attention_residual(x, lambda h: self.attention(h, sight=sight))
            if self.reads_source:
                x = self.cross_residual(x, lambda h: self.cross(h, source_sight, source))
            return self.mlp_residual(x, self.mlp)

    class Passing(tfcourse.Block):
        def forward(self, x, sight, source, source_sight):
            return super().forward(x, sight=sight, source=source, source_sight=source_sight)

    config = tiny(family=family, norm_placement=placement, residual=residual).config
    x, source = torch.randn(2, 2, 4, 12).double()
    given = (x, Sight(torch.eye(4) > 0), source if family != "decoder" else None, Sight())
    expected = scramble(Released(config))(*given)
    block = scramble(tfcourse.Block(config))
    for each in (block, scramble(Passing(config)), pickle.loads(pickle.dumps(block))):
        assert isinstance(each, tfcourse.Block)
        assert_close(copy.deepcopy(each)(*given), expected)
    assert_close(scramble(Passing(config))(*given[: 4 if given[2] is not None else 2]), expected)


def test_the_old_wiring_is_a_view_of_the_blocks_norms():
    block = tiny().decoder.blocks[0]
    assert isinstance(block.mlp_residual, Residual)
    assert block.get_parameter("mlp_residual.norm.weight") is block.mlp_norm.weight
    block.attention_residual.norm = torch.nn.Identity()
    assert isinstance(block.attention_norm, torch.nn.Identity)
    with pytest.raises(AttributeError, match=r"see tfcourse\.trace"):
        block.mlp_residual.register_forward_hook(print)


@pytest.mark.parametrize("family", FAMILIES[1:])
def test_a_block_that_is_given_other_wiring_uses_it(family):
    model, post = (tiny(family=family, norm_placement=each) for each in ("pre", "post"))
    block, x = model.decoder.blocks[0], torch.randn(1, 4, 12).double()
    block.load_state_dict(post.decoder.blocks[0].state_dict())
    given = (x, Sight(), x if block.reads_source else None)
    replacement = Residual(post.config)
    replacement.norm = block.mlp_norm
    block.mlp_residual, block.attention_residual.config = replacement, post.config
    if block.reads_source:
        block.cross_residual.config = post.config
    assert_close(block(*given), post.decoder.blocks[0](*given))


def test_attention_still_follows_its_config_and_hands_over_its_map():
    model, ids, maps = tiny(layers=1), tokens(1, 4), []
    layer = model.decoder.blocks[0].attention
    layer.config, layer.on_map = replace(model.config, scale_scores=False), maps.append
    layer.scale = layer.dropout = 0.5  # a subclass's own names
    unscaled = tfcourse.trace(tiny(layers=1, scale_scores=False), ids)
    assert_close(model(ids), unscaled.logits)
    assert_close(maps, [*unscaled.maps.values()])


def test_attentions_functions_take_their_old_keyword():
    q, sight = torch.randn(1, 1, 3, 4), Sight(mask=torch.eye(3) > 0)
    assert_close(attention_weights(q, q, sight=sight)[0, 0], torch.eye(3))
    assert_close(fused_attention(q, q, q, sight=sight), q)


@pytest.mark.parametrize("family", FAMILIES[1:])
def test_a_subclass_that_overrides_an_old_method_has_it_called(family):
    class Doubled(Attention):
        def keys_and_values(self, x, sight, source):
            k, v = super().keys_and_values(x, sight, source)
            return k, 2 * v

    class Today(Attention):
        def attend(self, q, k, v, context):
            return super().attend(q, k, 2 * v, replace(context))

    old, new = (tiny(family=family, parts={"attention": each}) for each in (Doubled, Today))
    ids, source = tokens(2, 5), source_for(old, 2)
    assert_close(old(ids, **source), new(ids, **source))


def test_an_answer_that_borrows_through_an_old_name_is_still_noticed():
    def attention(q, k, v, mask=None):
        sight = Sight(None if mask is None else torch.tensor(mask))
        return attention_weights(torch.tensor(q), torch.tensor(k), sight=sight).numpy() @ v

    assert "ready-made" in tfcourse.check(attention).message
