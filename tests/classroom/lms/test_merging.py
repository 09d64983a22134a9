"""Several students' files are never taken for one student's without a word."""

import pytest
from classes import ALL_RIGHT, POINTS, RIGHT, notebook, totals, write_files, wrong, zipped

from tfcourse.classroom.grade import command
from tfcourse.classroom.lms.exports import open_gradebook, open_submissions
from tfcourse.classroom.lms.merging import check_canvas_users, check_folders
from tfcourse.utils.errors import UserError

GELU, SOFTMAX = RIGHT["gelu"], RIGHT["softmax"]
TWO_STUDENTS = {
    "intro_12_1001_ann.ipynb": notebook(GELU),
    "intro_12_1002_bo.ipynb": notebook(wrong("gelu", "relu")),
}
DOWNLOAD = {
    f"{name}_{id}_{id}{n}_{file}": code
    for id, name in enumerate(["cy", "di", "ed", "flo"], start=21)
    for n, (file, code) in enumerate([("tokens.py", SOFTMAX), ("block.py", GELU)])
}


def export(tmp_path, *rows):
    text = "\n".join(["Student,ID,Week 1 (5)", "Points Possible,,9", *rows])
    return write_files(tmp_path, {"export.csv": text}) / "export.csv"


@pytest.fixture
def doubts(tmp_path):
    def doubts(files, *rows):
        gradebook = open_gradebook(export(tmp_path, *rows), "Week 1", None) if rows else None
        with open_submissions(write_files(tmp_path / "class", files)) as found:
            return check_folders(found, POINTS) + check_canvas_users(found, POINTS, gradebook)

    return doubts


@pytest.mark.parametrize(
    "names",
    [
        ["intro_12_1001_ann", "intro_12_1002_bo"],
        ["intro_12_1001_work", "intro_12_1002_work"],
        ["intro_12_1001_group-1", "intro_12_1002_group-2"],
        ["intro_late_12_1001_ann", "intro_12_1002_bo"],
        ["anon_intro_1001_ann", "anon_intro_1002_bo"],
        ["monday_12_1001_ann", "monday_12_1002_bo", "friday_13_1003_cy"],
        [
            f"{day}_{n // 2 + 12}_100{n}_{who}"
            for n, (day, who) in enumerate(["ap", "aq", "br", "bs"])
        ],
    ],
    ids=lambda names: names[-1],
)
@pytest.mark.parametrize(
    ("ending", "content"),
    [("py", ALL_RIGHT), ("ipynb", notebook(GELU)), ("zip", zipped({"w.py": GELU}))],
    ids=["script", "notebook", "zip"],
)
def test_a_class_that_collapses_to_a_few_users_is_refused(doubts, names, ending, content):
    with pytest.raises(UserError, match="answer the same exercises"):
        doubts({f"{name}.{ending}": content for name in names})


@pytest.mark.parametrize("row", ["Cy,12,", "Intro,13,"])
def test_a_number_or_a_name_alone_confirms_nobody(doubts, row):
    with pytest.raises(UserError, match="answer the same exercises"):
        doubts(TWO_STUDENTS, row)


def test_the_gradebook_tells_students_apart_whatever_they_answered(doubts):
    files = {"intro_12_1001_ann.py": GELU, "intro_12_1002_bo.py": SOFTMAX}
    with pytest.raises(UserError, match=r"ann\.py and bo\.py name two people in the gradebook"):
        doubts(files, "Ann,7,", "Bo,8,")


@pytest.mark.parametrize("others", [{}, DOWNLOAD], ids=["alone", "in a download"])
@pytest.mark.parametrize(
    ("name", "work"), [("bo.py", SOFTMAX), ("bo.pdf", "%PDF"), ("bo.ipynb", "{")]
)
def test_what_only_names_join_is_listed(doubts, others, name, work):
    files = {"intro_12_1001_ann.py": GELU, f"intro_12_1002_{name}": work}
    assert doubts(files | others) == [f"intro: only their names join ann.py and {name}"]


def test_one_user_with_rival_files_does_not_stop_a_real_download(doubts):
    assert doubts(DOWNLOAD | TWO_STUDENTS) == [
        "intro: ann.ipynb and bo.ipynb answer the same exercises"
    ]


@pytest.mark.parametrize(
    ("files", "rows"),
    [
        (DOWNLOAD, []),
        (DOWNLOAD | {"cy_21_999_helpers.py": "", "di_22_998_block-1.py": GELU}, []),
        ({f"anon_{name.split('_', 1)[1]}": code for name, code in DOWNLOAD.items()}, []),
        ({"bo_12_901_w.py": GELU, "bo_12_902_w-1.py": GELU}, []),
        ({"leebo_12_901_draft.py": GELU, "leebo_12_902_final.py": GELU}, ['"Lee, Bo",12,']),
        ({"ann/a.py": GELU, "ann/b.py": GELU, "bo/w.py": GELU, "cy.py": GELU}, []),
        ({"ann/tokens.py": SOFTMAX, "ann/block.py": SOFTMAX + GELU}, []),
    ],
    ids=["download", "extras", "anonymous", "a copy", "confirmed", "drafts", "a pasted answer"],
)
def test_ordinary_classes_raise_no_doubt(doubts, files, rows):
    assert doubts(files, *rows) == []


@pytest.mark.parametrize(
    ("files", "student"),
    [
        ({"monday/ann.py": GELU, "monday/bo.py": GELU, "friday/cy.py": GELU}, "monday"),
        ({"all/ann/w.py": GELU, "all/bo/w.py": GELU}, "all"),
        ({f"all/{name}": work for name, work in TWO_STUDENTS.items()}, "all"),
        ({"download.zip": zipped(DOWNLOAD)}, "download"),
        ({"work.ann": GELU, "work.bo": GELU}, "work"),
    ],
)
def test_a_folder_or_a_name_that_seems_to_hold_a_class_is_listed(doubts, files, student):
    (doubt,) = doubts(files)
    assert doubt.startswith(f"{student}: ") and doubt.endswith("answer the same exercises")


@pytest.mark.slow
def test_two_students_are_refused_until_it_is_said_whose_the_files_are(grade, tmp_path):
    assert "The files of 'intro' are named as Canvas" in grade(TWO_STUDENTS, status=2)
    assert not (tmp_path / "out").exists()
    for from_canvas, expected in [
        (False, {"intro_12_1001_ann": "2", "intro_12_1002_bo": "0"}),
        (True, {"intro": "0"}),
    ]:
        out, task = tmp_path / str(from_canvas), str(tmp_path / "assignment.json")
        command.grade(tmp_path / "class", out, assignment=task, from_canvas=from_canvas)
        assert totals(out) == expected


@pytest.mark.slow
def test_a_class_of_one_with_two_files_is_graded_and_listed_until_confirmed(grade, tmp_path):
    printed = grade({"leebo_12_901_tokens.py": SOFTMAX, "leebo_12_902_block.py": GELU})
    assert totals(tmp_path / "out") == {"leebo": "3"}
    assert "Merged (1):\n  leebo: only their names join tokens.py and block.py" in printed
    assert "may be several students" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "Merged" not in grade({}, "--gradebook", export(tmp_path, '"Lee, Bo",12,'))


def test_a_download_that_is_said_to_be_canvass_is_read_so_whatever_the_names(tmp_path):
    write_files(tmp_path, {"lab_12_901_a.py": GELU, "lab_12_902_b.py": SOFTMAX})
    for from_canvas, count in [(None, 2), (True, 1)]:
        with open_submissions(tmp_path, from_canvas) as found:
            assert len(found) == count
