"""Untidy notebooks get the verdicts that a real kernel gives them."""

import random
import re

import pytest
from answers import EXERCISES
from classes import RIGHT, notebook, wrong
from jupyter_client.manager import start_new_kernel

from tfcourse.checker.isolation.sandbox import best_sandbox
from tfcourse.checker.isolation.supervisor import Limits
from tfcourse.classroom.contents import Contents
from tfcourse.classroom.grade.verdicts import Grader
from tfcourse.classroom.grading_keys import build_grading_keys

pytestmark = pytest.mark.slow
NAMES = ["softmax", "next_token_loss", "gelu"]
GELU = RIGHT["gelu"]
LOSS = """\
def next_token_loss(z, ids):
    return -np.log(softmax(z)[np.arange(len(ids) - 1), ids[1:]]).mean()
"""
ANSWERS = {
    "softmax": [RIGHT["softmax"], RIGHT["softmax"], "def softmax(x):\n    return x\n"],
    "next_token_loss": [LOSS, LOSS.replace("    return", "    display(ids)\n    return")],
    "gelu": [
        wrong("gelu", "relu"),
        GELU.replace("x**3", "x**POWER"),
        GELU.replace("x**3", "x ** table['power']"),
        GELU.replace("x**3", "cube(x)"),
        GELU.replace("    return", "    open('debug.txt', 'w').close()\n    return"),
    ],
}
SCRATCH = [
    "POWER = 3",
    "POWER = 2",
    "%time POWER = 3",
    "table.update(power=3)",
    "table.clear()",
    "def cube(x):\n    return x**3",
    "def cube(x):\n    return x**2",
    "from helpers import cube",
    "from helpers import *",
    "from absent import *",
    "name = input()",
    "1 / 0",
    "def gelu(x",
    "!echo hello",
    "%%bash\necho hello",
    *(f"tfcourse.check({name})" for name in NAMES),
]
# We also give the mark where only these lines cost it, so with them we may pass more than Jupyter.
FORGIVEN = [
    "softmax = softmax(np.ones(3))",
    "from scipy.special import softmax",
    "del gelu",
    "import absent\nPOWER = 3",
    f"1 / 0\n{GELU}",
    EXERCISES["gelu"].starter_source,
]
FIRST = [
    "import numpy as np\nimport tfcourse\ntable = {}",
    "%%writefile helpers.py\ndef cube(x):\n    return x**3",
]


def untidy(rng, forgiven):
    cells = rng.sample(SCRATCH, rng.randint(3, 9)) + rng.sample(FORGIVEN, 2 * forgiven)
    for name in rng.choices(NAMES, k=5):
        cells.append(rng.choice(ANSWERS[name]) + f"tfcourse.check({name})" * (rng.random() < 0.7))
    rng.shuffle(cells)
    return FIRST + cells


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory):
    manager, client = start_new_kernel(cwd=tmp_path_factory.mktemp("desk"))

    def passes(cells):
        """The exercises that pass at their last check, or at the end."""
        shown = []

        def run(*cells):
            shown.clear()
            for cell in cells:
                client.execute_interactive(
                    cell,
                    allow_stdin=False,
                    stop_on_error=False,
                    output_hook=shown.append,
                    timeout=120,
                )
            html = "".join(each["content"].get("data", {}).get("text/html", "") for each in shown)
            last = dict(re.findall(r'data-exercise="(\w+)" data-status="(passed|wrong)"', html))
            return {name for name in last if last[name] == "passed"}

        checks = [f"tfcourse.check({name}, exercise={name!r})" for name in NAMES]
        return run("%reset -f", *cells) | run(*checks)

    yield passes
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("forgiven", [False, True])
def test_the_verdicts_are_a_real_kernels(jupyter, forgiven):
    keys = build_grading_keys({name: EXERCISES[name] for name in NAMES}, seed=3)
    grader, rng, counts = Grader(keys, Limits(60), best_sandbox()), random.Random(0), set()
    for _ in range(20):
        cells = untidy(rng, forgiven)
        verdicts = grader.grade(Contents({"work.ipynb": notebook(*cells).encode()}))
        ours, theirs = set(filter(verdicts.result, NAMES)), jupyter(cells)
        assert ours >= theirs if forgiven else ours == theirs, "\n# %%\n".join(cells)
        counts.add(len(theirs))
    assert len(counts) > 2  # or the notebooks would be too alike to show anything
