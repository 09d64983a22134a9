"""The Python behind the website's cells, and its answers in a notebook, run natively."""

import json

import pytest
from answers import EXERCISES

import tfcourse
from tfcourse.checker.live_cell import MAX_CHARACTERS, run_cell

GELU, SOFTMAX = (EXERCISES[name].solution_source for name in ("gelu", "softmax"))


def run(code, exercise="", **answers):
    return json.loads(run_cell(code, exercise, json.dumps(answers)))


def test_a_flood_is_cut_even_if_the_cell_catches_exceptions():
    reply = run("while True:\n    try: print('x' * 99)\n    except Exception: pass")
    assert len(reply["printed"]) == MAX_CHARACTERS
    assert "Stopped after printing" in reply["error"]


def test_only_our_own_objects_become_html():
    reply = run("class A:\n    def _repr_html_(self): return '<b>'\nA()")
    assert not reply["html"]
    assert "A object" in reply["text"]


def test_cells_share_no_names():
    run("secret = 1")
    assert run("secret")["error"].startswith("line 1: secret\nNameError: name 'secret' is not")


def test_an_answer_is_checked_even_without_its_last_line():
    assert run(GELU, "gelu")["status"] == "passed"
    assert "keep the name gelu" in run("x = 1", "gelu")["error"]


def test_an_answer_may_call_a_saved_one():
    code = (
        "import numpy as np\ndef next_token_loss(z, ids):\n"
        "    return -np.log(softmax(z)[np.arange(len(ids) - 1), ids[1:]]).mean()"
    )
    assert run(code, "next_token_loss", softmax=SOFTMAX)["status"] == "passed"
    assert "another exercise" in run(code, "next_token_loss")["html"]


@pytest.mark.parametrize(
    ("saved", "name", "words"),
    [
        ({"softmax": "def softmax(x)\n    return x"}, "softmax", "colon"),
        ({"softmax": "def softmax(x):\n    raise NotImplementedError"}, "softmax", "not written"),
        ({"softmax": "import nmupy as np\ndef softmax(x): return np.exp(x)"}, "softmax", "numpy"),
        ({"softmax": "def softmax(x):\n    y = x"}, "softmax", "has no <code>return"),
        ({"softmax": "def softmax(x): return gelu(x)", "gelu": "def gelu(x:"}, "gelu", "bracket"),
    ],
)
def test_a_broken_saved_answer_is_blamed_by_name(saved, name, words):
    code = "def next_token_loss(z, ids):\n    return softmax(z)[0, 0]"
    html = run(code, "next_token_loss", **saved)["html"]
    assert f"This calls your <code>{name}</code>" in html
    assert words in html


def test_an_error_outside_the_answer_gets_advice_too():
    assert "`import numpy as np`" in run("np.ones(3)")["error"]
    assert "colon" in run("def gelu(x)\n    return x", "gelu")["error"]


def test_saved_answers_are_read_as_their_download_would_be():
    code = "import numpy as np\ndef feed_forward(x, a, b, c, d):\n    bend = gelu\n"
    code += "    return bend(x @ a + b) @ c + d"
    assert run(code, "feed_forward", gelu=GELU)["status"] == "passed"
    # Only what the answer needs is run, and a copy in another cell does not replace it.
    saved = {"gelu": f"{GELU}\nwhile True: pass", "softmax": "def gelu(x): return x\ny = ("}
    assert run(code, "feed_forward", **saved)["status"] == "passed"
    assert (
        "in gelu: return 1 / 0"
        in run(code, "feed_forward", gelu="def gelu(x):\n return 1 / 0")["html"]
    )


def test_a_wrong_table_is_drawn_beside_the_expected_one():
    html = run(EXERCISES["sinusoidal"].solution_source.replace("np.cos", "np.tan"), "sinusoidal")[
        "html"
    ]
    assert html.count("<svg") == 2


def test_loading_answers_keeps_the_notebooks_own_attempts(tmp_path):
    path = tmp_path / "answers.py"
    path.write_text(f"{GELU}\n{SOFTMAX}\ndef rope(:\n")
    starter = EXERCISES["softmax"].compile(EXERCISES["softmax"].starter_source)
    notebook = {"tfcourse": tfcourse, "softmax": starter, "gelu": abs, "path": path}
    report = repr(eval("tfcourse.load_answers(path)", notebook))
    assert notebook["gelu"] is abs
    assert tfcourse.check(notebook["softmax"]).passed
    assert "rope | not loaded: SyntaxError" in report
    path.write_text("x = 1")
    with pytest.raises(ValueError, match="has no answers"):
        tfcourse.load_answers(path)
