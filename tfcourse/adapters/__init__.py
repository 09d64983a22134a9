"""Fit a user's classes, and the classes that learners write as exercises, into a model."""
