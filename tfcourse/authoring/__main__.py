"""Bring the keys and the chapters' generated cells up to date. Run it in a checkout's root."""

import sys
from pathlib import Path

from tfcourse.authoring.generated import keep_answers, stale_files
from tfcourse.utils.errors import UserError

if not Path("exercises").is_dir():
    sys.exit("There is no exercises folder here: run this in the root of a checkout.")
try:
    stale = stale_files(Path())
    for copy in keep_answers(Path(), [path for path in stale if path.suffix == ".ipynb"]):
        print("kept your answers in", copy)
except UserError as error:
    sys.exit(str(error))
for path, text in stale.items():
    if text is None:
        path.unlink()
    else:
        path.parent.mkdir(exist_ok=True)  # git drops the folder with its last key
        path.write_text(text, encoding="utf-8", newline="\n")
    print("removed" if text is None else "wrote", path)
