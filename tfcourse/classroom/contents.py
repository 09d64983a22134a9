"""The code in one submission."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tfcourse.classroom.submissions import File, Submission, unpacked
from tfcourse.utils.errors import UserError

MAX_CODE_FILES = 100
NOT_CODE = re.compile(
    r".*\.(pdf|png|jpe?g|gif|svg|docx?|html?|md|csv|toml|ya?ml)|.*(assignment|keys/\w+)\.json", re.I
)


@dataclass
class Contents:
    """A submission's files, oldest first, and why any could not be read."""

    files: dict[str, bytes] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def folder(self) -> dict[str, bytes]:
        """The files by the relative paths under which the student's code imports or opens them."""
        named = {PurePosixPath(file).name: data for file, data in self.files.items()}
        return {name: data for name, data in named.items() if re.fullmatch(r"[\w .-]{1,80}", name)}

    @property
    def digest(self) -> str:
        """Changes whenever the contents do."""
        parts = [(name, hashlib.sha256(data).hexdigest()) for name, data in self.files.items()]
        return hashlib.sha256(repr((parts, self.problems)).encode()).hexdigest()


def read_contents(submission: Submission) -> Contents:
    """Read all that might be code."""
    contents = Contents()
    files: list[File] = []
    for file in sorted(submission.files, key=lambda each: each.order):
        try:
            files += unpacked(file)
        except UserError as error:
            contents.problems.append(str(error))
    code = [file for file in files if not NOT_CODE.fullmatch(file.name)]
    if len(code) > MAX_CODE_FILES:
        return Contents(
            problems=[f"There are over {MAX_CODE_FILES} files: hand in only the worksheets."]
        )
    for file in code:
        try:
            name = file.name + " (again)" * sum(
                each.startswith(file.name) for each in contents.files
            )
            contents.files[name] = file.read()
        except UserError as error:
            contents.problems.append(str(error))
    if not code and not contents.problems:
        listed = ", ".join(file.name for file in files[:5]) or "nothing"
        contents.problems.append(f"No notebook or script was handed in, only {listed}.")
    return contents
