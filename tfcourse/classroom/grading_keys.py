"""What a class is graded against: each exercise's practice key, and fresh cases beside it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from tfcourse.checker.key import Key
from tfcourse.utils.errors import UserError

if TYPE_CHECKING:
    from tfcourse.authoring.exercise import Exercise

DRAWS = 3
"""How many sets of random cases are drawn, so that a short random case cannot be guessed."""


@dataclass(frozen=True)
class GradingKeys:
    """An answer must pass both keys. The first is the one that `check` used in its notebook."""

    practice: dict[str, Key]
    fresh: dict[str, Key]

    def to_json(self) -> str:
        """All of the keys, as one text."""
        keys = {name: [self.practice[name], self.fresh[name]] for name in self.practice}
        return json.dumps({name: [key.to_json() for key in pair] for name, pair in keys.items()})

    @classmethod
    def from_json(cls, text: str) -> "GradingKeys":
        """The keys that `to_json` wrote."""
        pairs = json.loads(text)
        return cls(*({n: Key.from_json(pair[i]) for n, pair in pairs.items()} for i in (0, 1)))

    @cached_property
    def digest(self) -> str:
        """Changes whenever a verdict could."""
        return hashlib.sha256(self.to_json().encode()).hexdigest()


def build_grading_keys(exercises: "Mapping[str, Exercise]", seed: int) -> GradingKeys:
    """Run the solutions, on the practice cases and on those that a seed gives."""
    from tfcourse.authoring.keys import build_key, draw_cases, solve

    practice, fresh = {}, {}
    for name, exercise in exercises.items():
        key = practice[name] = build_key(exercise)
        drawn = [case for draw in range(DRAWS) for case in draw_cases(exercise, [seed, 1 + draw])]
        known = {repr(case.inputs) for case in key.cases}
        cases = [
            case for text, case in {repr(c.inputs): c for c in drawn}.items() if text not in known
        ]
        if not cases:
            raise UserError(
                f"{exercise.path} has no random case, "
                "so a table of its answers would get the marks."
            )
        fresh[name] = replace(
            key, cases=cases, expected=solve(exercise, cases), mistakes=[], probes=[]
        )
    # Through text, so that the numbers are exactly those of the keys that learners have.
    return GradingKeys.from_json(GradingKeys(practice, fresh).to_json())
