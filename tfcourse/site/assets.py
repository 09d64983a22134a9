"""Third-party files for the pages: fetched with npm and served locally, or else from a CDN."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ExtensionError
from sphinx.util import logging

CDN = "https://cdn.jsdelivr.net/npm"
SERVED = {
    "@huggingface/jinja": ["dist/index.js", "LICENSE"],
    "@huggingface/tokenizers": ["dist/tokenizers.min.mjs", "LICENSE"],
    "mathjax": ["es5/output/chtml/fonts/woff-v2", "LICENSE"],
    "pyodide": ["package.json"],  # for its licence: python_files.py publishes the rest
    "wabt": ["index.js", "LICENSE"],
}

logger = logging.getLogger(__name__)


def pinned_versions(root: Path) -> dict[str, str]:
    """The version of each npm package that the pages use."""
    return _manifest(root)["dependencies"]


def _manifest(root: Path) -> dict[str, dict[str, str]]:
    return json.loads((root / "package.json").read_text(encoding="utf-8"))


def fetch(root: Path) -> str:
    """Make sure that node_modules holds the pinned packages. Returns why not, if it cannot."""
    pins = pinned_versions(root) | _manifest(root)["devDependencies"]
    if all(_installed(root, name) == pin for name, pin in pins.items()):
        return "" if shutil.which("node") else "Node.js is not installed"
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


def run_node(root: Path, script: str, request: object) -> str:
    """Give a request, as JSON, to one of the scripts in `node/`, and return what it prints."""
    command = ["node", str(Path(__file__).with_name("node") / script)]
    done = subprocess.run(
        command, cwd=root, input=json.dumps(request), capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise ExtensionError(
            f"Node.js failed to run {script}. With TFCOURSE_ASSETS=cdn the build needs no Node.js."
            f"\n{done.stderr[-2000:]}"
        )
    return done.stdout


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
    pins = pinned_versions(root)
    for name, parts in SERVED.items():
        for part in parts:
            source = root / "node_modules" / name / part
            target = Path(app.outdir) / "_static" / "vendor" / f"{name}@{pins[name]}" / part
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)


def setup(app: Sphinx) -> None:
    """Connect this part to the build."""
    app.add_config_value("tfcourse_assets", "", "html")
    app.connect("config-inited", _choose_source)
    app.connect("build-finished", _copy)
