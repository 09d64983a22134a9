"""Keep the landing page's model between builds, since training it takes a while."""

import hashlib
import shutil
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from sphinx.util import logging

from tfcourse.site.landing_text import course_sentences
from tfcourse.utils.atomic import replace_files
from tfcourse.utils.package import PACKAGE

SOURCES = ("model/*.py", "training/*.py", "site/landing_model.py")
# Mending a sentence should not cost an author a training run. What the page says about the model
# is stored with its weights, so it stays true.
MAX_CHANGED_SHARE = 0.1

logger = logging.getLogger(__name__)


def fingerprint(package: Path = PACKAGE) -> str:
    """A digest of the code and the settings that make the model."""
    digest = hashlib.sha256(version("torch").encode())
    for pattern in SOURCES:
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def trained_model(root: Path) -> Path:
    """The model's file. Every build of this checkout shares it."""
    folder = root / "_build" / ".landing" / fingerprint()
    model, text = folder / "model.safetensors", folder / "sentences.txt"
    sentences = course_sentences(root)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "lock"):
        if model.exists() and text.exists():
            changed = len(set(text.read_text(encoding="utf-8").splitlines()) ^ set(sentences))
            if changed <= MAX_CHANGED_SHARE * len(sentences):
                logger.info(
                    f"tfcourse: keeping the landing page's model. Since it was trained, {changed} "
                    f"sentences have come or gone. To train it again, delete {folder.parent}."
                )
                return model
        from tfcourse.site.landing_model import train  # only now is PyTorch needed

        logger.info("tfcourse: training the landing page's model.")
        weights = train(" ".join(sentences))
        for outdated in folder.parent.glob("*/"):
            shutil.rmtree(outdated)
        replace_files({model: weights, text: "\n".join(sentences).encode()})
    return model
