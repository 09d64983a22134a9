"""Checks on settings and inputs, kept apart so that the model's files hold only the model."""
