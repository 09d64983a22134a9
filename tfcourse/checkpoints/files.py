"""A checkpoint's files, whether they are in a folder or on the hub."""

import re
from pathlib import Path

from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json

NameOrPath = str | Path
WEIGHTS = "model.safetensors"


class Checkpoint:
    """A folder, or else the name of a model on the hub."""

    def __init__(self, place: NameOrPath, revision: str | None = None) -> None:
        self.name, self.revision = str(place), revision
        path = Path(place).expanduser()
        self.folder = path if self.name and path.is_dir() else None
        if self.folder is None and path.is_file():
            raise UserError(f"{place} is a file: give the folder that holds its config.json.")
        if self.folder is None and (isinstance(place, Path) or re.match(r"[./~]|.*\\", self.name)):
            raise UserError(f"There is no folder {self.name!r}.")

    def find(self, file: str) -> Path | None:
        """Where a file is on this machine, after any download. None if there is no such file."""
        if self.folder is not None:
            return self.folder / file if (self.folder / file).is_file() else None
        from tfcourse.checkpoints import hub

        path = hub.fetch(self.name, self.revision or hub.PINNED.get(self.name, "main"), file)
        if path is not None:
            self.revision = path.parent.name  # so that every file comes from one commit
        return path

    def optional(self, file: str) -> Path | None:
        """As `find`, for a file whose absence cannot be confirmed without a network."""
        if self.folder is not None:
            return self.find(file)
        from tfcourse.checkpoints.hub import Unreachable

        try:
            return self.find(file)
        except Unreachable:
            return None

    def need(self, file: str) -> Path:
        """As `find`, for a file that must be there."""
        if (path := self.find(file)) is None:
            raise UserError(f"{self.name} has no {file}.")
        return path

    def weight_files(self) -> list[Path]:
        """The one safetensors file, or all of its shards."""
        if single := self.optional(WEIGHTS):
            return [single]
        if index := self.optional(f"{WEIGHTS}.index.json"):
            shards = read_json(index).get("weight_map")
            if not isinstance(shards, dict) or not all(map(_plain_name, shards.values())):
                raise UserError(f"{index} should have a weight_map of the files beside it.")
            return [self.need(shard) for shard in sorted(set(shards.values()))]
        if single := self.find(WEIGHTS):  # with no network, this says so
            return [single]
        raise UserError(
            f"{self.name} has no {WEIGHTS}, and weights in a pickle such as pytorch_model.bin are "
            "never loaded, because opening one can run any code."
        )


def _plain_name(file: object) -> bool:
    return isinstance(file, str) and Path(file).name == file
