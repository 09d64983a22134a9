"""Which parts of the classroom import which."""

import re
import sys

import pytest
from paths import ROOT, run

CLASSROOM = ROOT / "tfcourse" / "classroom"


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [(".", []), ("lms", ["lms"]), ("release", ["release", "lms"]), ("grade", ["grade", "lms"])],
)
def test_imports_run_one_way(folder, allowed):
    source = "".join(path.read_text("utf-8") for path in (CLASSROOM / folder).glob("*.py"))
    imported = re.findall(
        r"(?:from|import) tfcourse\.classroom(?:\.| import )(lms|release|grade)\b", source
    )
    assert source and set(imported) <= set(allowed)


def test_the_worker_loads_no_library_that_only_the_grader_needs():
    code = "import sys, tfcourse.checker.isolation.worker; print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", code).split())
    assert "numpy" in loaded
    assert not loaded & {"charset_normalizer", "jinja2", "nbformat", "torch", "tqdm", "yaml"}
