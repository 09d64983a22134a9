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

from tfcourse.classroom import pages
from tfcourse.classroom.assignment import CHECKOUT, Assignment, choose, find_exercises
from tfcourse.classroom.confinement import best_confinement
from tfcourse.classroom.gradebook import Gradebook
from tfcourse.classroom.grades import GRADES, Grades, Row
from tfcourse.classroom.marking import Marked, Marker, read_contents
from tfcourse.classroom.paper import set_paper
from tfcourse.classroom.running import Limits
from tfcourse.classroom.sheets import number, shown
from tfcourse.classroom.submissions import Submission, open_submissions
from tfcourse.utils.atomic import replace_file
from tfcourse.utils.errors import UserError
from tfcourse.utils.grammar import counted
from tfcourse.utils.progress import bars_hidden

REPORT, FILLED, FEEDBACK, KEPT = "report.html", "gradebook.csv", "feedback", ".marked"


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
    if gradebook and gradebook.resolve() == (out / FILLED).resolve():
        raise UserError(
            f"The filled gradebook is written to {gradebook}: keep the export elsewhere."
        )
    with open_submissions(place) as submissions:
        exercises = find_exercises(folders)
        task = choose(exercises, assignment)
        export = Gradebook(gradebook, task.title, column) if gradebook else None
        grades = Grades(out, seed, task)
        paper = set_paper(
            {n: each for n, each in exercises.items() if n in task.points}, grades.seed
        )
        marker = Marker(
            paper, limits or Limits(), best_confinement([place, out, CHECKOUT, *folders])
        )
        _announce(task, marker, len(submissions), grades.seed)
        kept = _mark_all(submissions, marker, out / KEPT, jobs)

    new_rows = [
        _row(each, _recall(path), task) for each, path in zip(submissions, kept, strict=True)
    ]
    for row in new_rows:
        row.late |= bool(export and export.says_late(row))
    rows = grades.write(new_rows, list(task.points))
    places = {name: exercises[name].place for name in task.points}
    tally, links = pages.Tally(), dict[str, str]()
    for row, path in zip(new_rows, kept, strict=True):
        tally.add(marked := _recall(path))
        file = f"{FEEDBACK}/{_file_name(row)}.html"
        replace_file(out / file, pages.feedback(row, marked, task, paper, places))
        links[row.key] = quote(file)
    lists = {
        "unreadable": [row.student for row in new_rows if row.marks["total"] is None],
        "late": [row.student for row in rows if row.late],
        "doubled": [row.student for row in rows if row.doubled],
    }
    if export:
        points = sum(task.points.values())
        filled = export.fill(rows, points)
        replace_file(out / FILLED, filled.data)
        lists |= filled.lists
        scaled = f", scaled from {shown(points)} points to {export.out_of}"
        scaled *= number(export.out_of) not in (None, 0, points)
        print(
            f"To upload: {out / FILLED}, with {export.sheet.headings[export.column]!r} filled "
            f"in{scaled}."
        )
    lists = {kind: names for kind, names in lists.items() if names}
    built = CHECKOUT.parent / "_build" / "html"
    book = book or task.book or (built.as_uri() if built.is_dir() else "")
    replace_file(out / REPORT, pages.report(rows, links, tally, lists, task, paper, places, book))
    for kind, names in lists.items():
        # A file's name can hold codes that would take over the terminal.
        print(
            "".join(filter(str.isprintable, f"{kind.title()} ({len(names)}): {'; '.join(names)}"))
        )
    print(f"Marks: {out / GRADES}\nFeedback: {out / FEEDBACK}\nReport: {out / REPORT}")


def _announce(task: Assignment, marker: Marker, count: int, seed: int) -> None:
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
    if marker.confinement.warning:
        print(f"Warning: {marker.confinement.warning}", flush=True)


def _mark_all(
    submissions: list[Submission], marker: Marker, folder: Path, jobs: int | None
) -> list[Path]:
    """Where each submission's verdicts are kept. One that is there already is not run again."""
    conditions = f"{marker.paper.digest} {marker.limits} {version('tfcourse')}"

    def mark(submission: Submission) -> Path:
        contents = read_contents(submission)
        label = f"{conditions} {submission.student} {submission.id} {contents.digest}"
        path = folder / f"{hashlib.sha256(label.encode()).hexdigest()[:32]}.json"
        with suppress(OSError, ValueError, TypeError):
            _recall(path)
            return path
        replace_file(path, json.dumps(asdict(marker.mark(contents))).encode())
        return path

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(jobs or cores)
    try:
        marked = pool.map(mark, submissions)
        return list(tqdm(marked, total=len(submissions), unit="student", disable=bars_hidden()))
    except KeyboardInterrupt:
        print("\nStopping. The same command will go on from here.", file=sys.stderr)
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _recall(path: Path) -> Marked:
    return Marked(**json.loads(path.read_bytes()))


def _row(submission: Submission, marked: Marked, task: Assignment) -> Row:
    marks = {
        n: points * marked.result(n).passed if marked.results else None
        for n, points in task.points.items()
    }
    note = " ".join(marked.notes)
    return Row(submission.student, submission.id, submission.late, marked.doubled, note, marks)


def _file_name(row: Row) -> str:
    """Safe on every system, and different for every student."""
    name = f"{row.student}_{row.id}" if row.id else row.student
    safe = re.sub(r"[^\w -]", "_", name)[:60]
    return safe if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
