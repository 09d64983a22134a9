"""Tools for writing exercises, and for generating keys and notebook cells from them."""

from tfcourse.authoring.exercise import Exercise, load_exercises
from tfcourse.checker.key import Case

__all__ = ["Case", "Exercise", "load_exercises"]
