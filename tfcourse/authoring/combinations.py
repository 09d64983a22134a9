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
    for ids, outcomes in _behaviours(key, exercise):
        rows = []
        for known, each in zip(table, fingerprints_of(key, outcomes), strict=True):
            # Far closer than a match has to be, so that a row stands for all that share it.
            same = (n for n, other in enumerate(known) if alike(each, other, key.rtol / 10))
            rows.append(next(same, len(known)))
            known += [each] * (rows[-1] == len(known))
        # Where two explanations behave alike, both stay, so that neither is taken for certain.
        rivals, mistakes = found.setdefault(tuple(rows), []), [numbers[id] for id in ids]
        if all(len(each) >= len(mistakes) and {*each} != {*mistakes} for each in rivals):
            rivals.append(mistakes)
    combinations = [[each, list(rows)] for rows, rivals in found.items() for each in rivals]
    return replace(key, fingerprints=table, combinations=combinations)


def _behaviours(key: Key, exercise: Exercise) -> Iterator[tuple[tuple[str, ...], list[Outcome]]]:
    """What each combination does, unless that is right, a single mistake's, or says too little."""
    is_degenerate = _degeneracy_test(key, exercise)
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
            and not is_degenerate(*ids[:2])
        ):
            yield ids, outcomes


def _degeneracy_test(key: Key, exercise: Exercise) -> Callable[..., bool]:
    """A test of whether two mistakes together hide a third, which neither hides alone.

    Such a pair throws away part of the computation, as when every attention weight becomes 1. Quite
    other slips come to the same, so its results are no proof of those two.
    """
    every = [mistake.id for mistake in key.mistakes if mistake.id != UNCHANGED]
    case = max(range(len(key.cases)), key=lambda n: (len(np.unique(key.expected[n])), n))

    @cache
    def result(ids: frozenset[str]) -> str | None:
        if (source := exercise.combined(sorted(ids))) is None:
            return None
        outcome = runner(exercise.compile(source), key.name, key.driver)(key.cases[case])
        exact = key.expected[case].dtype.kind != "f"
        return fingerprint(np.asarray(outcome.value), exact) if has_result(outcome) else None

    def hides(ids: tuple[str, ...], third: str) -> bool | None:
        before, after = result(frozenset(ids)), result(frozenset([*ids, third]))
        return None if before is None or after is None else alike(before, after, key.rtol / 100)

    @cache
    def is_degenerate(*ids: str) -> bool:
        # In a mask or a few ids, one case can hide a slip by chance.
        if len(ids) != 2 or key.expected[case].dtype.kind != "f":
            return False
        shown = [c for c in every if c not in ids and all(hides((id,), c) is False for id in ids)]
        return any(hides(ids, third) for third in shown[:: 1 + len(shown) // THIRDS_TRIED])

    return is_degenerate
