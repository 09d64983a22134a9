"""Gradescope: the zip that it takes as an autograder, and the results that it reads."""

import io
import json
import secrets
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from tfcourse.authoring.exercise import Exercise
from tfcourse.checker.result import Result
from tfcourse.classroom.assignment import FILE, Assignment
from tfcourse.classroom.bundling import CPU_INDEX, checker_files
from tfcourse.classroom.grading_keys import build_grading_keys
from tfcourse.utils.atomic import replace_file

KEYS_FILE = "private/paper.json"
# Gradescope's defaults are 768 MB, and ten minutes after which nothing scores.
MAX_MEGABYTES, MAX_TOTAL_SECONDS = 560, 360
SETUP = """\
#!/usr/bin/env bash
set -euo pipefail
root=${{AUTOGRADER:-/autograder}}
python=python3
if ! python3 -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))'; then
  apt-get update
  apt-get install -y python3.11-venv && python=python3.11 || apt-get install -y python3-venv
fi
"$python" -m venv "$root/venv"
{torch}"$root/venv/bin/pip" install --no-cache-dir "$root/source/checker"
# Students' code runs as the user nobody, who must not read the marking keys.
chmod -R go-rwx "$root/source/private"
"""
# On Linux, a plain install of PyTorch is a CUDA build of several gigabytes.
TORCH = """\
"$root/venv/bin/pip" install --no-cache-dir "torch=={0}+cpu" ||
  "$root/venv/bin/pip" install --no-cache-dir "torch=={0}" --index-url {1}
"""
RUN = """\
#!/usr/bin/env bash
root=${AUTOGRADER:-/autograder}
exec "$root/venv/bin/python" -m tfcourse.classroom.grade.autograder "$root"
"""


def autograder(task: Assignment, exercises: Mapping[str, Exercise], with_torch: bool) -> bytes:
    """The zip. It holds the outputs for one draw of fresh inputs, and no solution."""
    seed = secrets.randbits(32)
    torch = TORCH.format(version("torch").partition("+")[0], CPU_INDEX) if with_torch else ""
    scripts = {"setup.sh": SETUP.format(torch=torch), "run_autograder": RUN}
    keys = build_grading_keys(exercises, seed).to_json()
    texts = {**scripts, FILE: task.to_json(), KEYS_FILE: keys, "private/seed.txt": f"{seed}\n"}
    buffer = io.BytesIO()
    files = {name: text.encode() for name, text in texts.items()} | checker_files(with_torch)
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name in scripts else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def write_results(root: Path, task: Assignment, results: list[Result], notes: list[str]) -> None:
    """Write one student's results where Gradescope looks for them."""
    tests = [
        {
            "name": result.exercise,
            "score": task.points[result.exercise] * result.passed,
            "max_score": task.points[result.exercise],
            "status": "passed" if result.passed else "failed",
            "output": result.message,
            "output_format": "text",
            "visibility": "visible",
        }
        for result in results
    ]
    report = {"output": "\n".join(notes), "output_format": "text", "tests": tests}
    replace_file(root / "results" / "results.json", json.dumps(report, indent=1).encode())
