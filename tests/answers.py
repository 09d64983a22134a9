"""The course's exercises, and a way to recognise their solutions in other files."""

import html
import re

from paths import ROOT

from tfcourse.authoring import load_exercises

EXERCISES = load_exercises(ROOT / "exercises")


def _squeezed(text):
    return re.sub(r"\s+|\\n|\\", "", text)


def _telltale_lines(exercise):
    given = {*exercise.starter_source.splitlines(), *IN_EVERY_TRAINING_LOOP}
    own = [line for line in exercise.solution_source.splitlines() if line not in given]
    # A set, or a line that the solution repeats would count as two.
    return {_squeezed(line) for line in own if len(line.strip()) > 15}


IN_EVERY_TRAINING_LOOP = ["        optimiser.zero_grad()", "        optimiser.step()"]
TELLTALES = {
    name: (_telltale_lines(e), _squeezed(e.explanation)[:40]) for name, e in EXERCISES.items()
}


def leaked_solutions(text, markup=False):
    """The exercises whose solution is in a text, be it code, JSON, or highlighted HTML."""
    text = _squeezed(html.unescape(re.sub(r"<[^>]*>", "", text)) if markup else text)
    # One line alone, such as `d = x.shape[-1]`, could be anybody's.
    return {
        name
        for name, (lines, explanation) in TELLTALES.items()
        if sum(line in text for line in lines) >= 2 or explanation in text
    }
