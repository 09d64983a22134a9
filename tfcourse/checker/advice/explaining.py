"""Choose the advice for an exception."""

from collections.abc import Callable
from contextlib import suppress

from tfcourse.checker.advice import (
    attributes,
    calls,
    classes,
    indexing,
    kinds,
    leftovers,
    names,
    scalars,
    shapes,
    stand_ins,
    syntax,
)
from tfcourse.checker.advice.scene import Scene

# Causes come before their effects: a forgotten call also shows as a missing attribute.
RULES: tuple[Callable[[Scene], str], ...] = (
    syntax.unreadable,
    leftovers.leftover,
    classes.recursion,
    classes.missing_super,
    classes.wrong_form,
    names.unknown_name,
    names.failed_import,
    stand_ins.none,
    stand_ins.layer_class,
    stand_ins.not_called,
    attributes.missing_attribute,
    calls.not_callable,
    kinds.numpy_on_tensor,
    calls.keyword,
    calls.habit,
    calls.argument_count,
    scalars.truth,
    scalars.scalar_function,
    kinds.float_for_whole,
    scalars.not_a_sequence,
    kinds.operator,
    kinds.gradients,
    kinds.arithmetic,
    indexing.subscript,
    indexing.embedding,
    shapes.axis,
    shapes.product,
    shapes.elementwise,
    shapes.reshaping,
    shapes.joining,
    shapes.layer,
    kinds.dtypes,
    shapes.any_shapes,
)
# The first would cut the gradient. The second is seldom what a learner's condition needs.
_HARMFUL = ("Use tensor.detach().numpy() instead.", "Use a.any() or a.all()")


def explain(scene: Scene) -> str:
    """What the first rule that applies has to say, or nothing."""
    for rule in RULES:
        with suppress(Exception):  # a rule that cannot cope with a value has nothing to say
            if advice := rule(scene):
                return advice
    return ""


def without_harm(message: str) -> str:
    """A library's message, less any advice of its own that would lead a learner astray."""
    for advice in _HARMFUL:
        message = message.replace(advice, "")
    return message.strip()
