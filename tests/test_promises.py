"""Nothing that has been released stops working: see "Compatibility" in docs/developing.md."""

import json
import shutil

import pytest
from answers import EXERCISES
from classes import read_grades
from interface import RECORD, arguments, interface, missing

from tfcourse.checker.file_check import check_file
from tfcourse.checker.judging import judge
from tfcourse.checker.key import Key
from tfcourse.checker.running import run_answer
from tfcourse.training import Run, read_text


def test_the_released_interface_is_whole_and_additions_are_recorded():
    released = json.loads(RECORD.read_bytes())
    now = interface(released)
    assert not missing(released, now)
    assert not missing(now, released), "Run `python tests/interface.py`."


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        (lambda a, b=1, c=2: 0, False),
        (lambda a, b=2: 0, True),
        (lambda a, c=2, b=1: 0, True),
        (lambda a, b=1, *, c: 0, True),
    ],
)
def test_what_counts_as_a_break(later, breaks):
    assert bool(missing({"f": arguments(lambda a, b=1: 0)}, {"f": arguments(later)})) == breaks


@pytest.fixture
def stored(tmp_path):
    """A model, a handout, a made-up class and its marks, as the first release wrote them."""
    shutil.unpack_archive(RECORD.with_name("formats-1.zip"), tmp_path)
    return tmp_path


def test_a_model_of_format_1_scores_the_same_and_trains_on(stored):
    run = Run.resume(stored / "model", read_text(stored / "text.txt"), steps=70)
    assert len(run.losses) == 60
    assert run.held_out_loss() == pytest.approx(1.0254, abs=1e-3)
    assert run.train().held_out_loss() < 1.02


def test_answers_worksheets_and_keys_of_format_1(stored):
    found = [r for file in sorted(stored.glob("class/*")) for r in check_file(file)]
    assert [(r.exercise, r.status, r.mistake) for r in found] == [
        ("gelu", "wrong", "relu"),
        ("causal_mask", "passed", None),
        ("gelu", "not attempted", None),
    ]
    key, gelu = Key.from_json((stored / "handout/keys/gelu.json").read_text()), EXERCISES["gelu"]
    assert judge(key, run_answer(gelu.compile(gelu.solution_source), key))


@pytest.mark.slow
def test_grades_of_format_1_keep_their_seed_and_corrections(tfcourse, stored):
    options = ["--out", stored / "marks", "--assignment", stored / "handout"]
    status, printed = tfcourse("grade", stored / "class", *options)
    assert status == 0 and "with seed 1." in printed
    row = read_grades(stored / "marks")["browser"]
    assert (row["gelu"], row["causal_mask"], row["total"]) == ("0.5", "1", "1.5")
