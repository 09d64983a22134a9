"""The rule: an answer passes if it does at its last check, or at the end of its file.

The page, `tfcourse check` and `tfcourse grade` all come here, each with its own kind of kernel.
"""

import codeop
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from math import inf
from types import CodeType

from tfcourse.checker.blame import blame
from tfcourse.checker.dataflow import ANY_NAME, IMPORTS
from tfcourse.checker.extraction import Program
from tfcourse.checker.files import Statement
from tfcourse.checker.judging import judge
from tfcourse.checker.kernel import Kernel, KernelDied, Stopped, compile_statement
from tfcourse.checker.key import Key, Outcome, exercise_names, load_key
from tfcourse.checker.result import Result
from tfcourse.checker.running import failure

UNLOADABLE = "A line that this answer needs failed to run."
NOT_ON_FRESH_INPUTS = "It is right on the practice inputs, but not on fresh ones of the same kind."
OUT_OF_TIME = "The files' code took so long in all that this answer was never reached."
IMPORT_SECONDS = 30
END = -1

Step = tuple[int, str, int]
"""A statement's number or `END`, an exercise that is checked there, and how often it was before."""


@dataclass(frozen=True)
class Setting:
    """What answers are judged against, and where they run.

    Attributes:
        start: Opens a new kernel, for some statements and the answers to some keys.
        keys: The practice keys, by exercise.
        fresh: Further cases that an answer must pass.
        seconds: The limit on one statement.
        deadline: When to give up altogether, by `time.monotonic`.
        shares_state: Whether one answer, in running, can break the kernel for the next.
    """

    start: Callable[[Sequence[Statement], Sequence[Key]], AbstractContextManager[Kernel]]
    keys: Mapping[str, Key]
    fresh: Mapping[str, Key] = field(default_factory=dict)
    seconds: float = inf
    deadline: float = inf
    shares_state: bool = False


class Marking:
    """The verdicts on one program, and what went wrong on the way to them.

    Attributes:
        results: One for each exercise that turned out to have an answer.
        failures: The statements that failed, by number.
        causes: The failed statement that a wrong result is about, by exercise.
    """

    def __init__(self, program: Program, setting: Setting, names: Sequence[str]) -> None:
        self.program, self.setting = program, setting
        self.results: dict[str, Result] = {}
        self.failures: dict[int, Outcome] = {}
        self.causes: dict[str, int] = {}
        self.fatal: set[int] = set()
        self.seconds = 0.0
        self._code: dict[int, CodeType] = {}
        self._compiler = codeop.Compile()

        alone = [[name] for name in names] if setting.shares_state and len(names) > 1 else []
        for group in [names, *alone]:
            # An error may be this machine's alone: a missing file or module, or no GPU.
            if self._read(group, past_errors=False):
                self._read(group, past_errors=True)
        for name in names:
            if not self.results.get(name):
                self._explain(name)

    @property
    def missing_modules(self) -> set[str]:
        """What the program could not import."""
        errors = [each.traceback for each in self.failures.values()]
        errors += [each.evidence for each in self.results.values()]
        return set(re.findall(r"ModuleNotFoundError: No module named '(\w+)", "\n".join(errors)))

    def code(self, index: int) -> CodeType:
        """A statement, compiled."""
        if index not in self._code:
            self._code[index] = compile_statement(self.program.statements[index], self._compiler)
        return self._code[index]

    def _read(self, names: Sequence[str], past_errors: bool) -> bool:
        """Judge what has not passed yet. Returns whether an error kept some code from running."""
        if not (pending := [name for name in names if not self.results.get(name)]):
            return False
        reading = _Reading(self, pending, past_errors)
        self.results |= reading.results()
        return reading.cut_short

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


class _Reading:
    """One run of a program from top to bottom, which starts over if a step kills the kernel.

    As in Jupyter, an error ends its cell. With `past_errors`, it costs only its own statement.
    """

    def __init__(self, marking: Marking, names: list[str], past_errors: bool) -> None:
        self.marking, self.names, self.past_errors = marking, names, past_errors
        self.program, self.setting = marking.program, marking.setting
        self.indices = self.program.to_run(names)
        self.needed = self.program.needed_by(names)
        self.needed |= {index for name in names for index in self.program.checks.get(name, [])}
        self.cut_short = False
        self.judged: dict[Step, Result | None] = {}
        self.at_check: dict[str, Result] = {}
        self.changed: set[str] = set()  # answers that code has run past since their last check
        self.counts: Counter[tuple[int, str]] = Counter()
        self.judging_seconds = 0.0
        self.answer_died = False

    def results(self) -> dict[str, Result]:
        statements = [self.program.statements[index] for index in self.indices]
        keys = [self.setting.keys[name] for name in self.names]
        while time.monotonic() < self.setting.deadline:
            self.at_check, self.changed, self.counts = {}, set(self.names), Counter()
            try:
                with self.setting.start(statements, keys) as kernel:
                    self._run_cells(kernel)
                    found = {name: self._final(kernel, name) for name in self.names}
                return {name: result for name, result in found.items() if result is not None}
            except (KernelDied, TimeoutError):
                continue
        late = [name for name in self.names if name not in self.marking.results]
        return {name: Result(name, "wrong", OUT_OF_TIME) for name in late} | self.at_check

    def _run_cells(self, kernel: Kernel) -> None:
        statements = self.program.statements
        for _, group in groupby(self.indices, lambda index: statements[index].file):
            cell = list(group)
            unreadable = [index for index in cell if statements[index].node is None]
            for index in cell if self.past_errors else unreadable[:1] or cell:
                if not self._run(kernel, index) and not self.past_errors:
                    self.cut_short |= len(cell) > 1 and bool(unreadable or index != cell[-1])
                    break

    def _run(self, kernel: Kernel, index: int) -> bool:
        """Whether the statement ran to its end."""
        marking, seconds = self.marking, self._seconds_for(index)
        if index in marking.fatal or not seconds:
            return False
        self._mind_deadline()
        self.changed, self.answer_died = set(self.names), False
        started = time.monotonic() - self.judging_seconds
        try:
            error = kernel.run(marking.code(index), partial(self._check, kernel, index), seconds)
        except SyntaxError as problem:
            error = failure(problem, "")
        except KernelDied as death:
            if not self.answer_died:
                marking.fatal.add(index)
                first_line = self.program.statements[index].text.partition("\n")[0][:80]
                marking.failures[index] = Outcome(where=first_line, advice=str(death))
            raise
        finally:
            marking.seconds += time.monotonic() - self.judging_seconds - started
        if not self.program.statements[index].text.startswith(("tfcourse.check(", "check(")):
            self.changed = set(self.names)  # it may have gone on after a check
        if error:
            marking.failures[index] = error
        else:
            marking.failures.pop(index, None)
        return error is None

    def _seconds_for(self, index: int) -> float:
        """Once a file has been slow, what no answer seems to need gets less time, and then none."""
        limit, spent = self.setting.seconds, self.marking.seconds
        if index not in self.needed and spent > max(4 * limit, IMPORT_SECONDS):
            return 0
        if isinstance(self.program.statements[index].node, IMPORTS):
            return max(limit, IMPORT_SECONDS)
        return limit if index in self.needed or spent < limit else min(limit, 1)

    def _mind_deadline(self) -> None:
        if time.monotonic() > self.setting.deadline:
            raise TimeoutError

    def _check(self, kernel: Kernel, index: int, name: str) -> Result | None:
        if name not in self.names:
            return None
        self.counts[index, name] += 1
        result = self._judged(kernel, (index, name, self.counts[index, name]))
        if result is None or result.status == "not attempted":
            return result
        self.at_check[name] = result
        self.changed.discard(name)
        # The file's code sees what it saw in Jupyter, and learns nothing of the fresh inputs.
        as_practised = result.summary == NOT_ON_FRESH_INPUTS
        return Result(name, "passed", "Correct.") if as_practised else result

    def _final(self, kernel: Kernel, name: str) -> Result | None:
        checked = self.at_check.get(name)
        if checked is not None and (checked.passed or name not in self.changed):
            return checked
        result = self._judged(kernel, (END, name, 0))
        # The feedback is what the learner saw, unless they ran their cells in another order.
        if checked is None or result or (result is not None and "NameError" in checked.evidence):
            return result
        return checked

    def _judged(self, kernel: Kernel, step: Step) -> Result | None:
        if step not in self.judged:
            self._mind_deadline()
            started = time.monotonic()
            try:
                self.judged[step] = self._judge(kernel, step[1])
            except Stopped as stop:
                self.judged[step] = Result(step[1], "wrong", str(stop))
                if isinstance(stop, KernelDied):
                    self.answer_died = True
                    raise
            finally:
                self.judging_seconds += time.monotonic() - started
        return self.judged[step]

    def _judge(self, kernel: Kernel, name: str) -> Result | None:
        seen = {name}

        def verdict(*path: str) -> Result | None:
            def earlier(other: str) -> Result | None:
                if other in seen or other not in {*self.setting.keys, *exercise_names()}:
                    return None
                seen.add(other)
                return verdict(*path, other)

            key = self.setting.keys.get(path[-1]) or load_key(path[-1])
            attempt = kernel.attempt(path, key)
            return None if attempt is None else judge(key, attempt, earlier)

        result, fresh = verdict(name), self.setting.fresh.get(name)
        if result and fresh:
            attempt = kernel.attempt([name], fresh, explain=False)
            if attempt is None or not judge(replace(fresh, probes=[]), attempt):
                # No evidence: it would give away a fresh case's answer before a regrade.
                return Result(name, "wrong", NOT_ON_FRESH_INPUTS)
        return result
