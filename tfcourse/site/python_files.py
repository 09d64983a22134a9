"""What Python in the page is made of: Pyodide, NumPy's WebAssembly wheel, and this package."""

import gzip
import hashlib
import io
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sphinx.util import logging

from tfcourse.site import assets
from tfcourse.utils.package import package_files

PYTHON = "3.14"
TARGET = ["--platform=pyemscripten_2026_0_wasm32", f"--python-version={PYTHON}"]
PYODIDE_FILES = {
    "loader": "pyodide.mjs",
    "runtime": "pyodide.asm.mjs",
    "wasm": "pyodide.asm.wasm",
    "lock": "pyodide-lock.json",
    "stdlib": "python_stdlib.zip",
}
PYODIDE_BYTES = 13_500_000
NOT_FOR_THE_PAGE = ("site", "authoring", "training", "classroom", "media")
# NumPy's own tests, and what only a compiler or a type checker reads.
_NEVER_IMPORTED = re.compile(r"/(tests|f2py|include|_examples)/|\.(pyi|pxd|a)$|/RECORD$")

logger = logging.getLogger(__name__)


def publish(root: Path, static: Path, source: str) -> dict[str, Any]:
    """Put the files under `static`, and return their addresses and the size of a first download.

    `source` is where the third-party files come from. There are no addresses without NumPy.
    """
    folder = static / "python"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if (wheel := _numpy_wheel(root)) is None:
        return {"files": None, "bytes": 0}

    def put(name: str, data: bytes) -> str:
        # A new name for each edition, so that a browser may keep a file for ever.
        stem, _, ending = name.partition(".")
        name = f"{stem}-{hashlib.sha256(data).hexdigest()[:12]}.{ending}"
        (folder / name).write_bytes(data)
        return f"python/{name}"

    package = _zip(package_files(NOT_FOR_THE_PAGE), zipfile.ZIP_DEFLATED)
    files = {"package": put("tfcourse.zip", package)}
    if source == assets.CDN:
        pyodide = f"{source}/pyodide@{assets.pinned_versions(root)['pyodide']}"
        files |= {role: f"{pyodide}/{name}" for role, name in PYODIDE_FILES.items()}
        files["numpy"] = put("numpy.whl", _zip(_trimmed(wheel), zipfile.ZIP_DEFLATED))
    else:
        prepared = _prepared_libraries(root, wheel, package)
        for role, name in (PYODIDE_FILES | {"numpy": "numpy.zip"}).items():
            files[role] = put(f"{name}.gz", (prepared / f"{name}.gz").read_bytes())
        files["bytecode"] = put("bytecode.zip.gz", _package_bytecode(root, package, prepared))
    size = sum(path.stat().st_size for path in folder.iterdir())
    return {"files": files, "bytes": size + (PYODIDE_BYTES if source == assets.CDN else 0)}


def _prepared_libraries(root: Path, wheel: Path, package: bytes) -> Path:
    """A folder of Pyodide's files and NumPy, compressed, and compiled where that saves time."""
    recipe = [Path(__file__).with_name(name) for name in ("python_files.py", "precompile.py")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in recipe)).hexdigest()[:12]
    folder = wheel.parent / f"pyodide-{assets.pinned_versions(root)['pyodide']}-{digest}"
    if folder.exists():
        return folder
    pyodide = root / "node_modules" / "pyodide"
    files = {name: (pyodide / name).read_bytes() for name in PYODIDE_FILES.values()}
    stdlib, numpy = PYODIDE_FILES["stdlib"], _trimmed(wheel)
    archives = {"numpy.zip": _zip(numpy), "package.zip": package}
    bytecode = _compile(root, "libraries", archives, pyodide / stdlib)
    for name, members in {stdlib: _unzip(files[stdlib]), "numpy.zip": numpy}.items():
        compiled = {f"{each}c": bytecode[each] for each in members if each in bytecode}
        files[name] = _zip({k: v for k, v in members.items() if k not in bytecode} | compiled)
    with tempfile.TemporaryDirectory(dir=wheel.parent) as temporary:
        partial = Path(temporary, "prepared")
        partial.mkdir()
        (partial / stdlib).write_bytes(files[stdlib])
        for name, data in files.items():
            (partial / f"{name}.gz").write_bytes(_gzip(data))
        if not folder.exists():  # another build may have been quicker
            partial.rename(folder)
    return folder


def _package_bytecode(root: Path, package: bytes, prepared: Path) -> bytes:
    """It goes beside the sources, which `show_source` reads."""
    stdlib = prepared / PYODIDE_FILES["stdlib"]
    tag = f"cpython-{PYTHON.replace('.', '')}"
    cached = {
        re.sub(r"(\w+)\.py$", rf"__pycache__/\1.{tag}.pyc", name): code
        for name, code in _compile(root, "package", {"package.zip": package}, stdlib).items()
    }
    return _gzip(_zip(cached))


def _compile(
    root: Path, call: str, archives: Mapping[str, bytes], stdlib: Path
) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in archives.items():
            Path(folder, name).write_bytes(data)
        request = {"call": call, "folder": folder, "stdlib": str(stdlib)}
        assets.run_node(root, "precompile.js", request)
        return _unzip(Path(folder, "bytecode.zip").read_bytes())


def _trimmed(wheel: Path) -> dict[str, bytes]:
    members = _unzip(wheel.read_bytes())
    return {name: data for name, data in members.items() if not _NEVER_IMPORTED.search(name)}


def _gzip(data: bytes) -> bytes:
    """Not every server compresses. A browser undoes this far faster than Python undoes a zip's."""
    return gzip.compress(data, compresslevel=6, mtime=0)


def _zip(members: Mapping[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            # Undated, so that equal files zip equally.
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return buffer.getvalue()


def _unzip(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _numpy_wheel(root: Path) -> Path | None:
    requirements = root / "requirements-page.txt"
    digest = re.findall(r"sha256:(\w+)", requirements.read_text(encoding="utf-8"))[0]
    folder = root / "_build" / ".wheels" / digest[:16]
    if not any(folder.glob("*.whl")):
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--require-hashes"]
        options = [*TARGET, "--only-binary=:all:", "--retries=1", "-r", str(requirements)]
        if subprocess.run(
            [*download, *options, f"--dest={folder}"], capture_output=True
        ).returncode:
            logger.info("tfcourse: pip could not fetch NumPy for the page, so Run will not work.")
    return next(folder.glob("*.whl"), None)
