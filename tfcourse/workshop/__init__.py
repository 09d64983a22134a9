"""A real model, assembled from a learner's answers. See docs/your-model.md.

The code here passes weights and arrays from one part to the next, and holds no exercise's answer.
It needs NumPy alone, because it runs in the browser. Only `stand_ins` uses PyTorch.
"""
