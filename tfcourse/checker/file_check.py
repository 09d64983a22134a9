"""Check every answer in a saved file, as the grader would."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tfcourse.checker.files import decode, read_cells, written_files
from tfcourse.checker.isolation.sandbox import best_sandbox
from tfcourse.checker.isolation.supervisor import Limits, isolated
from tfcourse.checker.key import exercise_names, use_keys
from tfcourse.checker.marking import failed_to_load
from tfcourse.checker.result import Result
from tfcourse.checker.running import failure
from tfcourse.checker.submission import keys_named_in, mark_sources, read_sources
from tfcourse.utils.errors import UserError

MAX_NEIGHBOUR_BYTES = 100_000_000


def check_file(path: Path, seconds: float = Limits.seconds) -> list[Result]:
    """A result for each exercise that a notebook or script defines, in the file's order.

    The code runs in another process, in a copy of the files that it names.
    """
    # A class's folder may have exercises of its own.
    if (path.parent / "assignment.json").exists():
        use_keys(path.parent / "keys")
    cells = read_cells(path)
    keys = keys_named_in(cells)
    sources = list(read_sources(cells, path.name, keys))
    results = {}
    if any(source.names for source in sources):
        files = written_files(cells) | _loaded(path.parent, "\n".join(cells))
        files |= _neighbours(path.parent, "\n".join(cells))
        with isolated(keys, {}, files, Limits(seconds), best_sandbox()) as setting:
            results = mark_sources(sources, setting).results
    if not results:
        raise UserError(
            f"{path} has no answers: an answer is a function or class named after its exercise "
            f"(such as {', '.join(exercise_names()[-3:])})."
        )
    return list(results.values())


def _loaded(folder: Path, text: str) -> dict[str, bytes]:
    """What `load_answers` is given may be in any folder."""
    paths = [folder / each for each in re.findall(r"""load_answers\(r?["'](.{1,200}?)["']""", text)]
    return {path.name: path.read_bytes() for path in paths if path.is_file()}


def _neighbours(folder: Path, text: str) -> Iterable[tuple[str, bytes]]:
    """The files under a folder whose paths are named in some code, or in the code that it names."""
    waiting, remaining, size = [*folder.iterdir()], MAX_NEIGHBOUR_BYTES, 0
    while size != (size := len(text)):
        for path in (untried := waiting[:]):
            if not _is_named(path, text, folder):
                continue
            waiting.remove(path)
            with suppress(OSError):
                if path.is_dir() and not path.is_symlink():
                    waiting += (inside := [*path.iterdir()])
                    untried += inside
                elif path.is_file() and path.stat().st_size <= remaining:
                    remaining -= len(data := path.read_bytes())
                    text += decode(data) if path.suffix in (".py", ".ipynb") else ""
                    yield path.relative_to(folder).as_posix(), data


def _is_named(path: Path, text: str, folder: Path) -> bool:
    if path.name == "__init__.py" or path.parent == folder / "keys":
        return True
    name = path.stem if path.suffix == ".py" else path.name
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def unloadable(name: str, error: BaseException) -> Result:
    """The verdict on an answer whose definition raised an error."""
    return failed_to_load(name, failure(error, name))
