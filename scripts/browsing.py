"""The built site in a real browser, for the tests, the benchmark and the README's picture."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, sync_playwright

_PASTE = """(editor, code) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", code);
    editor.dispatchEvent(new ClipboardEvent("paste", {clipboardData, cancelable: true}));
}"""
_WEIGHT = """performance.getEntries().filter((entry) => entry.name.startsWith("http"))
    .reduce((sum, entry) => sum + (entry.decodedBodySize ?? 0), 0)"""
NO_CHROMIUM = "There is no browser: put Chromium on the PATH, or set CHROMIUM."


class QuietHandler(SimpleHTTPRequestHandler):
    """Serves files, and logs nothing."""

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving(site: Path, handler_class: type[QuietHandler] = QuietHandler) -> Iterator[str]:
    """Serve a folder on loopback, under a sub-path as on GitHub Pages, and give its address."""
    handler = partial(handler_class, directory=str(site.parent))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        finally:
            server.shutdown()


def find_chromium() -> str | None:
    """The browser that CHROMIUM names, or else the system's."""
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    """That browser, running."""
    if (path := find_chromium()) is None:
        raise SystemExit(NO_CHROMIUM)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def weigh(page: Page, address: str) -> int:
    """Open a page, and count the bytes that it fetches from a server that compresses nothing."""
    page.goto(address)
    page.wait_for_selector(".tf-live:not(:has(.tf-editor))", state="detached")
    page.wait_for_load_state("networkidle")
    page.evaluate("document.fonts.ready")
    return page.evaluate(_WEIGHT)


def write(cell: Locator, code: str) -> None:
    """Replace a cell's code, by pasting over it."""
    editor = cell.locator(".tf-editor")
    editor.click()
    editor.press("ControlOrMeta+a")
    editor.evaluate(_PASTE, code)
