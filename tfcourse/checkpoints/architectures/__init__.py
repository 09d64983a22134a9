"""One file for each architecture: its settings as a `Config`, and its names for our weights."""
