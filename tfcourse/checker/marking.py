"""The rule: an answer passes if it does at its last check, or at the end of its file.

The page, `tfcourse check` and `tfcourse grade` all come here, each with its own kind of kernel.
"""

import re
from collections.abc import Sequence

from tfcourse.checker.blame import blame
from tfcourse.checker.dataflow import ANY_NAME
from tfcourse.checker.execution import OUT_OF_TIME, Execution, Log, Setting
from tfcourse.checker.extraction import Program
from tfcourse.checker.key import Outcome, exercise_names
from tfcourse.checker.result import Result

UNLOADABLE = "A line that this answer needs failed to run."


class Marking:
    """The verdicts on one program, and what went wrong on the way to them.

    Attributes:
        results: One for each exercise that turned out to have an answer.
        failures: The statements that failed, by number.
        causes: The failed statement that a wrong result is about, by exercise.
    """

    def __init__(self, program: Program, setting: Setting, names: Sequence[str]) -> None:
        self.program, self._log = program, Log(program, setting)
        self.results: dict[str, Result] = {}
        self.failures = self._log.failures
        self.causes: dict[str, int] = {}

        alone = [[name] for name in names] if setting.shares_state and len(names) > 1 else []
        for group in [names, *alone]:
            # An error may be this machine's alone: a missing file or module, or no GPU.
            if self._execute(group, past_errors=False):
                self._execute(group, past_errors=True)
        for name in names:
            if not self.results.get(name):
                self._explain(name)

    @property
    def missing_modules(self) -> set[str]:
        """What the program could not import."""
        errors = [each.traceback for each in self.failures.values()]
        errors += [each.evidence for each in self.results.values()]
        return set(re.findall(r"ModuleNotFoundError: No module named '(\w+)", "\n".join(errors)))

    def _execute(self, names: Sequence[str], past_errors: bool) -> bool:
        """Judge what has not passed yet. Returns whether an error kept some code from running."""
        if not (pending := [name for name in names if not self.results.get(name)]):
            return False
        execution = Execution(self._log, pending, past_errors)
        found = execution.results()
        # Running out of time says less than an earlier verdict did.
        reached = {name: each for name, each in found.items() if each.summary != OUT_OF_TIME}
        self.results = found | self.results | reached
        return execution.cut_short

    def _explain(self, name: str) -> None:
        """Where a statement's failure is the cause, the feedback is about that."""
        program, result = self.program, self.results.get(name)
        if not (program.defines(name) or name in program.checks):
            self.results.pop(name, None)  # data or a layer that only shares the name
        elif (index := self._cause(name, result)) is not None:
            self.causes[name] = index
            broken = program.statements[index].broken_name
            self.results[name] = failed_to_load(name, self.failures[index], broken)
        elif result is None:
            self.results[name] = Result(name, "wrong", f"`{name}` should be a function or a class.")

    def _cause(self, name: str, result: Result | None) -> int | None:
        program = self.program
        written = [index for index in program.answers(name) if index not in program.starters]
        if result is None or (written and written[-1] in self.failures):
            error = self.failures.get(written[-1]) if written else None
            cause, text = (written[-1], error.traceback) if error else (None, "")
        else:
            cause, text = None, result.evidence
        # A NameError is only the echo of the statement that should have set the name.
        while missing := re.search(r"NameError: name '(\w+)'", text):
            binders = program.binders.get(missing[1]) or program.binders.get(ANY_NAME, [])
            failed = [i for i in binders if i in self.failures and (cause is None or i < cause)]
            if not failed:
                break
            cause, text = failed[-1], self.failures[failed[-1]].traceback
        if cause is None and result is None:
            return min(program.needed_by([name]).intersection(self.failures), default=None)
        return cause


def failed_to_load(name: str, error: Outcome, broken_name: str = "") -> Result:
    """The verdict on an answer that could not be defined. `broken_name` is what does not parse."""
    summary = UNLOADABLE
    if broken_name != name and broken_name in exercise_names():
        summary = blame(broken_name, "Python cannot read it.")
    elif error.error in ("SyntaxError", "IndentationError", "TabError"):
        summary = "Python cannot read this answer, or code it uses."
    return Result(name, "wrong", f"{summary} {error.advice}".strip(), error.traceback)
