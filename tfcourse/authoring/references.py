"""The fingerprints of what an exercise's right answers hold in their variables on the way."""

from dataclasses import replace

import numpy as np

from tfcourse.authoring.exercise import Exercise
from tfcourse.checker.intermediates import (
    History,
    histories,
    name_checksum,
    same_history,
    trivial_histories,
)
from tfcourse.checker.key import Key
from tfcourse.checker.recording import UNKNOWN, step_fingerprint
from tfcourse.checker.running import run_answer


def with_intermediates(key: Key, exercise: Exercise) -> Key:
    """The key, able to say how far an answer is right. Only the solution's names are kept."""
    results = {n: step_fingerprint(np.asarray(each)) for n, each in enumerate(key.expected)}
    kept: list[tuple[str, History]] = [("", results)]
    trivial = list(trivial_histories(key))
    for source in [exercise.solution_source, *exercise.other_sources]:
        own = source == exercise.solution_source
        outcomes = run_answer(exercise.compile(source), key).outcomes
        for (_, name), history in histories(outcomes).items():
            varies = len(set(history.values())) > 1 and UNKNOWN not in history.values()
            seen = trivial if own else [*trivial, *(each for _, each in kept)]
            if varies and not any(same_history(key, history, each) for each in seen):
                kept.append((name_checksum(name) if own else "-", history))
    rows = [[name, *(each.get(n, "") for n in range(len(key.cases)))] for name, each in kept]
    return replace(key, intermediates=rows)
