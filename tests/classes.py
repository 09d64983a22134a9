"""Made-up classes for the classroom tests. Their answers come from the exercise files."""

import csv
import io
import json
import zipfile

from answers import EXERCISES

POINTS = {"softmax": 1, "gelu": 2, "causal_mask": 1.5}
RIGHT = {name: each.solution_source + "\n" for name, each in EXERCISES.items()}
ALL_RIGHT = "".join(RIGHT[name] for name in POINTS)


def wrong(name, id):
    return next(each.source for each in EXERCISES[name].mistakes if each.id == id) + "\n"


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def write_assignment(path, points=POINTS):
    path.write_text(json.dumps({"format": 1, "title": "Week 1", "points": points}))
    return path


def notebook(*sources, outputs=()):
    cells = [{"cell_type": "code", "source": each, "outputs": list(outputs)} for each in sources]
    return json.dumps({"cells": cells})


def read_grades(out):
    with (out / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def totals(out):
    return {student: row["total"] for student, row in read_grades(out).items()}
