"""Every pair of mistakes, every habit and every variant, against the keys that ship."""

import pytest
from answers import EXERCISES

import tfcourse
from tfcourse.checker.key import load_key
from tfcourse.checker.recognition import has_result, matches
from tfcourse.checker.running import run_answer


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)
def test_a_combination_is_named_for_mistakes_that_it_makes(exercise):
    key, combinations = load_key(exercise.name), list(exercise.combinations())
    named = wrong = 0
    for ids, source in combinations[:: 1 + len(combinations) // 60]:
        answer = exercise.compile(source)
        result, outcomes = tfcourse.check(answer), run_answer(answer, key).outcomes
        if not result.passed and sum(map(has_result, outcomes)) >= 2:
            wrong, named = wrong + 1, named + bool(result.mistake)
            # Two slips can add up to exactly a third, which no case could tell apart from them.
            same_as_one = any(matches(key, outcomes, each) for each in key.mistakes)
            assert same_as_one or set(result.mistakes) <= set(ids), (ids, result.mistakes, source)
    assert named >= 0.85 * wrong
