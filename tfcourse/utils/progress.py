"""Progress bars, which TFCOURSE_PROGRESS=0 hides."""

import os

SETTING = "TFCOURSE_PROGRESS"


def bars_hidden() -> bool:
    """Whether no bar should be drawn."""
    return os.environ.get(SETTING) == "0"


def hide_bars() -> None:
    """Draw none from now on, in this process or in any that it starts."""
    os.environ[SETTING] = "0"
