"""Teaching a class: handing out worksheets, and grading what comes back. See docs/teaching.md.

`release` and `grade` are the two commands, and neither imports the other. Both use `lms`, which
knows the learning platforms' formats, and all three use the modules in this folder.

This file imports nothing, so that the process which runs students' code starts quickly.
"""
