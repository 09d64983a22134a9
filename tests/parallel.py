"""Sharing a run between pytest-xdist's workers, which take one file at a time."""

import pytest
from filelock import FileLock

BUILDS_THE_BOOK = "test_book.py"


def in_parallel_order(items):
    """The book is built first, and its readers come late, so that no worker waits for it.

    The quick files come last, so that the workers finish together.
    """
    # A test in a browser may need the npm packages that the build installs.
    waiting = {item.path for item in items if {"site", "browser"} & set(item.fixturenames)}
    slow = {item.path for item in items if item.get_closest_marker("slow")}

    def rank(item):
        if item.path.name == BUILDS_THE_BOOK:
            return 0
        return 2 if item.path in waiting else 1 if item.path in slow else 3

    return sorted(items, key=rank)


def once(record, work):
    """Do some work in the first process that asks. The others wait, and share its failure."""
    with FileLock(record.with_suffix(".lock")):
        if not record.exists():
            record.write_text("It did not finish, in another worker.", "utf-8")
            try:
                work()
            except Exception as error:
                record.write_text(f"It failed in another worker: {error}", "utf-8")
                raise
            record.write_text("", "utf-8")
        if failure := record.read_text("utf-8"):
            pytest.fail(failure, pytrace=False)
