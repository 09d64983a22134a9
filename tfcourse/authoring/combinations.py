"""Run every pair of an exercise's mistakes, and keep the fingerprints of what they return."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tfcourse.authoring.exercise import Exercise
from tfcourse.checker.fingerprints import alike
from tfcourse.checker.key import Key, Outcome
from tfcourse.checker.recognition import agree, enough_evidence, fingerprints_of, matches
from tfcourse.checker.running import runner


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
