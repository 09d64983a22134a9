"""What the "Your model" page needs: its scripts, the models' addresses, and the stand-ins."""

from sphinx.application import Sphinx


def setup(app: Sphinx) -> None:
    """Connect this part to the build."""
