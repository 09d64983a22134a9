"""The program that Gradescope runs, on one submission."""

import sys
from pathlib import Path

from tfcourse.checker.isolation.sandbox import best_sandbox
from tfcourse.checker.isolation.supervisor import Limits
from tfcourse.classroom.assignment import read_assignment
from tfcourse.classroom.contents import read_contents
from tfcourse.classroom.grade.verdicts import Grader
from tfcourse.classroom.grading_keys import GradingKeys
from tfcourse.classroom.lms import gradescope
from tfcourse.classroom.submissions import folder_submission


def run(root: Path) -> None:
    """Grade the submission under `root`, and write the results where Gradescope looks."""
    source = root / "source"
    task = read_assignment(source)
    keys = GradingKeys.from_json((source / gradescope.KEYS_FILE).read_text(encoding="utf-8"))
    seconds = min(Limits.seconds, gradescope.MAX_TOTAL_SECONDS / len(task.points))
    grader = Grader(keys, Limits(seconds, gradescope.MAX_MEGABYTES), best_sandbox([source]))
    if grader.sandbox.warning:
        print(grader.sandbox.warning)  # only instructors see this
    verdicts = grader.grade(read_contents(folder_submission(root / "submission")))
    gradescope.write_results(root, task, [*map(verdicts.result, task.points)], verdicts.notes)


if __name__ == "__main__":
    run(Path(sys.argv[1]))
