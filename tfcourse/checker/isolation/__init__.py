"""A kernel in another process, with limits, for `tfcourse check` and `tfcourse grade`."""
