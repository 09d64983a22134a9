"""Platforms whose files are refused by name, so that they are not read as something else."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from tfcourse.utils.errors import UserError

HEADINGS = {
    "Blackboard": re.compile(r"\[Total Pts:.*\]|\|\d+$", re.I),
    "Brightspace": re.compile(r"^(OrgDefinedId|End-of-Line Indicator)$|<Numeric MaxPoints:", re.I),
}
FILE_NAMES = {
    "Blackboard": re.compile(r"_attempt_\d{4}(-\d\d){5}"),
    "Brightspace": re.compile(r"^\d+-\d+ ?- .+ - .*\d{4}"),
}


def _platform(patterns: Mapping[str, re.Pattern[str]], texts: Iterable[str]) -> str:
    found = (name for text in texts for name, pattern in patterns.items() if pattern.search(text))
    return next(found, "")


def refuse_gradebook(headings: list[str], path: Path) -> None:
    """Stop if these are the headings of such a platform."""
    if platform := _platform(HEADINGS, headings):
        raise UserError(
            f"{path} is {platform}'s gradebook, and only Canvas's and Moodle's can be filled in: "
            "leave out --gradebook, and take the totals from grades.csv."
        )


def refuse_download(names: Iterable[str], path: Path) -> None:
    """Stop if these are named by attempt: each would be graded as another student."""
    if platform := _platform(FILE_NAMES, names):
        raise UserError(
            f"{path} is {platform}'s download, and only Canvas's and Moodle's can be read: put "
            "each student's latest files in a folder with their name, and grade those folders."
        )
