"""Turn outcomes into a verdict: right, a known mistake, or the most useful thing we can say."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tfcourse.checker.diagnosis import broken_property
from tfcourse.checker.formatting import aligned, show_inputs
from tfcourse.checker.key import UNCHANGED, Attempt, Case, Key, Mistake, Outcome, exercise_names
from tfcourse.checker.result import Result

BLAME = "This calls your"
Earlier = Callable[[str], Result | None]


def judge(key: Key, attempt: Attempt, earlier: Earlier = lambda _name: None) -> Result:
    """The verdict on an attempt. `earlier` gives the verdict on another answer, by name."""
    nudge = f'For a nudge, run `tfcourse.hint("{key.name}")`.'
    if all(outcome.unfinished for outcome in attempt.outcomes):
        advice = "Replace `raise NotImplementedError` with your code."
        return Result(key.name, "not attempted", f"Not attempted yet. {advice} {nudge}")
    if attempt.shortcut:
        return Result(
            key.name,
            "wrong",
            f"This calls the ready-made `{attempt.shortcut}`. That is the right thing to do in a "
            "real program, but here the exercise is to build it from simpler steps.",
        )
    result = _judge_values(key, attempt)
    if result.mistake == UNCHANGED:
        state = "Your change made no difference" if attempt.edited else "Not attempted yet"
        summary = f"{state}: the bug is still there. {nudge}{result.summary}"
        return Result(
            key.name, "wrong" if attempt.edited else "not attempted", summary, result.evidence
        )
    blame = "" if result.passed else _blame(attempt, earlier)
    return (
        replace(result, summary=f"{blame}\n\nAs for this answer: {result.summary}")
        if blame
        else result
    )


def _blame(attempt: Attempt, earlier: Earlier) -> str:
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


def _judge_values(key: Key, attempt: Attempt) -> Result:
    outcomes = attempt.outcomes
    failed = [not agree(key, o.value, e) for o, e in zip(outcomes, key.expected, strict=True)]
    if not any(failed):
        if changed := [name for outcome in outcomes for name in outcome.changed]:
            return Result(key.name, "wrong", f"The values are right, but {_changed(changed[0])}")
        return Result(key.name, "passed", f"Correct on all {len(failed)} inputs.")

    first = failed.index(True)  # cases run from small to large
    case, outcome, expected = key.cases[first], outcomes[first], key.expected[first]
    evidence = _evidence(key, case, outcome, expected)
    arrays = _drawable(outcome.value, expected)
    for mistake in key.mistakes:
        if matches(key, outcomes, mistake):
            lead = f"The smallest input that shows it ({case.label}):"
            return Result(
                key.name, "wrong", f"{mistake.explanation}\n\n{lead}", evidence, mistake.id, arrays
            )
    message = f"{_symptom(outcome, expected)} {broken_property(key, attempt, failed)}".strip()
    if outcome.changed:
        message += f" Also, {_changed(outcome.changed[0])}"
    score = f"Right on {failed.count(False)} of {len(failed)} inputs."
    lead = f"{score} The smallest that fails ({case.label}):"
    return Result(key.name, "wrong", f"{message}\n\n{lead}", evidence, arrays=arrays)


def agree(key: Key, value: np.ndarray | None, expected: np.ndarray | None) -> bool:
    """Whether two results are the same, within the exercise's tolerance."""
    if value is None or expected is None or value.shape != expected.shape:
        return False
    if (value.dtype == bool) != (expected.dtype == bool):
        return False
    return bool(_close(key, value, expected).all())


def matches(key: Key, outcomes: list[Outcome], mistake: Mistake) -> bool:
    """Whether an answer behaves like a known mistake on every case. Nothing less is named."""
    return all(
        bool(ours.error) if known.error else agree(key, ours.value, known.value)
        for ours, known in zip(outcomes, mistake.outcomes, strict=True)
    )


def _close(key: Key, value: np.ndarray, expected: np.ndarray) -> np.ndarray:
    if expected.dtype.kind != "f":
        return np.asarray(value == expected)  # a count that is off by one is wrong
    return np.isclose(value, expected, rtol=key.rtol, atol=key.atol, equal_nan=True)


def _changed(name: str) -> str:
    return (
        f"it changed its input `{name}`, which the caller may still need. "
        "`+=`, `-=` and `a[...] = ...` write into the original: make a new array instead."
    )


def _symptom(outcome: Outcome, expected: np.ndarray) -> str:
    value = outcome.value
    if outcome.error:
        advice = ""
        if outcome.error == "NameError" and any(
            f"'{n}'" in outcome.complaint for n in exercise_names()
        ):
            advice = " To use an earlier answer, paste it in, or call `tfcourse.load_answers`."
        return f"Your code raised `{outcome.error}`.{advice}"
    if value is None:
        return outcome.complaint
    if value.shape != expected.shape:
        wanted = "a single number" if expected.ndim == 0 else f"shape {expected.shape}"
        got = "is a single number" if value.ndim == 0 else f"has shape {value.shape}"
        return f"The result {got}, where {wanted} is expected."
    if (value.dtype == bool) != (expected.dtype == bool):
        wanted = "True and False" if expected.dtype == bool else "numbers"
        return f"The result holds `{value.dtype}` values, where {wanted} are expected."
    if np.isnan(value).any():
        return "The result contains NaN. Look for 0/0, inf - inf, 0 * inf or a negative's root."
    if np.isinf(value).any():
        return "The result contains infinity. Look for an overflow or a division by zero."
    return "The shape is right, but the values differ." if value.ndim else "The value differs."


def _evidence(key: Key, case: Case, outcome: Outcome, expected: np.ndarray) -> str:
    parts = [show_inputs(case)]
    value = outcome.value
    if outcome.error:
        parts.append(outcome.traceback)
    elif value is not None:
        parts.append(aligned({"yours": value, "expected": expected}))
        if value.shape == expected.shape and value.size > 4:
            for index in np.argwhere(~_close(key, value, expected))[:1]:
                place = tuple(index)
                parts.append(
                    f"first difference at {index.tolist()}: "
                    f"{_number(value[place])}, not {_number(expected[place])}"
                )
    return "\n\n".join(part for part in parts if part)


def _number(value: np.generic) -> str:
    return f"{value:.6g}" if isinstance(value, np.floating) else str(value)


def _drawable(value: np.ndarray | None, expected: np.ndarray) -> dict[str, np.ndarray]:
    """Tables of the same shape, and large enough to show a pattern."""
    if value is None or value.shape != expected.shape or value.ndim < 2 or value.size < 6:
        return {}
    columns = value.shape[-1]
    return {"yours": value.reshape(-1, columns), "expected": expected.reshape(-1, columns)}
