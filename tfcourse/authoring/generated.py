"""Work out which generated files are stale, and what they should hold."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from tfcourse.authoring.cells import fill_cells, holds_answers
from tfcourse.authoring.chapters import read_chapter
from tfcourse.authoring.exercise import load_exercises
from tfcourse.authoring.keys import build_key, same_key
from tfcourse.authoring.repository import configured_repository
from tfcourse.checker.key import Key
from tfcourse.utils.atomic import replace_file

KEYS = Path("tfcourse", "checker", "keys")


def stale_files(root: Path) -> dict[Path, str | None]:
    """The new text of each stale key or chapter in a checkout, or None for one to delete."""
    folder = root / KEYS
    keys = {name: build_key(each) for name, each in load_exercises(root / "exercises").items()}
    stale: dict[Path, str | None] = {p: None for p in folder.glob("*.json") if p.stem not in keys}
    for name, key in keys.items():
        path, text = folder / f"{name}.json", key.to_json()
        if not (path.exists() and _still_holds(path, text)):
            stale[path] = text
    repository = configured_repository(root)
    for path in sorted((root / "chapters").glob("*.ipynb")):
        read_chapter(path)  # so that a damaged one is refused by name
        old = path.read_text(encoding="utf-8-sig")
        if (new := fill_cells(old, keys, repository)) != old:
            stale[path] = new
    return stale


def keep_answers(root: Path, chapters: Iterable[Path]) -> list[Path]:
    """Copy each chapter that has been worked in to my-answers/, before it is rewritten."""
    keys = {}
    for path in (root / KEYS).glob("*.json"):
        with suppress(ValueError, TypeError, KeyError):  # a damaged key is about to be replaced
            keys[path.stem] = Key.from_json(path.read_text(encoding="utf-8"))
    copies = []
    for path in chapters:
        if holds_answers(path.read_text(encoding="utf-8-sig"), keys):
            candidates = (root / "my-answers" / f"{path.stem}-{n}.ipynb" for n in count(1))
            copies.append(next(copy for copy in candidates if not copy.exists()))
            replace_file(copies[-1], path.read_bytes())
    return copies


def _still_holds(stored: Path, fresh: str) -> bool:
    try:
        return same_key(Key.from_json(stored.read_text(encoding="utf-8")), Key.from_json(fresh))
    except (ValueError, TypeError, KeyError):  # damaged, or written before a field was added
        return False
