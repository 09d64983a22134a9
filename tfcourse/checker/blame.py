"""Lay a fault at the door of the earlier answer that it comes from."""

from collections.abc import Callable

from tfcourse.checker.key import Attempt
from tfcourse.checker.result import Result

BLAME = "This calls your"
Earlier = Callable[[str], Result | None]


def blame(name: str, fault: str) -> str:
    """The paragraph that sends a learner back to an earlier answer."""
    return f"{BLAME} `{name}`, which does not pass its own check, so mend that first. {fault}"


def blame_earlier(attempt: Attempt, earlier: Earlier) -> str:
    """A paragraph on the deepest of the learner's earlier answers that is at fault, if any is."""
    for name in attempt.uses:
        helper = earlier(name)
        # A function that only shares an answer's name, with other arguments, is no suspect.
        if (
            helper is not None
            and not helper.passed
            and "positional argument" not in helper.evidence
        ):
            if helper.status == "not attempted":
                return blame(name, "It is not written yet.")
            first, *others = helper.summary.split("\n\n")
            remarks = [each for each in others if each.startswith("On line ")]
            return first if first.startswith(BLAME) else blame(name, " ".join([first, *remarks]))
    return ""
