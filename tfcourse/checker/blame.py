"""Lay a fault at the door of the earlier answer that it comes from."""

from collections.abc import Callable

from tfcourse.checker.key import Attempt
from tfcourse.checker.result import Result

BLAME = "This calls your"
Earlier = Callable[[str], Result | None]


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
            fault = helper.summary.partition("\n")[0] if helper.status == "wrong" else ""
            own = (
                f"{BLAME} `{name}`, which does not pass its own check, so mend that first. {fault}"
            )
            return fault if fault.startswith(BLAME) else own
    return ""
