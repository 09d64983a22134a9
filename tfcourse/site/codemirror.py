"""CodeMirror for the pages: one small bundle, or without npm, its modules from a CDN."""

import gzip
import hashlib
import json
import shutil
from pathlib import Path

from sphinx.application import Sphinx

from tfcourse.site import assets

ENTRY = Path(__file__).with_name("static") / "codemirror.js"
_MODULE_FILES = {
    "@marijn/find-cluster-break": "src/index.js",
    "crelt": "index.js",
    "style-mod": "src/style-mod.js",
    "w3c-keyname": "index.js",
}


def publish(app: Sphinx) -> str:
    """Make the editor's module available, and return its address from `_static`."""
    root = Path(app.srcdir)
    packages = _packages(root)
    if app.config.tfcourse_assets == assets.CDN:
        # One address for each package, since CodeMirror breaks if it is loaded twice.
        imports = {
            name: f"{assets.CDN}/{name}@{version}/{_MODULE_FILES.get(name, 'dist/index.js')}"
            for name, version in packages.items()
        }
        app.add_js_file(None, body=json.dumps({"imports": imports}), type="importmap", priority=0)
        return ENTRY.name
    bundle = assets.run_node(root, "bundle.js", ENTRY.read_text(encoding="utf-8")).encode()
    folder = Path(app.outdir, "_static", "vendor", "codemirror")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    name = f"codemirror-{hashlib.sha256(bundle).hexdigest()[:12]}.js.gz"
    (folder / name).write_bytes(gzip.compress(bundle, mtime=0))
    licences = [
        f"{package}\n\n{path.read_text(encoding='utf-8')}"
        for package in packages
        for path in (root / "node_modules" / package).glob("LICENSE*")
    ]
    (folder / "LICENSE").write_text("\n\n".join(licences), encoding="utf-8")
    return f"vendor/codemirror/{name}"


def _packages(root: Path) -> dict[str, str]:
    """The locked version of each of CodeMirror's packages, and of those that they import."""
    locked = json.loads((root / "package-lock.json").read_text(encoding="utf-8"))["packages"]
    names = [name for name in assets.pinned_versions(root) if name.startswith("@codemirror/")]
    for name in names:
        needs = locked[f"node_modules/{name}"].get("dependencies", {})
        names += [each for each in needs if each not in names]
    return {name: locked[f"node_modules/{name}"]["version"] for name in names}
