"""Choose the advice for an exception."""

from collections.abc import Callable
from contextlib import suppress

from tfcourse.checker.advice import (
    attributes,
    calls,
    classes,
    indexing,
    leftovers,
    names,
    scalars,
    shapes,
    syntax,
    value_types,
    wrong_objects,
)
from tfcourse.checker.advice.context import ErrorContext

# Causes come before their effects: a forgotten call also shows as a missing attribute.
RULES: tuple[Callable[[ErrorContext], str], ...] = (
    syntax.unreadable,
    leftovers.leftover,
    classes.recursion,
    classes.missing_super,
    classes.wrong_form,
    names.unknown_name,
    names.failed_import,
    wrong_objects.none,
    wrong_objects.layer_class,
    wrong_objects.not_called,
    attributes.missing_attribute,
    calls.not_callable,
    value_types.numpy_on_tensor,
    calls.keyword,
    calls.misused_function,
    calls.argument_order,
    calls.not_a_dtype,
    calls.argument_count,
    scalars.truth,
    scalars.scalar_function,
    value_types.float_for_whole,
    scalars.not_a_sequence,
    value_types.operator,
    value_types.unhashable,
    value_types.gradients,
    value_types.arithmetic,
    indexing.subscript,
    indexing.embedding,
    shapes.axis,
    shapes.product,
    shapes.elementwise,
    shapes.reshaping,
    shapes.joining,
    shapes.layer,
    value_types.dtypes,
    shapes.any_shapes,
    calls.argument_type,
    calls.no_form_fits,
    wrong_objects.bare_facts,
)
# The first would cut the gradient. The second is seldom what a learner's condition needs.
_MISLEADING = ("Use tensor.detach().numpy() instead.", "Use a.any() or a.all()")


def explain(context: ErrorContext) -> str:
    """What the first rule that applies has to say, or nothing."""
    for rule in RULES:
        with suppress(Exception):  # a rule that cannot cope with a value has nothing to say
            if advice := rule(context):
                return advice
    return ""


def without_misleading_advice(message: str) -> str:
    """A library's message, less any advice of its own that would lead a learner astray."""
    for advice in _MISLEADING:
        message = message.replace(advice, "")
    return message.strip()
