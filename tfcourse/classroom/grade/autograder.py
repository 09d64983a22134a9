"""The program that Gradescope runs: once as it builds its image, and then on each submission."""

import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from tfcourse.checker.isolation.sandbox import best_sandbox
from tfcourse.checker.isolation.supervisor import Limits
from tfcourse.checker.result import Result
from tfcourse.classroom.assignment import read_assignment
from tfcourse.classroom.contents import Contents, read_contents
from tfcourse.classroom.grade.verdicts import Grader
from tfcourse.classroom.grading_keys import GradingKeys
from tfcourse.classroom.lms import gradescope
from tfcourse.classroom.submissions import folder_submission

# The message is joined as it is raised, so that feedback which only quotes the line lacks it.
PROBE = "def {}(*args, **kwargs):\n    raise RuntimeError('the answer ' + 'was called')\n"
PROBE_MESSAGE = "the answer was called"


def run(root: Path) -> None:
    """Grade the submission under `root`, and write the results where Gradescope looks."""
    task, grader = read_assignment(root / "source"), _grader(root / "source")
    verdicts = grader.grade(read_contents(folder_submission(root / "submission")))
    results, notes = {name: verdicts.result(name) for name in task.points}, list(verdicts.notes)
    if verdicts.missing_modules:
        missing = ", ".join(verdicts.missing_modules)
        notes.append(f"Your code imports {missing}, which the autograder does not have.")
    for name, why in verdicts.differences.items():
        results[name] = replace(results[name], summary=f"{results[name].summary}\n\n{why}")
    failed = [name for name, result in results.items() if result.status == "wrong"]
    if broken := _broken_exercises(grader, failed):
        cause = f"The autograder cannot run any answer to {', '.join(broken)}."
        notes.insert(0, gradescope.NOT_GRADED.format(cause))
        results |= {name: Result(name, "wrong", notes[0]) for name in broken}
    gradescope.write_results(root, task, list(results.values()), notes)


def self_test(root: Path) -> None:
    """Fail the image's build if it cannot run some exercise, before any student depends on it."""
    grader = _grader(root / "source")
    if broken := _broken_exercises(grader, grader.keys.practice):
        sys.exit(f"This image cannot run {', '.join(broken)}, for the reasons above.")


def _grader(source: Path) -> Grader:
    keys = GradingKeys.from_json((source / gradescope.KEYS_FILE).read_text(encoding="utf-8"))
    seconds = min(Limits.seconds, gradescope.MAX_TOTAL_SECONDS / len(keys.practice))
    limits = Limits(seconds, gradescope.MAX_MEGABYTES, gradescope.MAX_TOTAL_SECONDS)
    grader = Grader(keys, limits, best_sandbox([source]))
    if grader.sandbox.warning:
        print(grader.sandbox.warning)  # only instructors see what is printed
    return grader


def _broken_exercises(grader: Grader, names: Collection[str]) -> list[str]:
    """Those that fail before they call an answer, so that no student is to blame."""
    if not names:
        return []
    verdicts = grader.grade(Contents({"probe.py": "".join(map(PROBE.format, names)).encode()}))
    broken = [name for name in names if PROBE_MESSAGE not in verdicts.result(name).message]
    for name in broken:
        print(verdicts.result(name), flush=True)
    return broken


if __name__ == "__main__":
    (self_test if sys.argv[2:] == ["--self-test"] else run)(Path(sys.argv[1]))
