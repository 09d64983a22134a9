"""Run students' answers in a sandbox, and turn the verdicts into marks, feedback and a report.

This file imports nothing, so that the worker starts quickly.
"""
