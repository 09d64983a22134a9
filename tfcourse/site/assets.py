"""Third-party files for the pages: fetched with npm and served locally, or else from a CDN."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util import logging

CDN = "https://cdn.jsdelivr.net/npm"
SERVED = {
    "@huggingface/jinja": ["dist/index.js", "LICENSE"],
    "@huggingface/tokenizers": ["dist/tokenizers.min.mjs", "LICENSE"],
    "codejar": ["dist/codejar.js", "LICENSE"],
    "mathjax": ["es5/tex-chtml.js", "es5/output/chtml/fonts/woff-v2", "LICENSE"],
    "prismjs": ["components/prism-core.min.js", "components/prism-python.min.js", "LICENSE"],
    "pyodide": [
        "pyodide.mjs",
        "pyodide.asm.mjs",
        "pyodide.asm.wasm",
        "pyodide-lock.json",
        "python_stdlib.zip",
        "package.json",
    ],
    "wabt": ["index.js", "LICENSE"],
}

logger = logging.getLogger(__name__)


def pinned_versions(root: Path) -> dict[str, str]:
    """The version of each npm package that the pages use."""
    return json.loads((root / "package.json").read_text(encoding="utf-8"))["dependencies"]


def fetch(root: Path) -> str:
    """Make sure that node_modules holds the pinned packages. Returns why not, if it cannot."""
    if all(_installed(root, name) == pin for name, pin in pinned_versions(root).items()):
        return ""
    npm = shutil.which("npm")
    if npm is None:
        return "npm is not installed"
    command = [
        npm,
        "ci",
        "--include=dev",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--fetch-retries=1",
    ]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    return (
        f"`npm ci` failed ({done.stderr.strip().partition(chr(10))[0]})" if done.returncode else ""
    )


def _installed(root: Path, name: str) -> str | None:
    manifest = root / "node_modules" / name / "package.json"
    return (
        json.loads(manifest.read_text(encoding="utf-8"))["version"] if manifest.exists() else None
    )


def _choose_source(app: Sphinx, config: Config) -> None:
    root = Path(app.srcdir)
    asked = os.environ.get("TFCOURSE_ASSETS") == "cdn"
    obstacle = "TFCOURSE_ASSETS is cdn" if asked else fetch(root)
    if obstacle:
        logger.info(f"tfcourse: {obstacle}, so the pages will load their scripts from {CDN}.")
    config.tfcourse_assets = CDN if obstacle else "vendor"
    mathjax = f"mathjax@{pinned_versions(root)['mathjax']}"
    config.mathjax_path = f"{config.tfcourse_assets}/{mathjax}/es5/tex-chtml.js"
    # The menu offers renderers and speech tools that are not among the files we serve.
    config.mathjax3_config = {"options": {"enableMenu": False}}


def _copy(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.format != "html" or app.config.tfcourse_assets == CDN:
        return
    root = Path(app.srcdir)
    for name, pin in pinned_versions(root).items():
        for part in SERVED[name]:
            source = root / "node_modules" / name / part
            target = Path(app.outdir) / "_static" / "vendor" / f"{name}@{pin}" / part
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)


def setup(app: Sphinx) -> None:
    """Connect this part to the build."""
    app.add_config_value("tfcourse_assets", "", "html")
    app.connect("config-inited", _choose_source)
    app.connect("build-finished", _copy)
