"""Weigh each built chapter before its first Run, and time runs in Chromium over loopback."""

import statistics
import sys
from pathlib import Path

from browsing import chromium, serving
from playwright.sync_api import Browser

ROOT = Path(__file__).resolve().parents[1]
WEIGH = """performance.getEntries().reduce((sum, entry) => sum + (entry.decodedBodySize ?? 0), 0)"""
TIME_A_RUN = """async () => {
    const button = document.querySelector(".tf-run"), started = performance.now();
    await button.onclick();
    return performance.now() - started;
}"""


def measure(browser: Browser, address: str) -> tuple[float, float, float]:
    """Uncompressed megabytes, seconds for the first run, and milliseconds for a later one."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(address, wait_until="networkidle")
        weight = page.evaluate(WEIGH)
        first, *later = (page.evaluate(TIME_A_RUN) for _ in range(6))
        if page.locator(".tf-error").count():
            sys.exit(f"{address}: {page.inner_text('.tf-error')}")
    return weight / 1e6, first / 1000, statistics.median(later)


def main() -> None:
    """Print the table."""
    with serving(ROOT / "_build" / "html") as site, chromium() as browser:
        print(f"{'chapter':<14}{'MB':>6}{'first run, s':>14}{'later, ms':>11}")
        for path in sorted((ROOT / "chapters").glob("*.ipynb")):
            weight, first, later = measure(browser, f"{site}chapters/{path.stem}.html")
            print(f"{path.stem:<14}{weight:>6.2f}{first:>14.1f}{later:>11.0f}", flush=True)


if __name__ == "__main__":
    main()
