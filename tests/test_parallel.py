"""What lets several workers share one build of the book."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from parallel import BUILDS_THE_BOOK, in_parallel_order, once
from paths import ROOT


def test_shared_work_is_done_once_and_nobody_goes_on_before_it_ends(tmp_path):
    done = []

    def work():
        time.sleep(0.1)
        done.append("built")

    def worker(_):
        once(tmp_path / "book", work)
        return list(done)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(worker, range(3))) == [["built"]] * 3


@pytest.mark.parametrize(
    ("error", "message"), [(AssertionError("a warning"), "a warning"), (SystemExit(), "not finish")]
)
def test_shared_work_that_failed_fails_every_worker(tmp_path, error, message):
    def work():
        raise error

    with pytest.raises(type(error)):
        once(tmp_path / "book", work)
    with pytest.raises(pytest.fail.Exception, match=message):
        once(tmp_path / "book", lambda: None)


def test_the_build_comes_first_and_its_readers_after_other_slow_files():
    def item(file, *fixtures, slow=True):
        marker = {"slow": slow}.get
        return SimpleNamespace(path=Path(file), fixturenames=fixtures, get_closest_marker=marker)

    quick, grading, book = item("a.py", slow=False), item("c.py"), item(BUILDS_THE_BOOK, "site")
    pages = [item("b.py", slow=False), item("b.py", "site")]
    assert in_parallel_order([quick, *pages, grading, book]) == [book, grading, *pages, quick]
    assert (ROOT / "tests" / "site" / BUILDS_THE_BOOK).exists()
