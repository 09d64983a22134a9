"""Execute chapters again whenever the package changes, not only when they do."""

import hashlib
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

from tfcourse.utils.package import PACKAGE, package_files
from tfcourse.utils.progress import hide_bars

NEVER_RUN_BY_CHAPTERS = ("site", "authoring", "classroom")


def fingerprint(package: Path = PACKAGE) -> str:
    """A digest of everything, other than a chapter's own cells, that its outputs depend on."""
    digest = hashlib.sha256(f"{sys.version} {version('torch')} {version('numpy')}".encode())
    for name, data in package_files(NEVER_RUN_BY_CHAPTERS, package).items():
        digest.update(name.encode() + data)
    return digest.hexdigest()[:16]


def cache_folder(root: Path) -> Path:
    """Where executed chapters are kept. Every build of this checkout shares it."""
    return root / "_build" / ".jupyter_cache" / fingerprint()


def _use_cache(app: Sphinx, config: Config) -> None:
    current = cache_folder(Path(app.srcdir))
    for outdated in set(current.parent.glob("*/")) - {current}:
        shutil.rmtree(outdated, ignore_errors=True)
    config.nb_execution_cache_path = str(current)
    config.tfcourse_fingerprint = current.name
    hide_bars()  # kernels inherit this, so no bar is left in a page
    # A sum's rounding depends on how many threads share it, and nbval compares every digit shown.
    os.environ["OMP_NUM_THREADS"] = "1"


def setup(app: Sphinx) -> None:
    """Connect this part to the build."""
    app.add_config_value("tfcourse_fingerprint", "", "env")  # a change makes Sphinx reread pages
    app.connect("config-inited", _use_cache)
