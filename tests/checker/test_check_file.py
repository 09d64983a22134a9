"""`tfcourse check FILE`, on files as people really save them."""

import json
import sys

import nbformat
import pytest
from answers import EXERCISES
from paths import NOTEBOOKS, run

from tfcourse.checker.file_check import check_file

GELU = EXERCISES["gelu"].solution_source + "  # déjà vu\n"
STARTER = EXERCISES["gelu"].starter_source + "\n"
RELU = "def gelu(x):\n    return x * (x > 0)\n"


def notebook(*cells):
    made = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    return nbformat.writes(made)


@pytest.fixture
def check(tmp_path):
    def check(content, name="answers.ipynb", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return {result.exercise: result for result in check_file(path, **options)}

    return check


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("name", ["a.py", "ü b.ipynb", "renamed.ipynb.txt"])
def test_encodings_line_ends_and_names(check, name, encoding, newline):
    text = notebook(GELU) if "ipynb" in name else GELU
    assert check(text.replace("\n", newline).encode(encoding), name)["gelu"].passed


@pytest.mark.parametrize("name", ["a.py", "a.ipynb"])
@pytest.mark.parametrize(
    "comment",
    ["вычитаем максимум".encode("cp1251"), "减去最大值".encode("gbk"), "é é".encode() + b"\xff"],
)
def test_a_comment_in_any_encoding_costs_nothing(check, name, comment):
    code = EXERCISES["gelu"].solution_source + "  # COMMENT"
    text = notebook(code) if "ipynb" in name else code
    assert check(text.encode().replace(b"COMMENT", comment), name)["gelu"].passed


def test_a_script_may_declare_its_encoding(check):
    code = "# coding: cp1251\nчисло = 0.044715\n" + GELU.replace("0.044715", "число")
    assert check(code.encode("cp1251", "ignore"), "a.py")["gelu"].passed


@pytest.mark.parametrize(
    "extra", [{}, {"metadata": None}, {"outputs": None}, {"outputs": [1], "attachments": 2}]
)
def test_a_notebook_that_breaks_the_schema_is_read(check, extra):
    text = json.dumps({"cells": [{"cell_type": "code", "source": GELU, **extra}], **extra})
    assert check(text)["gelu"].passed
    assert check(text.replace("\\n", "\n"))["gelu"].passed


@pytest.mark.parametrize(
    "cells",
    [
        [RELU, GELU],
        [GELU, STARTER],
        ["%matplotlib inline\n!ls\n" + GELU],
        ["%%time\n" + GELU],
        ["%%bash\nfor i in 1 2; do echo $i; done", GELU],
        ["def other(:\n    pass\n" + GELU + "x = (\n"],
        ["import not_installed\nraise SystemExit\nwhile True: pass", GELU],
        ["x = 1 / 0\ngate = input()", GELU],
        [GELU, "gelu = gelu(np.ones(3))"],
        [GELU.replace("def gelu", "def mine"), "gelu = mine"],
        [GELU.replace("import numpy as np", ""), "import numpy as np"],
        ["from numpy import *", GELU.replace("np.", "")],
        ["a = 0.044\na += 0.000715", GELU.replace("0.044715", "a")],
        ["t = {}\nt['a'] = 0.044715", GELU.replace("0.044715", "t['a']")],
        ["def cube(x): return x * x\ndef cube(x): return x**3", GELU.replace("x**3", "cube(x)")],
        ["try:\n    import nothing as np\nexcept ImportError:\n    import numpy as np", GELU[18:]],
    ],
)
def test_a_right_answer_passes_among_other_cells(check, cells):
    result = check(notebook(*cells))["gelu"]
    assert result.passed, result.message


def test_in_an_answer_file_a_pasted_copy_does_not_replace_the_answer(check):
    heading = "# %% tfcourse answer-{} 2026-01-31T09:30:00.000Z passed\n".format
    pasted = RELU + "\ndef feed_forward(x, a, b, c, d): return gelu(x @ a + b) @ c + d\n"
    results = check(heading("gelu") + GELU + heading("feed_forward") + pasted, "a.py")
    assert results["gelu"].passed and results["feed_forward"].mistake == "relu"


def test_the_last_attempt_wins(check):
    assert check(notebook(GELU, RELU))["gelu"].mistake == "relu"


def test_a_syntax_error_in_the_answer_is_shown(check):
    message = check(notebook(RELU, "x = 1\ndef gelu(x)\n    return x"))["gelu"].message
    assert "line 2: def gelu(x)" in message


def test_a_syntax_error_in_an_earlier_answer_is_blamed_by_name(check):
    caller = "def feed_forward(x, *weights): return gelu(x)"
    results = check(notebook("def gelu(x)\n    return x", caller))
    assert results["feed_forward"].summary.startswith("This calls your `gelu`")
    assert "colon" in results["gelu"].summary


def test_an_error_quotes_the_learners_line(check):
    message = check("\n\ndef gelu(x):\n    return x + missing\n", "a.py")["gelu"].message
    assert "line 4, in gelu: return x + missing" in message


def test_a_failed_import_is_reported(check):
    message = check("import nope\ndef gelu(x): return nope.f(x)", "a.py")["gelu"].message
    assert "No module named 'nope'" in message


def test_an_endless_loop_costs_only_its_exercise(check):
    results = check(notebook("def softmax(x):\n    while True: print(x)", GELU), seconds=1)
    assert "Stopped after 1 seconds" in results["softmax"].message
    assert results["gelu"].passed


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(notebook(GELU)[:90], "not a whole notebook", id="cut short"),
        ("", "is empty"),
        (notebook(GELU).replace('"code"', '"Code"'), "unknown type 'Code'"),
        ("[1, 2]", "not a Jupyter notebook"),
        ('{"cells": [{"cell_type": "code"}]}', "not a Jupyter notebook"),
        ('{"cells": [{"cell_type": "code", "source": null}]}', "not a Jupyter notebook"),
        ('{"cells": [1]}', "not a Jupyter notebook"),
        (b"PK\x03\x04\x14\x00\x08\x08\x08\x01\xff", "binary file"),
        (notebook("x = 1"), "has no answers"),
    ],
)
def test_unusable_files(check, content, message):
    with pytest.raises(ValueError, match=message):
        check(content)


@pytest.mark.parametrize("chapter", sorted({each.chapter for each in EXERCISES.values()}))
def test_a_chapter_untouched_and_then_solved(check, chapter):
    text = next(path for path in NOTEBOOKS if path.stem == chapter).read_text("utf-8")
    names = {name for name, exercise in EXERCISES.items() if exercise.chapter == chapter}
    assert {n: r.status for n, r in check(text).items()} == dict.fromkeys(names, "not attempted")
    solved = json.loads(text)
    for cell in solved["cells"]:
        if cell["metadata"].get("tfcourse", {}).get("part") == "answer":
            cell["source"] = EXERCISES[cell["metadata"]["tfcourse"]["exercise"]].solution_source
    assert {n: r.status for n, r in check(json.dumps(solved)).items()} == dict.fromkeys(
        names, "passed"
    )


def test_the_page_needs_none_of_the_libraries_that_read_files():
    absent = dict.fromkeys(["charset_normalizer", "nbformat", "jinja2", "IPython", "yaml"])
    code = (
        f"import sys; sys.modules.update({absent}); import tfcourse.checker.live_cell as page;"
        f"print(page.run_cell({GELU!a}, 'gelu'))"
    )
    assert json.loads(run(sys.executable, "-c", code))["status"] == "passed"
