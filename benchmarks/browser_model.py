"""The models of the "Your model" page in Chromium: speed, perplexity and memory. See docs/int8.md.

Usage: browser_model.py [SITE], where SITE is a site that was built with its solutions.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch
from browsing import chromium, serving
from mirror import mirror
from playwright.sync_api import Browser, Page
from timing import ratios, spread

import tfcourse
from tfcourse.analysis.catalogue import MODELS
from tfcourse.analysis.roles import parts_of
from tfcourse.authoring import load_exercises
from tfcourse.checkpoints.files import Checkpoint
from tfcourse.site.passages import course_passages

ROOT = Path(__file__).resolve().parents[1]
HELPERS, RIVALS = ROOT / "benchmarks" / "browser", ROOT / "_build" / "rivals"
TITLE = "SmolLM2"
PROMPT, NEW, ROUNDS = 64, 33, 5
WINDOW, WINDOWS = 256, 12
QUESTION = (
    "I am learning how a transformer works, one part at a time. Please explain, slowly and in "
    "plain words, what attention does and why a model needs many heads."
)
# The page's limits for each task: the tokens that it reads, and those that it writes.
LIMITS = {"chat": (400, 120), "continue": (400, 40), "search": (256, 0), "translate": (400, 200)}
OURS, WIDE, NUMPY = "The page, 8 bits", "The same, with float64 answers", "float32 NumPy"
# Every part then works in float64, whatever it is handed.
IN_FLOAT64 = """
import numpy as np
_solution = {name}
def {name}(*given, **named):
    floats = lambda x: isinstance(x, np.ndarray) and x.dtype.kind == "f"
    return _solution(*[x * np.float64(1) if floats(x) else x for x in given], **named)
"""


def prepare_rivals(checkpoint: Path) -> None:
    """Install them, and convert the model for them, unless that is done."""
    recipe = ["package.json", "package-lock.json", "requirements.txt", "rival_weights.py"]
    stamp, wanted = RIVALS / "recipe", b"".join((HELPERS / name).read_bytes() for name in recipe)
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    shutil.rmtree(RIVALS, ignore_errors=True)
    RIVALS.mkdir(parents=True)
    for name in recipe:
        shutil.copy(HELPERS / name, RIVALS)
    environment = os.environ | {"PYTHONPATH": "python", "ORT_DISABLE_TELEMETRY": "1"}
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target=python"]
    for command in [
        ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"],
        [*pip, "-r", "requirements.txt"],
        [sys.executable, "rival_weights.py", str(checkpoint), "."],
    ]:
        done = subprocess.run(command, cwd=RIVALS, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    stamp.write_bytes(wanted)


@contextmanager
def served(site: Path) -> Iterator[str]:
    """The address of a folder with the site, a mirror of the hub, the rivals and the helpers."""
    links = {"site": site, "rivals": RIVALS, "helpers": HELPERS}
    with tempfile.TemporaryDirectory() as temporary:
        mirror(Path(temporary, "hub"), os.symlink)
        for name, target in links.items():
            Path(temporary, name).symlink_to(target)
        with serving(Path(temporary, "site")) as address:
            yield address.removesuffix("site/")


def your_model(browser: Browser, address: str, site: Path, extended: bool = False) -> Page:
    """The page, set to download from the mirror. `extended` lets its worker run in_worker.py."""
    page = browser.new_page()
    settings = (site / "_static" / "models.js").read_text("utf-8")
    script = f"{settings}tfcourse.models.hub = '{address}hub/';"
    page.route("**/_static/models.js*", lambda route: route.fulfill(body=script))
    if extended:
        extension = HELPERS / "extension.js"
        page.route("**/_static/model-worker.js", lambda route: route.fulfill(path=extension))
    page.goto(f"{address}site/reference/progress.html")
    return page


def call(page: Page, module: str, function: str, *arguments: Any) -> Any:
    """Call a function of one of the helpers' scripts, in a page."""
    code = (
        "async ([module, name, given]) => (await import(`/helpers/${module}.js`))[name](...given)"
    )
    return page.evaluate(code, [module, function, list(arguments)])


def float64_answers() -> dict[str, dict[str, str]]:
    """The solutions, widened, as the browser stores answers."""
    exercises = load_exercises(ROOT / "exercises")
    sources = {name: exercises[name].solution_source for name in parts_of(MODELS[TITLE].design)}
    return {
        name: {"code": source + IN_FLOAT64.format(name=name), "status": "passed"}
        for name, source in sources.items()
    }


def speed(page: Page, rivals: Page) -> None:
    """Greedy tokens after one prompt. The ways take turns, after a round to warm up."""
    tokenizer = tfcourse.load_tokenizer(MODELS[TITLE].name)
    prompt = tokenizer.chat([{"role": "user", "content": QUESTION}]).tolist()
    assert len(prompt) == PROMPT, len(prompt)
    text = tokenizer.backend.decode(prompt, skip_special_tokens=False)

    def ours(saved: dict[str, dict[str, str]]) -> dict[str, Any]:
        parts = call(page, "ours", "use", saved)
        assert {name for name in parts if parts[name] == "yours"} == set(saved), parts
        return call(page, "ours", "int8", prompt, NEW)

    ways: dict[str, Callable[[], dict[str, Any]]] = {
        OURS: partial(ours, {}),
        WIDE: partial(ours, float64_answers()),
        "wllama": partial(call, rivals, "rivals", "wllama", text, NEW),
        "onnxruntime-web": partial(call, rivals, "rivals", "onnx", prompt, NEW),
        NUMPY: partial(call, page, "ours", "float32", prompt, NEW),
    }
    for name, way in ways.items():
        written = way()["written"]
        print(f"{name}: {written if isinstance(written, str) else tokenizer.decode(written)!r}")
    reading: dict[str, list[float]] = {name: [] for name in ways}
    writing: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, way in ways.items():
            first, *later = way()["seconds"]
            assert len(later) == NEW - 1, f"{name} wrote {len(later) + 1} tokens"
            reading[name].append(first)
            writing[name].append((later[-1] - first) / len(later))
    print(f"\n{'':<32}{'tokens a second':>24}{f'seconds for {PROMPT} tokens':>26}")
    for name in ways:
        rates = spread([1 / seconds for seconds in writing[name]])
        print(f"{name:<32}{rates:>24}{spread(reading[name], 2):>26}")
    fastest = list(map(min, writing["wllama"], writing["onnxruntime-web"]))
    for name in (OURS, WIDE):
        print(f"\n{name}")
        for label, theirs, own in [
            ("decoding, in times float32 NumPy (target 2)", writing[NUMPY], writing[name]),
            ("decoding, in times the faster rival (target 0.7)", fastest, writing[name]),
            ("the prompt, in times float32 NumPy (target 3)", reading[NUMPY], reading[name]),
        ]:
            print(f"  {label:<50}{spread(ratios(theirs, own), 2)}")


@torch.no_grad()
def perplexity(page: Page) -> None:
    """On the course's own prose, against the package's float32 model in PyTorch."""
    name, text = MODELS[TITLE].name, " ".join(each["text"] for each in course_passages(ROOT))
    windows = tfcourse.load_tokenizer(name).encode(text)[: WINDOWS * WINDOW].view(WINDOWS, -1)
    model, cross_entropy = tfcourse.load(name), torch.nn.functional.cross_entropy
    losses = [cross_entropy(model(ids[None, :-1])[0], ids[1:]).item() for ids in windows]
    exact = math.exp(sum(losses) / WINDOWS)
    ours = math.exp(sum(call(page, "ours", "loss", ids) for ids in windows.tolist()) / WINDOWS)
    print(f"\nPerplexity over {windows.numel()} tokens: {ours:.2f}, and {exact:.2f} in float32")
    print(f"  a difference of {ours / exact - 1:+.2%} (target 2%)", flush=True)


@contextmanager
def watching_memory(browser: Browser) -> Iterator[Callable[[], tuple[float, float]]]:
    """Gives the most megabytes so far of the tab's process, with its worker: private and resident.

    The second includes Chromium's own code, which all of its processes share. Linux only.
    """
    running = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    tabs = [psutil.Process(each["id"]) for each in running if each["type"] == "renderer"]
    private, resident, done = [0], [0], threading.Event()

    def sample() -> None:
        while not done.wait(0.01):
            for tab in tabs:
                with suppress(psutil.NoSuchProcess):  # Chromium's spare one
                    used = tab.memory_info()
                    private.append(used.rss - used.shared)
                    resident.append(used.rss)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield lambda: (max(private) / 1e6, max(resident) / 1e6)
    finally:
        done.set()


def memory(address: str, site: Path) -> None:
    """Each model in a new browser, from its download to the heaviest thing that the page allows."""
    print("\nPeak MB, private and then resident (target 600)")
    print(f"{'':<12}{'the page':>12}{'loaded':>12}{'in use':>12}{'seconds to open':>17}")
    for title, model in MODELS.items():
        with chromium() as browser:
            page = your_model(browser, address, site)
            with watching_memory(browser) as peak:
                page.wait_for_timeout(100)
                before, seconds, loaded = peak(), call(page, "ours", "open", title), peak()
                call(page, "ours", "heaviest", model.task, *LIMITS[model.task])
                row = "".join(f"{a:>7.0f}{b:>5.0f}" for a, b in (before, loaded, peak()))
                print(f"{title:<12}{row}{seconds:>17.1f}", flush=True)


def main() -> None:
    """Print the tables."""
    site = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "_build" / "html"
    checkpoint = Checkpoint(MODELS[TITLE].name)
    with served(site) as address:
        settings = checkpoint.need("config.json")
        prepare_rivals(settings.parent)
        with chromium() as browser:
            print(f"Chromium {browser.version}")
            page, rivals = your_model(browser, address, site, extended=True), browser.new_page()
            call(page, "ours", "open", TITLE)
            rivals.goto(f"{address}helpers/")
            call(rivals, "rivals", "open", json.loads(settings.read_text("utf-8")))
            speed(page, rivals)
            perplexity(page)
        memory(address, site)


if __name__ == "__main__":
    main()
