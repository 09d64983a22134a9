"""From one submission to a verdict on each exercise."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tfcourse.checker.extraction import Program
from tfcourse.checker.file_check import unloadable
from tfcourse.checker.files import SECTION, decode, parse_cells, split_cells
from tfcourse.checker.judging import judge
from tfcourse.checker.key import Attempt
from tfcourse.checker.result import Result
from tfcourse.classroom.contents import Contents
from tfcourse.classroom.grade.sandbox import Sandbox
from tfcourse.classroom.grade.supervisor import Limits, parse_reply, run_tasks
from tfcourse.classroom.grading_keys import GradingKeys
from tfcourse.utils.errors import UserError

MAX_CODE_CHARACTERS = 1_000_000
# How a check result names mistakes in a saved notebook, and how an answer file does.
SAVED_RESULT = re.compile(r'data-exercise=\\"(\w+)\\"[^>]*?data-met=\\"([\w -]+)\\"')
SAVED_HEADING = re.compile(rf"^{SECTION}answer-(\w+) \S+ \w+ ([\w -]+)", re.M)


@dataclass
class Verdicts:
    """What was found in one submission, as plain data.

    Attributes:
        results: The status, summary, evidence and mistake of each exercise that was found.
        met: The mistakes that saved check results name, by exercise. They never affect a mark.
        notes: What the instructor should know. If nothing could be read, these say why.
        doubled: Whether two files held different answers to one exercise.
        differences: Why a verdict is not the one saved in the student's file, by exercise.
        missing_modules: What the student's code imported, and the grader's Python lacks.
    """

    results: dict[str, dict[str, Any]] = field(default_factory=dict)
    met: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    doubled: bool = False
    differences: dict[str, str] = field(default_factory=dict)
    missing_modules: list[str] = field(default_factory=list)

    def result(self, name: str) -> Result:
        """The verdict on one exercise, whether or not an answer to it was found."""
        if name not in self.results:
            return Result(name, "not attempted", f"No answer named `{name}` was found.")
        return Result(name, **self.results[name])


@dataclass(frozen=True)
class Grader:
    """Grades submissions against one set of keys."""

    keys: GradingKeys
    limits: Limits
    sandbox: Sandbox

    @cached_property
    def _input_only_keys(self) -> dict[str, list[str]]:
        """What a worker may know of the keys: their inputs."""
        return {
            name: [k.inputs_only().to_json() for k in (key, self.keys.fresh[name])]
            for name, key in self.keys.practice.items()
        }

    def grade(self, contents: Contents) -> Verdicts:
        """Find the answers, run them elsewhere, and judge what they returned."""
        verdicts = Verdicts(notes=list(contents.problems))
        programs = self._read(contents, verdicts)
        results: dict[str, Result] = {}
        tasks: dict[str, dict[str, Any]] = {}
        for name, program in self._choose(programs, verdicts).items():
            try:
                if program.attempts(name):
                    tasks[name] = {
                        "code": program.compiled(name),
                        "keys": self._input_only_keys[name],
                    }
                else:
                    results[name] = Result(name, "not attempted", "Not attempted.")
            except (SyntaxError, RecursionError, MemoryError, ValueError) as error:
                results[name] = unloadable(name, error)
        replies = (
            run_tasks(self._job(tasks, programs), contents.folder, self.limits, self.sandbox)
            if tasks
            else []
        )
        # In the order of the book, so that an earlier answer has its verdict when it is needed.
        for name, reply in zip(tasks, replies, strict=True):
            results[name] = self._judge(name, reply, results)
        for name, result in results.items():
            kept = ("status", "summary", "evidence", "mistake")
            verdicts.results[name] = {part: getattr(result, part) for part in kept}
            verdicts.results[name]["mistakes"] = list(result.mistakes)
        if not results and not verdicts.notes:
            verdicts.notes.append("No answer to this assignment was found. Is it the right file?")
        return verdicts

    def _read(self, contents: Contents, verdicts: Verdicts) -> dict[str, Program]:
        programs = {}
        for file, data in contents.files.items():
            try:
                cells = split_cells(data, file)
                if sum(map(len, cells)) > MAX_CODE_CHARACTERS:
                    raise UserError(f"{file} has over {MAX_CODE_CHARACTERS:,} characters of code.")
                programs[file] = Program(parse_cells(cells, file), self.keys.practice)
            except UserError as error:
                verdicts.notes.append(str(error))
                continue
            text = decode(data)
            for name, ids in [*SAVED_RESULT.findall(text), *SAVED_HEADING.findall(text)]:
                if key := self.keys.practice.get(name):
                    named = {mistake.id for mistake in key.mistakes} & set(ids.split())
                    verdicts.met[name] = sorted(named.union(verdicts.met.get(name, [])))
        return programs

    def _choose(self, programs: dict[str, Program], verdicts: Verdicts) -> dict[str, Program]:
        """For each exercise, the latest file that attempts it."""
        chosen, doubled = {}, {}
        for name in self.keys.practice:
            holders = [file for file, program in programs.items() if program.defines(name)]
            attempted = [file for file in holders if programs[file].attempts(name)]
            if holders:
                chosen[name] = programs[(attempted or holders)[-1]]
            if len(attempted) > 1:
                doubled[attempted[-1]] = attempted[0]
        for later, earlier in doubled.items():
            verdicts.notes.append(
                f"{earlier} and {later} answer the same exercise: used the second."
            )
        verdicts.doubled = bool(doubled)
        return chosen

    def _job(self, tasks: dict[str, Any], programs: dict[str, Program]) -> dict[str, Any]:
        sources = {s.file: s.lines for program in programs.values() for s in program.statements}
        needs_torch = any(self.keys.practice[name].library == "PyTorch" for name in tasks)
        # PyTorch's first optimiser imports its compiler, and that time is not the student's.
        optimises = any("torch.optim" in self.keys.practice[name].driver for name in tasks)
        return {
            "tasks": list(tasks.values()),
            "sources": {file: (0, None, lines, file) for file, lines in sources.items()},
            "preload": ["torch"] * needs_torch + ["torch._dynamo"] * optimises,
        }

    def _judge(self, name: str, reply: bytes, earlier: dict[str, Result]) -> Result:
        practice, fresh = self.keys.practice[name], self.keys.fresh[name]
        attempts: list[Attempt] | tuple[str, str] = parse_reply(
            reply, [practice, fresh], self.limits
        )
        if isinstance(attempts, tuple):
            return Result(name, "wrong", *attempts)
        result = judge(practice, attempts[0], earlier.get)
        if result.passed and not judge(fresh, attempts[1]).passed:
            # No evidence: it would give away a fresh case's answer before a regrade.
            summary = "It is right on the practice inputs, but not on fresh ones of the same kind."
            return Result(name, "wrong", summary)
        return result
