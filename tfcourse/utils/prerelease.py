"""What Python 3.11.0rc1 lacks. It is Ubuntu 22.04's python3.11, and so Gradescope's."""

import sys


def add_missing_functions() -> None:
    """Give `sys` two functions that PyTorch looks up as soon as an optimiser is made.

    That Python has no limit on the digits of an integer, which later ones report as 0.
    """

    def get_int_max_str_digits() -> int:
        return 0

    def set_int_max_str_digits(maxdigits: int) -> None:
        pass

    for function in (get_int_max_str_digits, set_int_max_str_digits):
        vars(sys).setdefault(function.__name__, function)
