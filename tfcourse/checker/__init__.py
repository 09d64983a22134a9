"""Check an answer against its key, and say what went wrong.

This package needs NumPy alone, and holds no solution. `running` turns an answer into plain
data, and `judging` turns that data into a verdict without touching the answer.
This file imports nothing, so that a process which only runs answers starts quickly.
"""
