"""Each student's last verdicts, kept so that a regrade runs only what could come out otherwise."""

import hashlib
import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

from tfcourse.classroom.contents import Contents
from tfcourse.classroom.grade.verdicts import Grader, Verdicts
from tfcourse.utils.atomic import replace_file
from tfcourse.utils.package import package_files

# How verdicts speak of what a busy machine can cause, as well as a student.
MACHINE_TROUBLE = re.compile(
    r"Stopped after|took so long|Python crashed|MemoryError|allocate memory|No space left"
    r"|Too many open files|temporarily unavailable",
    re.I,
)


class VerdictCache:
    """A file for each student, which says what was graded and under what conditions."""

    def __init__(self, folder: Path, grader: Grader) -> None:
        self.folder, self.grader = folder, grader
        conditions = [grader.keys.digest, grader.limits, grader.sandbox.warning, _software()]
        self.conditions = hashlib.sha256(repr(conditions).encode()).hexdigest()

    def grade(self, key: str, contents: Contents) -> Verdicts:
        """The verdicts on a student's work, which is run unless those that are kept must hold."""
        verdicts = self.load(key, contents.digest, self.conditions)
        if verdicts is None or verdicts.missing_modules or was_stopped(verdicts):
            verdicts = self.grader.grade(contents)
            labels = {"submission": contents.digest, "conditions": self.conditions}
            replace_file(self._path(key), json.dumps({**labels, **asdict(verdicts)}).encode())
        return verdicts

    def load(self, key: str, submission: str, conditions: str | None = None) -> Verdicts | None:
        """The verdicts kept for this work, under any conditions unless they are given."""
        try:
            fields = json.loads(self._path(key).read_bytes())
            work, under = fields.pop("submission"), fields.pop("conditions")
            return (
                Verdicts(**fields) if work == submission and conditions in (None, under) else None
            )
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def _path(self, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"


def stopped_exercises(verdicts: Verdicts) -> list[str]:
    """Those that failed for want of time, memory or the like."""
    return [
        name
        for name in verdicts.results
        if not (result := verdicts.result(name)).passed and MACHINE_TROUBLE.search(result.message)
    ]


def was_stopped(verdicts: Verdicts) -> bool:
    """Whether the machine may have had a part in any verdict."""
    remarks = " ".join([*verdicts.notes, *verdicts.differences.values()])
    return bool(stopped_exercises(verdicts) or MACHINE_TROUBLE.search(remarks))


def _software() -> list[object]:
    """Our own code, Python's version, and every package's, which its folder's name gives."""
    libraries = [Path(path) for path in sys.path if path.endswith("-packages")]
    installed = sorted(path.name for folder in libraries for path in folder.glob("*-info"))
    code = {name: hashlib.sha256(data).digest() for name, data in package_files(["site"]).items()}
    return [code, sys.version, installed]
