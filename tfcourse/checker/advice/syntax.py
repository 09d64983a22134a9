"""Code that Python cannot read."""

import re

from tfcourse.checker.advice.context import ErrorContext

_BY_MESSAGE = {
    "expected an indented block": "The lines under one that ends in `:` must be indented further "
    "than it, and there must be at least one.",
    "unexpected indent": "This line is indented further than the one above, which opens no block. "
    "Line it up with its neighbours.",
    "unindent does not match": "This line is not lined up with any block above it. "
    "Indent each level by four spaces.",
    "tabs and spaces": "The indentation mixes tabs and spaces. Use spaces alone, four to a level.",
    "outside function": "This line is outside the function. Indent it to put it inside.",
    "outside loop": "This line is outside the loop. Indent it to put it inside.",
    "was never closed": "A bracket opens on this line, and nothing closes it. Count them in pairs.",
    "unmatched": "This line closes a bracket that was never opened. Count them in pairs.",
    "does not match opening": "A bracket is closed by one of another kind. Count them in pairs.",
    "unterminated": "A quotation mark opens some text, and nothing closes it.",
    "invalid character": "This line has a character that is not Python's, as pasted mathematics "
    "often does. Type it again with plain `-`, `*`, `**` and quotes.",
    "non-printable": "This line has an invisible character, perhaps pasted in. Type it again.",
    "invalid decimal literal": "A number runs straight into a name. To multiply, write `*`.",
    "follows keyword argument": "Arguments without a name must come before those with one.",
    "forgot a comma": "Two values stand side by side. Put a comma between them, or an operator "
    "such as `*`, and check that every bracket before them is closed.",
    "assign to function call": "Round brackets call a function, and a call cannot be assigned "
    "to. To set an item, use square brackets.",
    "expected 'else'": "An `if` inside an expression needs an `else` too.",
}
_BY_LINE = {
    r"^else\s+if\b": "Python writes `else if` as `elif`.",
    r"^(if|elif|while)\b[^(]*[^=!<>]=[^=]": "One `=` assigns. To compare, write `==`.",
    r"&&|\|\|": "Python writes `and` and `or`, or `&` and `|` for arrays.",
    r"!(?!=)\s*[\w(]": "Python writes `not`, or `~` for arrays, in place of `!`.",
    r"\w(\+\+|--)\s*$": "Python has no `++` or `--`. Write `+= 1` or `-= 1`.",
    r"=<|=>": "The `=` comes second in `<=` and `>=`.",
    r"^(def|class|if|elif|else|for|while|with)\b[^:]*[^:,(\[\\]$": "This line opens a block, so "
    "it must end with a colon.",
    r"^(lambda|in|is|from|class|def|pass|return)\s*=[^=]": "That word belongs to Python, so it "
    "cannot be assigned to. Choose another name, or drop the `=`.",
    r"[-+*/@]$": "This line ends in an operator. To go on to the next, put the whole expression "
    "in brackets.",
    r"[\d)]\s+(?!(if|else|for|in|and|or|not|is)\b)[A-Za-z]|\)[A-Za-z\d]": "Two values stand side "
    "by side. To multiply them, write `*`.",
}


def unreadable(context: ErrorContext) -> str:
    """A `SyntaxError`, or one of its kinds."""
    if not isinstance(error := context.error, SyntaxError):
        return ""
    message, line = error.msg or "", (error.text or "").partition("#")[0].strip()
    for phrase, advice in _BY_MESSAGE.items():
        if phrase in message:
            return advice
    for pattern, advice in _BY_LINE.items():
        if re.search(pattern, line):
            return advice
    if "expected ':'" in message:
        return "This line opens a block, so it needs a colon where its heading ends."
    if "cannot assign" in message or "'=='" in message:
        return "One `=` assigns, and needs a name on its left. To compare, write `==`."
    if error.lineno:
        return (
            f"Python lost its way on line {error.lineno}. Check it, and the end of the one above."
        )
    return ""
