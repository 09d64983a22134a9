"""A release that is cut short at any step does not look finished, and can be run again."""

import errno
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

from tfcourse.classroom.assignment import FILE, UNFINISHED, Assignment, read_assignment
from tfcourse.classroom.release.writing import autograder_path, make_room, write_release
from tfcourse.utils.errors import UserError

FILES = {
    FILE: Assignment("Week 1", {"gelu": 1}).to_json().encode(),
    "block.ipynb": b"a worksheet",
    "keys/gelu.json": b"a key",
    "binder/start": b"a script",
}


def release(folder):
    make_room(folder, True)
    write_release(folder, FILES, ["binder/start"], os.urandom(8))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def before_each_step(monkeypatch, action):
    def watched(step):
        return lambda *arguments: (action(), step(*arguments))[1]

    for name in ("write_bytes", "rename"):
        monkeypatch.setattr(Path, name, watched(getattr(Path, name)))


@pytest.fixture
def killed(tmp_path, monkeypatch):
    """What a kill would leave of a release into a clone, before each step."""
    (tmp_path / "live/week/.git").mkdir(parents=True)
    copies, number = [], count()
    with monkeypatch.context() as patch:
        before_each_step(
            patch,
            lambda: copies.append(shutil.copytree(tmp_path / "live", tmp_path / str(next(number)))),
        )
        release(tmp_path / "live/week")
    assert len(copies) > 2 * len(FILES)
    return [copy / "week" for copy in copies]


def test_after_a_kill_it_is_refused_as_an_assignment_and_can_be_run_again(killed):
    for folder in killed:
        assert (folder / UNFINISHED).exists() and not (folder / FILE).exists()
        with pytest.raises(UserError, match="was interrupted: run it again"):
            read_assignment(folder)
        release(folder)
        assert contents(folder) == FILES and (folder / ".git").exists()
        assert autograder_path(folder).exists() and not (folder / UNFINISHED).exists()


@pytest.mark.parametrize("name", ["week/block.ipynb", "week/keys/mine", "week-autograder.zip"])
def test_running_again_removes_nothing_that_was_edited_or_added(killed, name):
    mine = killed[-1].parent / name
    mine.write_text("mine")
    with pytest.raises(UserError, match="replaces nothing"):
        release(killed[-1])
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("step", range(2 * len(FILES) + 1))
@pytest.mark.parametrize(
    ("error", "raised"),
    [(OSError(errno.ENOSPC, "No space"), UserError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_full_disk_or_ctrl_c_leaves_nothing(tmp_path, monkeypatch, step, error, raised):
    steps = count()

    def fail():
        if next(steps) == step:
            raise error

    before_each_step(monkeypatch, fail)
    with pytest.raises(raised, match="No space" if raised is UserError else None):
        release(tmp_path / "week")
    assert not [*tmp_path.iterdir()]


def test_the_command_clears_a_folder_that_is_named_like_its_assignment(
    tfcourse, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "week1" / UNFINISHED).mkdir(parents=True)
    with pytest.raises(UserError, match="interrupted"):
        read_assignment("week1")
    assert tfcourse("release", "week1", "--assignment", "week1")[0] == 0
    assert "softmax" in read_assignment(tmp_path / "week1").points
