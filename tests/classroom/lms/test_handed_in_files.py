"""What is read of one submission, and the folder that its code runs in."""

import tempfile
from pathlib import Path

import pytest
from classes import write_files, zipped
from hypothesis import given, settings
from hypothesis import strategies as st

from tfcourse.classroom import contents, submissions
from tfcourse.classroom.contents import read_contents
from tfcourse.classroom.submissions import File, Submission


def read(*files, same_time=False):
    """Files are given oldest first. One that is only a name holds its name."""
    pairs = [(each, each.encode()) if isinstance(each, str) else each for each in files]
    made = [
        File(name, lambda data=data: data, 0 if same_time else order, len(data))
        for order, (name, data) in enumerate(pairs)
    ]
    return read_contents(Submission("ann", files=made))


def archive(name, *files):
    return name, zipped(dict((each, each) if isinstance(each, str) else each for each in files))


@pytest.mark.parametrize(
    "name",
    [
        "helpers-1.py",
        "helpers (1).py",
        "helpers(2).py",
        "helpers (1)-3.py",
        "helpers-0f8fad5b-d9cb-469f-a165-70867728950e.py",
    ],
)
@pytest.mark.parametrize("same_time", [False, True])
def test_a_file_that_was_sent_again_is_imported_by_its_first_name(name, same_time):
    for files in ([name], ["helpers.py", name][:: -1 if same_time else 1]):
        found = read(*files, same_time=same_time)
        assert found.folder["helpers.py"] == found.folder[name] == name.encode()
        assert [*found.files][-1] == name


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["helpers-2.py", "helpers.py"], {"helpers.py": "helpers.py"}),
        ([("h.py", b"old"), ("h.py", b"new"), ("h.py", b"newest")], {"h.py": "newest"}),
        (["tokens-1.ipynb", "x-1.csv"], {"tokens.ipynb": "tokens-1.ipynb", "x.csv": "x-1.csv"}),
        (["w.py", "x.csv", "x-1.csv"], {"x.csv": "x.csv"}),
        ([archive("w.zip", "h.py", "h (1).py")], {"h.py": "h.py"}),
        (
            [archive("w.zip", "hw/w.ipynb", "hw/mylib/utils.py", "hw/data/x.txt")],
            {"mylib/utils.py": "hw/mylib/utils.py", "data/x.txt": "hw/data/x.txt"},
        ),
        (
            ["w.ipynb", archive("mylib-1.zip", "__init__.py", "utils.py")],
            {"mylib/utils.py": "utils.py"},
        ),
        (
            ["w.ipynb", archive("more.zip", "mylib/__init__.py", "mylib/a/b.py", "x.csv")],
            {"mylib/a/b.py": "mylib/a/b.py", "x.csv": "x.csv"},
        ),
        (["w.ipynb", archive("data.zip", "data/x.csv")], {"data/x.csv": "data/x.csv"}),
        ([archive("a.zip", "w.ipynb", archive("b.zip", "h.py"))], {"h.py": "h.py"}),
        (
            [archive("w.zip", "w.py", ("h.py", "old")), archive("w-1.zip", ("h.py", "new"))],
            {"h.py": "new"},
        ),
        (["w.ipynb", "h.py", "old/h.py"], {"h.py": "h.py"}),
        (["w.py", "h.py", "old/h.py"], {"h.py": "h.py"}),
        (["book/w.ipynb", "book/h.py", "h.py", "g.py"], {"h.py": "book/h.py", "g.py": "g.py"}),
        (["hw/src/w.py", "hw/data/x.csv"], {"data/x.csv": "hw/data/x.csv"}),
        (["w.ipynb", "src/h.py"], {"h.py": "src/h.py", "src/h.py": "src/h.py"}),
        (["w.ipynb", "mine/random.py", "code-1.py"], {"random.py": None, "code.py": None}),
        (["w.ipynb", "assignment.json", "keys/gelu.json"], {"keys/gelu.json": None}),
    ],
)
def test_files_are_where_the_students_code_found_them(files, expected):
    folder = {name: data.decode() for name, data in read(*files).folder.items()}
    assert {name: folder.get(name) for name in expected} == expected


def test_a_wrapping_folder_leaves_no_trace():
    assert set(read(archive("w.zip", "a/b/w.ipynb", "a/b/h.py")).folder) == {"w.ipynb", "h.py"}


PARTS = [
    "a",
    "A",
    "a.py",
    "a-1.py",
    ".-1",
    "..",
    ".",
    ".zip",
    "...zip",
    "a.zip",
    "CON",
    "c:",
    "\\",
    "é" * 99,
]


@settings(max_examples=200)
@given(st.lists(st.lists(st.sampled_from(PARTS), min_size=1, max_size=3).map("/".join), max_size=6))
def test_any_names_can_be_written_inside_the_folder(names):
    code = [(name, b"def f(): pass") for name in names if not name.endswith(".zip")]
    folder = read(*code, *(f"{name}.csv" for name in names)).folder
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        assert all(root in (root / path).resolve().parents for path in folder)
        assert sum(path.is_file() for path in write_files(root, folder).rglob("*")) == len(folder)
    assert not any(part in path.split("/") for path in folder for part in ("CON", "c:", "\\"))


def test_data_is_not_taken_for_code_nor_code_for_data():
    code = [("w.txt", "def f(x):\n  pass".encode("utf-16")), ("w.ipynb.json", b'{"cells": []}')]
    data = [
        ("play.txt", b"from here, import nothing"),
        ("x.npy", b"\x93\0"),
        ("a/__init__.py", b""),
    ]
    found = read(*code, *data)
    assert (found.files, found.data, found.problems) == (dict(code), dict(data), [])


def test_the_digest_covers_code_data_and_order():
    cases = [["a.py", "b.py"], ["b.py", "a.py"], ["a.py", "b.py", "x.csv"]]
    cases.append(["a.py", "b.py", ("x.csv", b"other")])
    assert len({read(*files).digest for files in cases * 2}) == len(cases)


def test_what_is_over_a_limit_is_named_and_the_code_is_still_read(monkeypatch):
    monkeypatch.setattr(contents, "MAX_DATA_BYTES", 100)
    monkeypatch.setattr(contents, "MAX_BYTES", 1000)
    monkeypatch.setattr(submissions, "MAX_FILE_BYTES", 100)
    found = read(
        ("model.pt", bytes(101)),
        "x.csv",
        ("all.zip", bytes(1001)),
        archive("w.zip", "w.py", (".venv/large", bytes(500))),
    )
    assert ([*found.files], [*found.data]) == (["w.zip/w.py"], ["x.csv"])
    assert [("all.zip" in each, "model.pt" in each) for each in found.problems] == [
        (True, False),
        (False, True),
    ]


def test_too_much_code_is_not_graded_in_part():
    found = read(*(f"{n}.py" for n in range(101)))
    assert not found.files and "over 100 notebooks and scripts" in found.problems[0]
