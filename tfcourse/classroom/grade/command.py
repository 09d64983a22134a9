"""What `tfcourse grade` does, from a download to marks, feedback and a report."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from tqdm import tqdm

from tfcourse.checker.isolation.sandbox import best_sandbox
from tfcourse.checker.isolation.supervisor import Limits
from tfcourse.classroom.assignment import CHECKOUT_EXERCISES, Assignment, choose, find_exercises
from tfcourse.classroom.contents import read_contents
from tfcourse.classroom.grade import reports
from tfcourse.classroom.grade.store import GRADES, GradeStore
from tfcourse.classroom.grade.verdicts import Grader, Verdicts
from tfcourse.classroom.grading_keys import build_grading_keys
from tfcourse.classroom.lms.exports import open_gradebook, open_submissions
from tfcourse.classroom.marks import Row
from tfcourse.classroom.spreadsheet import format_mark, parse_number
from tfcourse.classroom.submissions import Submission
from tfcourse.utils.atomic import replace_file
from tfcourse.utils.errors import UserError
from tfcourse.utils.grammar import counted
from tfcourse.utils.progress import bars_hidden

REPORT, GRADEBOOK, FEEDBACK, CACHE = "report.html", "gradebook.csv", "feedback", ".marked"


def grade(
    place: Path,
    out: Path,
    *,
    assignment: str | None = None,
    folders: Sequence[Path] = (),
    gradebook: Path | None = None,
    column: str | None = None,
    book: str | None = None,
    seed: int | None = None,
    limits: Limits | None = None,
    jobs: int | None = None,
) -> None:
    """Grade a class. Whatever can be refused is refused before any student's code runs."""
    if out.resolve().is_relative_to(place.resolve()):
        raise UserError(f"--out must not be inside {place}, which is never changed.")
    if gradebook and gradebook.resolve() == (out / GRADEBOOK).resolve():
        raise UserError(
            f"The filled gradebook is written to {gradebook}: keep the export elsewhere."
        )
    with open_submissions(place) as submissions:
        exercises = find_exercises(folders)
        task = choose(exercises, assignment)
        export = open_gradebook(gradebook, task.title, column) if gradebook else None
        if export:
            export.require_same_platform(submissions)
        store = GradeStore(out, seed, task)
        keys = build_grading_keys(
            {n: each for n, each in exercises.items() if n in task.points}, store.seed
        )
        grader = Grader(
            keys, limits or Limits(), best_sandbox([place, out, CHECKOUT_EXERCISES, *folders])
        )
        _announce(task, grader, len(submissions), store.seed)
        cached = _grade_all(submissions, grader, out / CACHE, jobs)

    new_rows = [
        _row(each, _load_verdicts(path), task)
        for each, path in zip(submissions, cached, strict=True)
    ]
    for row in new_rows:
        row.late |= bool(export and export.says_late(row))
    rows = store.write(new_rows, list(task.points))
    sections = {name: exercises[name].place for name in task.points}
    tally, links = reports.Tally(), dict[str, str]()
    for row, path in zip(new_rows, cached, strict=True):
        tally.add(verdicts := _load_verdicts(path))
        file = f"{FEEDBACK}/{_file_name(row)}.html"
        replace_file(out / file, reports.feedback(row, verdicts, task, keys, sections))
        links[row.key] = quote(file)
    lists = {
        "unreadable": [row.student for row in new_rows if row.marks["total"] is None],
        "late": [row.student for row in rows if row.late],
        "doubled": [row.student for row in rows if row.doubled],
    }
    if export:
        points = sum(task.points.values())
        filled = export.fill(rows, points)
        replace_file(out / GRADEBOOK, filled.data)
        lists |= filled.lists
        scaled = f", scaled from {format_mark(points)} points to {export.out_of}"
        scaled *= parse_number(export.out_of) not in (None, 0, points)
        print(
            f"To upload: {out / GRADEBOOK}, with {export.sheet.headings[export.column]!r} filled "
            f"in{scaled}."
        )
    lists = {kind: names for kind, names in lists.items() if names}
    built = CHECKOUT_EXERCISES.parent / "_build" / "html"
    book = book or task.book or (built.as_uri() if built.is_dir() else "")
    replace_file(
        out / REPORT, reports.report(rows, links, tally, lists, task, keys, sections, book)
    )
    for kind, names in lists.items():
        # A file's name can hold codes that would take over the terminal.
        print(
            "".join(filter(str.isprintable, f"{kind.title()} ({len(names)}): {'; '.join(names)}"))
        )
    print(f"Marks: {out / GRADES}\nFeedback: {out / FEEDBACK}\nReport: {out / REPORT}")


def _announce(task: Assignment, grader: Grader, count: int, seed: int) -> None:
    print(
        f"Grading {counted(count, 'submission')} on {counted(len(task.points), 'exercise')}, "
        f"with seed {seed}.",
        flush=True,
    )
    if task.checker != version("tfcourse"):
        print(
            f"Note: this was released with tfcourse {task.checker}, and this is "
            f"{version('tfcourse')}."
        )
    if grader.sandbox.warning:
        print(f"Warning: {grader.sandbox.warning}", flush=True)


def _grade_all(
    submissions: list[Submission], grader: Grader, folder: Path, jobs: int | None
) -> list[Path]:
    """Where each submission's verdicts are kept. One that is there already is not run again."""
    conditions = f"{grader.keys.digest} {grader.limits} {version('tfcourse')}"

    def grade_one(submission: Submission) -> Path:
        contents = read_contents(submission)
        label = f"{conditions} {submission.student} {submission.id} {contents.digest}"
        path = folder / f"{hashlib.sha256(label.encode()).hexdigest()[:32]}.json"
        with suppress(OSError, ValueError, TypeError):
            _load_verdicts(path)
            return path
        replace_file(path, json.dumps(asdict(grader.grade(contents))).encode())
        return path

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(jobs or cores)
    try:
        paths = pool.map(grade_one, submissions)
        return list(tqdm(paths, total=len(submissions), unit="student", disable=bars_hidden()))
    except KeyboardInterrupt:
        print("\nStopping. The same command will go on from here.", file=sys.stderr)
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _load_verdicts(path: Path) -> Verdicts:
    return Verdicts(**json.loads(path.read_bytes()))


def _row(submission: Submission, verdicts: Verdicts, task: Assignment) -> Row:
    marks = {
        n: points * verdicts.result(n).passed if verdicts.results else None
        for n, points in task.points.items()
    }
    note = " ".join(verdicts.notes)
    return Row(submission.student, submission.id, submission.late, verdicts.doubled, note, marks)


def _file_name(row: Row) -> str:
    """Safe on every system, and different for every student."""
    name = f"{row.student}_{row.id}" if row.id else row.student
    safe = re.sub(r"[^\w -]", "_", name)[:60]
    return safe if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
