"""What several parts of the package need, and that is about no transformer."""
