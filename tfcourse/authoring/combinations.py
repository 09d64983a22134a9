"""Run every pair of an exercise's mistakes, and keep the fingerprints of what they return."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from tfcourse.authoring.exercise import Exercise
from tfcourse.checker.fingerprints import alike, fingerprint
from tfcourse.checker.key import UNCHANGED, Key, Outcome
from tfcourse.checker.recognition import (
    agree,
    enough_evidence,
    fingerprints_of,
    has_result,
    matches,
)
from tfcourse.checker.running import runner

THIRDS_TRIED = 6


def with_combinations(key: Key, exercise: Exercise) -> Key:
    """The key, able to recognise mistakes in pairs, with habits, and in their other forms."""
    numbers = {mistake.id: number for number, mistake in enumerate(key.mistakes)}
    table: list[list[str]] = [[] for _ in key.cases]
    found: dict[tuple[int, ...], list[list[int]]] = {}
    is_degenerate, unproven = _degeneracy_test(key, exercise), set()
    for ids, outcomes in _behaviours(key, exercise):
        rows = []
        for known, each in zip(table, fingerprints_of(key, outcomes), strict=True):
            # Far closer than a match has to be, so that a row stands for all that share it.
            same = (n for n, other in enumerate(known) if alike(each, other, key.rtol / 10))
            rows.append(next(same, len(known)))
            known += [each] * (rows[-1] == len(known))
        if is_degenerate(ids[:2], _richest_case(key, outcomes)):
            unproven.add(tuple(rows))
        # Where two explanations behave alike, both stay, so that neither is taken for certain.
        rivals, mistakes = found.setdefault(tuple(rows), []), [numbers[id] for id in ids]
        if all(len(each) >= len(mistakes) and {*each} != {*mistakes} for each in rivals):
            rivals.append(mistakes)
    combinations = [
        [each, list(rows)] for rows in found if rows not in unproven for each in found[rows]
    ]
    return replace(key, fingerprints=table, combinations=combinations)


def _behaviours(key: Key, exercise: Exercise) -> Iterator[tuple[tuple[str, ...], list[Outcome]]]:
    """What each combination does, unless that is right, a single mistake's, or says too little."""
    for ids, source in exercise.combinations():
        outcomes = list(map(runner(exercise.compile(source), key.name, key.driver), key.cases))
        pairs = zip(outcomes, key.expected, strict=True)
        # Two edits that do not fit together leave a name undefined.
        broken = any(each.error in ("NameError", "UnboundLocalError") for each in outcomes)
        # Booleans for numbers are better described as that than as two mistakes.
        broken |= np.asarray(outcomes[0].value).dtype == bool != key.expected[0].dtype
        if (
            not broken
            and enough_evidence(key, outcomes)
            and not all(agree(key, outcome.value, expected) for outcome, expected in pairs)
            and not any(matches(key, outcomes, mistake) for mistake in key.mistakes)
        ):
            yield ids, outcomes


def _richest_case(key: Key, outcomes: list[Outcome]) -> int:
    """The case with the most different numbers, among those that gave a result."""
    return max(
        range(len(outcomes)),
        key=lambda n: (has_result(outcomes[n]), len(np.unique(key.expected[n])), n),
    )


def _degeneracy_test(key: Key, exercise: Exercise) -> Callable[..., bool]:
    """A test of whether two mistakes together hide a third, which neither hides alone.

    Such a pair throws away part of the computation, as when every attention weight becomes 1. Quite
    other slips come to the same, so its results are no proof of those two.
    """
    every = [mistake.id for mistake in key.mistakes if mistake.id != UNCHANGED]

    @cache
    def result(ids: frozenset[str], case: int) -> str | None:
        if (source := exercise.combined(sorted(ids))) is None:
            return None
        outcome = runner(exercise.compile(source), key.name, key.driver)(key.cases[case])
        return fingerprint(np.asarray(outcome.value)) if has_result(outcome) else None

    def hides(ids: tuple[str, ...], third: str, case: int) -> bool | None:
        before, after = result(frozenset(ids), case), result(frozenset([*ids, third]), case)
        return None if before is None or after is None else alike(before, after, key.rtol / 100)

    found: set[frozenset[str]] = set()  # kept, as a pair comes again with each habit

    @cache
    def is_degenerate(ids: tuple[str, ...], case: int) -> bool:
        # In a mask or a few ids, one case can hide a slip by chance.
        if len(ids) != 2 or key.expected[case].dtype.kind != "f":
            return False
        others = [third for third in every if third not in ids]
        shown = [c for c in others if all(hides((id,), c, case) is False for id in ids)]
        if any(hides(ids, third, case) for third in shown[:: 1 + len(shown) // THIRDS_TRIED]):
            found.add(frozenset(ids))
        return frozenset(ids) in found

    return is_degenerate
