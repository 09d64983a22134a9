"""Say what an accident means in the learner's terms, and give the general remedy.

`explaining` tries the rules for an exception, `results` explains a missing result, and
`silent_errors` finds accidents that raise nothing. A rule that cannot prove its case says nothing,
and no rule knows any exercise's solution.
"""
