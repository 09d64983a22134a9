"""The verdict on one answer, as it stands in a kernel."""

from collections.abc import Mapping
from dataclasses import replace

from tfcourse.checker.judging import is_right, judge
from tfcourse.checker.kernel import Kernel
from tfcourse.checker.key import Key, exercise_names, load_key
from tfcourse.checker.result import Result

NOT_ON_FRESH_INPUTS = "It is right on the practice inputs, but not on fresh ones of the same kind."


def assess(kernel: Kernel, name: str, keys: Mapping[str, Key], fresh: Key | None) -> Result | None:
    """None if the kernel has no such answer. It must also pass `fresh`, if there is one."""
    # Most answers in a class are right, and one untraced run shows that. A search needs more time.
    if fresh and fresh.kind != "design it" and (passed := _both(kernel, keys[name], fresh)):
        return passed
    result = _explained(kernel, [name], keys, {name})
    if result and fresh:
        attempt = kernel.attempt([name], fresh, explain=False)
        if attempt is None or not is_right(fresh, attempt):
            # No evidence: it would give away a fresh case's answer before a regrade.
            return Result(name, "wrong", NOT_ON_FRESH_INPUTS)
    return result


def _both(kernel: Kernel, key: Key, fresh: Key) -> Result | None:
    """The fresh cases go in the middle, since the first and the last case are watched."""
    both = replace(
        key,
        cases=[*key.cases[:-1], *fresh.cases, key.cases[-1]],
        expected=[*key.expected[:-1], *fresh.expected, key.expected[-1]],
    )
    attempt = kernel.attempt([key.name], both, explain=False)
    if attempt is None or not is_right(both, attempt):
        return None
    practice = [*attempt.outcomes[: len(key.cases) - 1], attempt.outcomes[-1]]
    return judge(key, replace(attempt, outcomes=practice))


def _explained(
    kernel: Kernel, path: list[str], keys: Mapping[str, Key], seen: set[str]
) -> Result | None:
    """`path` leads from an answer through the earlier ones that it calls. Each is judged once."""

    def earlier(other: str) -> Result | None:
        if other in seen or other not in {*keys, *exercise_names()}:
            return None
        seen.add(other)
        return _explained(kernel, [*path, other], keys, seen)

    key = keys.get(path[-1]) or load_key(path[-1])
    attempt = kernel.attempt(path, key)
    return None if attempt is None else judge(key, attempt, earlier)
