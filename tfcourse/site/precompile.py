"""Compile what the page imports as it starts. This runs in Pyodide, whose bytecode is its own.

Each function reads from /archives, and writes bytecode.zip there under the sources' names.
"""

import importlib.util
import marshal
import site
import sys
import sysconfig
import zipfile
from collections.abc import Mapping
from pathlib import Path

ARCHIVES = Path("/archives")
STARTING = ("tfcourse.checker.live_cell", "tfcourse.workshop.page")
FIRST_CHECK = ("numpy.random", "numpy.ma", "_ast_unparse", "encodings.utf_8_sig")


def libraries() -> None:
    """The modules of the standard library and of NumPy that those are seen to import."""
    packages = site.getsitepackages()[0]
    for name in ("numpy.zip", "package.zip"):
        zipfile.ZipFile(ARCHIVES / name).extractall(packages)
    importlib.invalidate_caches()
    for name in STARTING + FIRST_CHECK:
        importlib.import_module(name)
    imported = {getattr(module, "__file__", None) for module in sys.modules.values()}
    stdlib = next(path for path in sys.path if path.endswith(".zip"))
    sources = {}
    for archive, folder, home in [
        (zipfile.ZipFile(stdlib), stdlib, sysconfig.get_path("stdlib")),
        (zipfile.ZipFile(ARCHIVES / "numpy.zip"), packages, packages),
    ]:
        for name in archive.namelist():
            if name.endswith(".py") and f"{folder}/{name}" in imported:
                sources[name] = (f"{home}/{name}", archive.read(name))
    _write(sources)


def package() -> None:
    """This package's modules."""
    archive = zipfile.ZipFile(ARCHIVES / "package.zip")
    _write(
        {
            name: (f"{site.getsitepackages()[0]}/{name}", archive.read(name))
            for name in archive.namelist()
            if name.endswith(".py")
        }
    )


def _write(sources: Mapping[str, tuple[str, bytes]]) -> None:
    """`sources` gives each one's path in the page, and its text."""
    unchecked = (1).to_bytes(4, "little")  # never compared with a source's date or hash
    with zipfile.ZipFile(ARCHIVES / "bytecode.zip", "w") as archive:
        for name, (path, source) in sources.items():
            header = importlib.util.MAGIC_NUMBER + unchecked + importlib.util.source_hash(source)
            code = compile(source, path, "exec", dont_inherit=True)
            archive.writestr(name, header + marshal.dumps(code))
