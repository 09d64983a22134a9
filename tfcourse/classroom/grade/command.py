"""What `tfcourse grade` does, from a download to marks, feedback and a report."""

import os
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from tqdm import tqdm

from tfcourse.authoring.exercise import Exercise
from tfcourse.checker.isolation.sandbox import best_sandbox
from tfcourse.checker.isolation.supervisor import Limits
from tfcourse.classroom.assignment import CHECKOUT_EXERCISES, Assignment, choose, find_exercises
from tfcourse.classroom.contents import read_contents
from tfcourse.classroom.grade import folder, reading, reports
from tfcourse.classroom.grade.cache import VerdictCache
from tfcourse.classroom.grade.flags import MEANINGS, WITH_CAUSES, absent_worksheets, flag_students
from tfcourse.classroom.grade.folder import CACHE, FEEDBACK, GRADEBOOK, GRADES, REPORT
from tfcourse.classroom.grade.store import GradeStore
from tfcourse.classroom.grade.verdicts import Grader, Verdicts
from tfcourse.classroom.grading_keys import build_grading_keys
from tfcourse.classroom.lms.exports import open_gradebook, open_submissions
from tfcourse.classroom.lms.gradebook import PlatformGradebook
from tfcourse.classroom.lms.merging import check_canvas_users, check_folders
from tfcourse.classroom.marks import Row
from tfcourse.classroom.spreadsheet import format_mark, parse_number
from tfcourse.classroom.submissions import Submission
from tfcourse.utils.errors import UserError
from tfcourse.utils.grammar import counted
from tfcourse.utils.progress import bars_hidden

MAX_PRINTED_CAUSES = 10
Worksheets = Mapping[str, Sequence[str]]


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
    extra_credit: float | None = None,
    as_typed: bool = False,
    from_canvas: bool | None = None,
) -> None:
    """Grade a class. Whatever can be refused is refused before any student's code runs."""
    if out.resolve().is_relative_to(place.resolve()):
        raise UserError(f"--out must not be inside {place}, which is never changed.")
    if gradebook and gradebook.resolve() == (out / GRADEBOOK).resolve():
        raise UserError(
            f"The filled gradebook is written to {gradebook}: keep the export elsewhere."
        )
    with folder.scratch_space(), open_submissions(place, from_canvas) as submissions:
        exercises = find_exercises(folders)
        task = choose(exercises, assignment)
        exercises = {name: each for name, each in exercises.items() if name in task.points}
        export = open_gradebook(gradebook, task.title, column) if gradebook else None
        doubts = check_folders(submissions, exercises)
        if from_canvas is None:
            doubts += check_canvas_users(submissions, exercises, export)
        if export:
            export.require_same_platform(submissions)
        book = book and reading.site_address(book)
        store = GradeStore(out, seed, task, book=book, extra_credit=extra_credit, as_typed=as_typed)
        students = [Row(each.student, each.id) for each in submissions]
        pages = folder.feedback_files(students).values()
        store.require_replaceable([REPORT, *[GRADEBOOK] * bool(export), *pages])
        keys = build_grading_keys(exercises, store.seed)
        with folder.locked(out):
            store.begin()
            sandbox = best_sandbox([place, out, CHECKOUT_EXERCISES, *folders])
            cache = VerdictCache(out / CACHE, Grader(keys, limits or Limits(), sandbox))
            _announce(task, cache.grader, len(submissions), store.seed)
            graded = _grade_all(submissions, cache, task, _worksheets(exercises), jobs)
            _publish(graded, store, cache, exercises, export, doubts)


def _worksheets(exercises: Mapping[str, Exercise]) -> Worksheets:
    """The exercises in each file that `release` writes."""
    sheets: dict[str, list[str]] = {}
    for name, each in exercises.items():
        sheets.setdefault(f"{each.place.chapter or each.chapter}.ipynb", []).append(name)
    return sheets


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
    submissions: list[Submission],
    cache: VerdictCache,
    task: Assignment,
    worksheets: Worksheets,
    jobs: int | None,
) -> list[tuple[Row, Verdicts]]:
    def grade_one(submission: Submission) -> tuple[Row, Verdicts]:
        contents = read_contents(submission)
        row = Row(submission.student, submission.id, submission.late, submission=contents.digest)
        verdicts = cache.grade(row.key, contents)
        if absent := absent_worksheets(verdicts, worksheets):
            verdicts.notes.append(f"Nothing from {' or '.join(absent)} was handed in.")
        row.doubled, row.note = verdicts.doubled, " ".join(verdicts.notes)
        row.automatic = {
            name: points * verdicts.result(name).passed if verdicts.results else None
            for name, points in task.points.items()
        }
        return row, verdicts

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(jobs or cores)
    try:
        graded = pool.map(grade_one, submissions)
        return list(tqdm(graded, total=len(submissions), unit="student", disable=bars_hidden()))
    except KeyboardInterrupt:
        print("\nStopping. The same command will go on from here.", file=sys.stderr)
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _publish(
    graded: Sequence[tuple[Row, Verdicts]],
    store: GradeStore,
    cache: VerdictCache,
    exercises: Mapping[str, Exercise],
    export: PlatformGradebook | None,
    doubts: list[str],
) -> None:
    """Work out every file from the same rows, save them together, and say what was done."""
    out, task = store.out, store.assignment
    for row, _ in graded:
        row.late |= bool(export and export.says_late(row))
    merged = store.merge([row for row, _ in graded])
    verdicts = {row.key: found for row, found in graded}
    for row in merged.rows:
        if row.key not in verdicts and (kept := cache.load(row.key, row.submission)):
            verdicts[row.key] = kept

    lists = flag_students(merged.rows, verdicts, _worksheets(exercises)) | merged.lists
    lists["merged"] = doubts
    files: dict[str, bytes] = {}
    if export:
        filled = export.fill(merged.rows, sum(task.points.values()))
        files[GRADEBOOK] = filled.data
        lists |= filled.lists
    lists = {kind: lists[kind] for kind in MEANINGS if lists.get(kind)}
    task = replace(task, book=store.record.book or reading.site_address(task.book))
    sections = {name: each.place for name, each in exercises.items()}
    files |= reports.all_pages(merged.rows, verdicts, lists, task, cache.grader.keys, sections)
    remarks = store.save(merged, files)

    for kind, entries in lists.items():
        _print_list(kind, entries)
    if not task.book:
        remarks.append("For links to the book in the students' feedback, add --book URL.")
    if export:
        remarks.append(_upload_advice(out, export, sum(task.points.values())))
    print(*remarks, f"Marks: {out / GRADES}", sep="\n")
    print(f"Feedback: {out / FEEDBACK}\nReport: {out / REPORT}")


def _upload_advice(out: Path, export: PlatformGradebook, points: float) -> str:
    scaled = f", scaled from {format_mark(points)} points to {export.out_of}"
    scaled *= parse_number(export.out_of) not in (None, 0, points)
    heading = export.sheet.headings[export.column]
    return f"To upload: {out / GRADEBOOK}, with {heading!r} filled in{scaled}."


def _print_list(kind: str, entries: list[str]) -> None:
    lines = [f"{kind.capitalize()} ({len(entries)}):"]
    if kind in WITH_CAUSES:
        lines += [f"  {entry}" for entry in entries[:MAX_PRINTED_CAUSES]]
        lines += ["  The report has the rest."] * (len(entries) > MAX_PRINTED_CAUSES)
    else:
        lines[0] += f" {'; '.join(entries)}"
    for line in lines:
        # A file's name can hold codes that would take over the terminal.
        print("".join(filter(str.isprintable, line)))
