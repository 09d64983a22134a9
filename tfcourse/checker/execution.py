"""Run a program from top to bottom, and judge its answers at their checks and at the end."""

import codeop
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from math import inf
from types import CodeType

from tfcourse.checker.assessing import NOT_ON_FRESH_INPUTS, assess
from tfcourse.checker.dataflow import IMPORTS
from tfcourse.checker.extraction import Program
from tfcourse.checker.files import Statement
from tfcourse.checker.kernel import Kernel, KernelDied, Stopped, compile_statement
from tfcourse.checker.key import Key, Outcome
from tfcourse.checker.result import Result
from tfcourse.checker.running import failure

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


class Log:
    """What a program's statements have done, over all of its executions.

    Attributes:
        failures: The statements that failed, by number.
        fatal: Those that killed a kernel, and are not run again.
        seconds: The time that all of them have taken, checks aside.
    """

    def __init__(self, program: Program, setting: Setting) -> None:
        self.program, self.setting = program, setting
        self.failures: dict[int, Outcome] = {}
        self.fatal: set[int] = set()
        self.seconds = 0.0
        self._code: dict[int, CodeType] = {}
        self._compiler = codeop.Compile()

    def code(self, index: int) -> CodeType:
        """A statement, compiled."""
        if index not in self._code:
            self._code[index] = compile_statement(self.program.statements[index], self._compiler)
        return self._code[index]


class Execution:
    """One run of a program from top to bottom, which starts over if a step kills the kernel.

    As in Jupyter, an error ends its cell. With `past_errors`, it costs only its own statement.
    """

    def __init__(self, log: Log, names: list[str], past_errors: bool) -> None:
        self.log, self.names, self.past_errors = log, names, past_errors
        self.program, self.setting = log.program, log.setting
        self.indices = self.program.to_run(names)
        self.needed = self.program.needed_by(names)
        self.needed |= {index for name in names for index in self.program.checks.get(name, [])}
        self.cut_short = False
        self.judged: dict[Step, Result | None] = {}
        self.at_check: dict[str, Result] = {}
        self.counts: Counter[tuple[int, str]] = Counter()
        self.judging_seconds = 0.0
        self.answer_died = False

    def results(self) -> dict[str, Result]:
        """The verdict on each of the exercises that has an answer."""
        statements = [self.program.statements[index] for index in self.indices]
        keys = [self.setting.keys[name] for name in self.names]
        final: dict[str, Result | None] = {}
        while time.monotonic() < self.setting.deadline:
            self.counts.clear()
            with suppress(KernelDied, TimeoutError), self.setting.start(statements, keys) as kernel:
                self._run_cells(kernel)
                for name in self.names:
                    final[name] = self._final(kernel, name)
                break
        late = {name: Result(name, "wrong", OUT_OF_TIME) for name in self.names}
        return {n: r for n, r in (late | self.at_check | final).items() if r is not None}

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
        log, seconds = self.log, self._seconds_for(index)
        if index in log.fatal or not seconds:
            return False
        self._mind_deadline()
        self.answer_died = False
        started = time.monotonic() - self.judging_seconds
        try:
            error = kernel.run(log.code(index), partial(self._check, kernel, index), seconds)
        except SyntaxError as problem:
            error = failure(problem, "")
        except KernelDied as death:
            if not self.answer_died:
                log.fatal.add(index)
                first_line = self.program.statements[index].text.partition("\n")[0][:80]
                log.failures[index] = Outcome(where=first_line, advice=str(death))
            raise
        finally:
            log.seconds += time.monotonic() - self.judging_seconds - started
        if error:
            log.failures[index] = error
        else:
            log.failures.pop(index, None)
        return error is None

    def _seconds_for(self, index: int) -> float:
        """Once a file has been slow, what no answer seems to need gets less time, and then none."""
        limit, spent = self.setting.seconds, self.log.seconds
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
        # The file's code sees what it saw in Jupyter, and learns nothing of the fresh inputs.
        as_practised = result.summary == NOT_ON_FRESH_INPUTS
        return Result(name, "passed", "Correct.") if as_practised else result

    def _final(self, kernel: Kernel, name: str) -> Result | None:
        if checked := self.at_check.get(name):
            return checked
        result = self._judged(kernel, (END, name, 0))
        # The feedback is what the learner saw, unless they ran their cells in another order.
        if checked is None or result or (result is not None and "NameError" in checked.evidence):
            return result
        return checked

    def _judged(self, kernel: Kernel, step: Step) -> Result | None:
        if step not in self.judged:
            name, setting = step[1], self.setting
            self._mind_deadline()
            started = time.monotonic()
            try:
                self.judged[step] = assess(kernel, name, setting.keys, setting.fresh.get(name))
            except Stopped as stop:
                self.judged[step] = Result(name, "wrong", str(stop))
                if isinstance(stop, KernelDied):
                    self.answer_died = True
                    raise
            finally:
                self.judging_seconds += time.monotonic() - started
        return self.judged[step]
