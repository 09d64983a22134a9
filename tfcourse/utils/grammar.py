"""Small matters of grammar in messages."""


def counted(number: float, noun: str) -> str:
    """Such as "1 point" or "2.5 points"."""
    return f"{number:g} {noun}{'s' * (number != 1)}"
