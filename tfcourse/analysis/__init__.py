"""Looking at a model from outside: tracing, ablation and counts.

This file imports nothing, so that counting a config works without PyTorch.
"""
