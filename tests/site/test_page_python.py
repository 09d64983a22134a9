"""Where Python in the page differs from a notebook's: fresh runs, hints and 32-bit integers."""

import json

import pytest
from answers import EXERCISES
from bs4 import BeautifulSoup
from live import open_cell

from tfcourse.checker.key import load_key

pytestmark = pytest.mark.slow
COUNT = """import numpy as np
def gpt2_parameters(layers, width, vocab, context):
    return {} + layers * 13 * width + (vocab + context + {}) * width"""


@pytest.fixture(scope="module")
def run(browser, address):
    """Run a cell in one lasting worker, and return its status and all that it shows."""

    def run(code, exercise="", **answers):
        request = [code, exercise, json.dumps(answers)]
        reply = page.evaluate("request => tfcourse.python.run(request)", request)
        cards = BeautifulSoup(reply.get("html", ""), "html.parser").get_text()
        shown = [reply.get("printed"), reply.get("text"), cards, reply.get("error")]
        return reply.get("status"), "\n".join(filter(None, shown)).strip()

    with browser.new_context() as context:
        open_cell(page := context.new_page(), address)
        yield run


@pytest.mark.parametrize(
    ("change", "probe"),
    [
        ("np.exp = np.sin", "np.exp(0)"),
        ("np.mine = 1", "hasattr(np, 'mine')"),
        ("del np.tanh", "np.tanh(0)"),
        ("np.linalg.norm = len", "np.linalg.norm([3, 4])"),
        ("np.set_printoptions(precision=2)", "np.array([1 / 3])"),
        ("np.seterr(all='raise')", "np.geterr()"),
        ("np.random.seed(0)", "np.random.get_state()[1][0] == 0"),
        ("math.pi = 3", "math.pi"),
        ("builtins.abs = str", "abs(-1)"),
        ("sys.modules['math'] = sys", "__import__('math').__name__"),
        ("sys.setrecursionlimit(500)", "sys.getrecursionlimit()"),
        ("os.environ['MINE'] = '1'", "os.environ.get('MINE')"),
        ("open('mine.py', 'w').close(); import mine", "os.listdir(), 'mine' in sys.modules"),
        ("tfcourse.Config.mine = 1", "hasattr(tfcourse.Config, 'mine')"),
    ],
)
def test_a_change_lasts_only_as_long_as_its_run(run, change, probe):
    imports = "import builtins, math, os, sys, numpy as np, tfcourse\n"
    before = run(imports + probe)
    changed = run(f"{imports}{change}\n{probe}")
    assert changed != before and "Error" not in before[1]
    assert run(imports + probe) == before


def test_a_module_is_fresh_even_if_the_cell_that_changed_it_was_the_first_to_import_it(run):
    assert run("import colorsys\ncolorsys.ONE_THIRD = 5\ncolorsys.ONE_THIRD")[1] == "5"
    assert run("import colorsys\ncolorsys.ONE_THIRD")[1] == repr(1 / 3)


def test_each_run_that_asks_shows_the_next_hint(run):
    wrong, ask = "def rope(x, *more):\n    return x\n", 'tfcourse.hint("rope")'
    hints = [hint.replace("`", "") for hint in load_key("rope").hints]
    places = [f"{wrong}{ask}", f"{ask}\n{wrong}", wrong.replace("return", f"{ask}; return")]
    for hint, code in zip(hints, places, strict=True):
        shown = run(code, "rope")[1]
        assert [shown.count(each) for each in hints] == [each == hint for each in hints]
    assert hints[0] in run(ask)[1]


@pytest.mark.parametrize(
    ("code", "true"),
    [
        ("np.prod([50257, 12288, 12])", "7,410,696,192"),
        ("sizes = np.array([50257, 12288, 12])\nprint(sizes.prod())", "7,410,696,192"),
        ("np.array([12288]) ** 2 * 96", "14,495,514,624"),
        ("np.array([3]) * 10**10", ""),
    ],
)
def test_an_overflow_is_explained(run, code, true):
    shown = run(f"import numpy as np\n{code}")[1]
    assert shown.count("only 32 bits") == 1 and true in shown


def test_a_count_that_is_right_but_for_32_bits_is_told_so_and_its_advice_works(run):
    name, narrow = "gpt2_parameters", "np.prod([layers, 12, width, width])"
    status, shown = run(COUNT.format(narrow, 2), name)
    assert status == "wrong" and "only 32 bits" in shown and f"line 3, {narrow}" in shown
    for mended in ["layers * 12 * width * width", narrow.replace("])", "], dtype=np.int64)")]:
        status, shown = run(COUNT.format(mended, 2), name)
        assert status == "passed" and "32 bits" not in shown
    assert "only 32 bits" in run(COUNT.format(narrow, 0), name)[1]
    assert "32 bits" not in run(COUNT.format("layers * 12 * width**2", 0), name)[1]


def test_an_overflow_of_a_borrowed_answers_count_is_explained(run):
    block = """import numpy as np
def block_parameters(width, hidden):
    return np.sum([4 * width * width, 2 * width * hidden, 9 * width, hidden])"""
    model = """def gpt2_parameters(layers, width, vocab, context):
    return layers * block_parameters(width, 4 * width) + (vocab + context + 2) * width"""
    assert "only 32 bits" in run(model, "gpt2_parameters", block_parameters=block)[1]
    right = EXERCISES["block_parameters"].solution_source
    assert run(model, "gpt2_parameters", block_parameters=right)[0] == "passed"
