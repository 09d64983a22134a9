"""What Python in the page needs besides Pyodide: NumPy's WebAssembly wheel, and this package."""

import hashlib
import io
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

from sphinx.util import logging

from tfcourse.utils.package import package_files

TARGET = ["--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14", "--only-binary=:all:"]
PYODIDE_BYTES = 13_400_000
NOT_FOR_THE_PAGE = ("site", "authoring", "training", "classroom", "media")

logger = logging.getLogger(__name__)


def publish(root: Path, static: Path) -> dict[str, Any]:
    """Put both files under `static`, and return their names and the size of a first download."""
    folder = static / "python"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    archive = _zip_package()
    # A new name for each edition, so that no browser keeps an old checker.
    name = f"tfcourse-{hashlib.sha256(archive).hexdigest()[:12]}.zip"
    (folder / name).write_bytes(archive)
    if wheel := _numpy_wheel(root):
        shutil.copy(wheel, folder)
    size = PYODIDE_BYTES + sum(path.stat().st_size for path in folder.iterdir())
    return {"package": f"python/{name}", "numpy": wheel and f"python/{wheel.name}", "bytes": size}


def _zip_package() -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in package_files(NOT_FOR_THE_PAGE).items():
            # Undated, so that equal files zip equally.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _numpy_wheel(root: Path) -> Path | None:
    requirements = root / "requirements-page.txt"
    digest = re.findall(r"sha256:(\w+)", requirements.read_text(encoding="utf-8"))[0]
    folder = root / "_build" / ".wheels" / digest[:16]
    if not any(folder.glob("*.whl")):
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--require-hashes"]
        options = [*TARGET, "--retries=1", "-r", str(requirements), "--dest", str(folder)]
        if subprocess.run([*download, *options], capture_output=True).returncode:
            logger.info("tfcourse: pip could not fetch NumPy for the page, so Run will not work.")
    return next(folder.glob("*.whl"), None)
