"""Lay out a student's files as their code saw them, undoing what handing in did to the names."""

import re
import sys
from collections.abc import Mapping
from pathlib import PurePosixPath

from tfcourse.classroom.submissions import is_zip

# Canvas saves another helpers.py as helpers-1.py, and the eighth under a UUID. A browser or a
# file manager calls it "helpers (1).py".
COPY = re.compile(
    r"(?<=.)(?:-(\d{1,2})|-[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}| ?\((\d{1,3})\))$"
)
# What some system cannot hold in a path, or takes for a device.
UNSAFE = re.compile(r'[\0-\x1f<>:"|?*\\]|^/|[. ](/|$)|(^|/)(con|prn|aux|nul|(com|lpt)\d)([./]|$)')
IN_ZIP = re.compile(r".*\.zip/", re.I)
MAX_PATH_BYTES, MAX_DEPTH = 150, 12
LIBRARIES = {*sys.stdlib_module_names, "numpy", "tfcourse", "torch"}


def copy_number(name: str) -> int:
    """Which copy a file's name says that it is, or 0."""
    found = COPY.search(PurePosixPath(name).stem)
    return int(found[1] or found[2] or 8) if found else 0


def working_folder(code: Mapping[str, bytes], data: Mapping[str, bytes]) -> dict[str, bytes]:
    """One folder to run all of the code in, by relative paths that are safe on every system.

    Each folder that code may have run from is laid over the others, the likeliest on top.
    """
    code, data = ({n: f[n] for n in f if n.count("/") < MAX_DEPTH} for f in (code, data))
    files = _by_path(code, data)
    layout: dict[PurePosixPath, bytes] = {}
    for rank, home in enumerate(_homes(code, data)):
        for path, content in files.items():
            if home in path.parents:
                relative = path.relative_to(home)
                # mylib/random.py did not hide Python's random on the student's machine.
                if rank == 0 or not _hides_library(relative):
                    layout.setdefault(relative, content)
    return _writable(layout)


def original_name(name: str) -> str:
    """A file's name before it was copied or sent again."""
    path = PurePosixPath(name)
    stem = COPY.sub("", COPY.sub("", path.stem))  # a browser and then Canvas may each add to it
    return stem + path.suffix


def _path(name: str) -> PurePosixPath:
    """A zip stands for the folder that it was made from."""
    *folders, file = name.split("/")
    return PurePosixPath(*(original_name(f)[:-4] if is_zip(f) else f for f in folders), file)


def _hides_library(path: PurePosixPath) -> bool:
    return path.suffix == ".py" and path.parts[0].removesuffix(".py") in LIBRARIES


def _by_path(code: Mapping[str, bytes], data: Mapping[str, bytes]) -> dict[PurePosixPath, bytes]:
    """Each file under its own name, and a copy under its original's name too."""
    files = {_path(name): content for name, content in {**data, **code}.items()}
    present = set(files)
    for name, content in {**data, **code}.items():
        path = _path(name)
        original = PurePosixPath(original_name(path.name))
        # Code that was sent again replaces the old. But a folder's names are the student's own,
        # and data-1.csv may well belong beside data.csv.
        replaces = name in code and "/" not in name
        if (replaces or path.parent / original not in present) and not _hides_library(original):
            files[path.parent / original] = content
    return files


def _homes(code: Mapping[str, bytes], data: Mapping[str, bytes]) -> list[PurePosixPath]:
    """Those of notebooks, the latest first. Then those of scripts and zips, the outermost first."""
    latest_first = [_path(name) for name in reversed([*code])]
    notebooks = [path.parent for path in latest_first if path.suffix.lower() == ".ipynb"]
    # The inside of a package is not where its modules are imported from.
    packages = {_path(name).parent for name in [*code, *data] if name.endswith("/__init__.py")}
    others = [next((up for up in f.parents if up not in packages), f.parent) for f in latest_first]
    others += [_path(f"{found[0]}_").parent for name in data if (found := IN_ZIP.match(name))]
    others.sort(key=lambda folder: len(folder.parts))
    # An editor runs code from the top of its project.
    shared = [set(_path(name).parents) for name in [*code, *data]]
    top = sorted(set.intersection(*shared))[-1:] if shared else []
    return list(dict.fromkeys([*notebooks, *others, *top]))


def _writable(layout: Mapping[PurePosixPath, bytes]) -> dict[str, bytes]:
    """Of paths that clash, even if only where case is ignored, the first."""
    kept: dict[str, bytes] = {}
    is_file: dict[PurePosixPath, bool] = {}
    for path, content in layout.items():
        folded = PurePosixPath(str(path).casefold())
        if (
            len(str(path).encode()) <= MAX_PATH_BYTES
            and not UNSAFE.search(str(folded))
            and folded not in is_file
            and not any(map(is_file.get, folded.parents))
        ):
            kept[str(path)] = content
            is_file |= {folded: True, **dict.fromkeys(folded.parents, False)}
    return kept
