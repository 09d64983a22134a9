"""An autograder for Gradescope: the zip to upload, and the program that it runs there."""

import io
import json
import secrets
import sys
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from tfcourse.authoring.exercise import Exercise
from tfcourse.classroom.assignment import FILE, Assignment, read_assignment
from tfcourse.classroom.bundling import checker_files
from tfcourse.classroom.confinement import best_confinement
from tfcourse.classroom.marking import Marker, read_contents
from tfcourse.classroom.paper import Paper, set_paper
from tfcourse.classroom.running import Limits
from tfcourse.classroom.submissions import in_folder_of_one
from tfcourse.utils.atomic import replace_file

CPU_INDEX = "https://download.pytorch.org/whl/cpu"
PAPER = "private/paper.json"
# Gradescope's defaults are 768 MB, and ten minutes after which nothing scores.
MEGABYTES, SECONDS_IN_ALL = 560, 360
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
exec "$root/venv/bin/python" -m tfcourse.classroom.gradescope "$root"
"""


def autograder(task: Assignment, exercises: Mapping[str, Exercise], with_torch: bool) -> bytes:
    """The zip. It holds the outputs for one draw of fresh inputs, and no solution."""
    seed = secrets.randbits(32)
    torch = TORCH.format(version("torch").partition("+")[0], CPU_INDEX) if with_torch else ""
    texts = {"setup.sh": SETUP.format(torch=torch), "run_autograder": RUN, FILE: task.to_json()}
    texts |= {PAPER: set_paper(exercises, seed).to_json(), "private/seed.txt": f"{seed}\n"}
    buffer = io.BytesIO()
    files = {name: text.encode() for name, text in texts.items()} | checker_files(with_torch)
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (
                0o100755 if name in ("setup.sh", "run_autograder") else 0o100644
            ) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def run(root: Path) -> None:
    """Mark the submission under `root`, and write the results where Gradescope looks."""
    task = read_assignment(root / "source")
    paper = Paper.from_json((root / "source" / PAPER).read_text(encoding="utf-8"))
    limits = Limits(min(Limits.seconds, SECONDS_IN_ALL / len(task.points)), MEGABYTES)
    marker = Marker(paper, limits, best_confinement([root / "source"]))
    if marker.confinement.warning:
        print(marker.confinement.warning)  # only instructors see this
    marked = marker.mark(read_contents(in_folder_of_one(root / "submission")))
    tests = []
    for name, points in task.points.items():
        result = marked.result(name)
        tests.append(
            {
                "name": name,
                "score": points * result.passed,
                "max_score": points,
                "status": "passed" if result.passed else "failed",
                "output": result.message,
                "output_format": "text",
                "visibility": "visible",
            }
        )
    results = {"output": "\n".join(marked.notes), "output_format": "text", "tests": tests}
    replace_file(root / "results" / "results.json", json.dumps(results, indent=1).encode())


if __name__ == "__main__":
    run(Path(sys.argv[1]))
