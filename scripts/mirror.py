"""Copy the four models of the "Your model" page into a folder that a web server can publish."""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path

from tfcourse.analysis.catalogue import MODELS
from tfcourse.checkpoints.files import Checkpoint
from tfcourse.checkpoints.hub import PINNED


def mirror(folder: Path, place: Callable[[Path, Path], object] = shutil.copyfile) -> None:
    """Lay the files out as the hub does. `place` puts a downloaded file at its new path."""
    for model in MODELS.values():
        checkpoint, target = Checkpoint(model.name), folder / model.name / "resolve"
        (target := target / PINNED[model.name]).mkdir(parents=True, exist_ok=True)
        for file in model.files:
            place(checkpoint.need(file), target / file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    mirror(parser.parse_args().folder)
