import pytest
import torch
from torch import nn

from tfcourse.training import IGNORE, baselines, fit, progress, token_loss, windows, words


def test_targets_are_the_inputs_one_token_later():
    inputs, targets = windows(torch.arange(6), count=200, length=4)
    assert torch.equal(targets, inputs + 1)
    assert (inputs.min(), targets.max()) == (0, 5)


def test_perfect_next_token_logits_have_no_loss_and_padding_is_no_target():
    inputs, targets = words.next_tokens(words.spell("cat", "horse"))
    assert targets[0].tolist() == [*inputs[0, 1:5].tolist(), IGNORE, IGNORE]
    assert token_loss(50.0 * nn.functional.one_hot(targets.clamp(min=0), 29), targets) < 1e-6


def test_fit_finds_a_minimum_and_leaves_eval_mode():
    torch.manual_seed(0)
    layer = nn.Linear(1, 1)
    losses = fit(layer, lambda: (layer(torch.ones(1)) - 2).square().sum(), steps=150, rate=0.1)
    assert losses[-1] < 1e-4 < losses[0]
    assert not layer.training


@pytest.mark.parametrize(("setting", "shown"), [("1", True), ("0", False)])
def test_progress_bar(monkeypatch, capsys, setting, shown):
    monkeypatch.setenv("TFCOURSE_PROGRESS", setting)
    assert list(progress(range(3), "working")) == [0, 1, 2]
    assert ("working" in capsys.readouterr().out) == shown


@pytest.mark.slow
def test_the_dictionary_is_read_and_split_cleanly():
    train, test = words.load()
    assert not set(train.spellings) & set(test.spellings)
    assert len(test) / (len(train) + len(test)) == pytest.approx(1 / 50, rel=0.1)
    chosen = train[
        torch.tensor([train.spellings.index(w) for w in ["knight", "banana", "kangaroo"]])
    ]
    assert words.read(chosen.sounds, words.SOUNDS)[0] == "N AY T"
    assert chosen.stress.tolist() == [0, 1, 2]


def test_baselines():
    def entries(spellings, sounds, stress):
        said = [[words.START, *words.SOUNDS.encode(each.split()).tolist()] for each in sounds]
        return words.Words(words.spell(*spellings), words.pad(said), torch.tensor(stress))

    train = entries(["tab", "atab", "bat"], ["T AE B", "AE T AE B", "B AE T"], [1, 1, 2])
    test = entries(["attab", "abat", "bbb"], ["B"] * 3, [0] * 3)
    assert baselines.sounds_by_letter(train, test) == ["AE T AE B", "AE B AE T", "B"]
    assert baselines.stress_by_ending(train, test).tolist() == [1, 2, 0]
    pairs = baselines.pair_logits(torch.tensor([0, 0, 0, 0]), torch.tensor([1, 1, 1, 0]), vocab=2)
    assert pairs.exp().flatten().tolist() == pytest.approx([0.25, 0.75, 0.5, 0.5], abs=0.01)
