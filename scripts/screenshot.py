"""Take the README's picture from the built site: a wrong answer, checked in the page."""

from pathlib import Path

from browsing import chromium, serving, write

ROOT = Path(__file__).resolve().parents[1]
ANSWER = """\
import numpy as np

def causal_mask(queries, keys):
    return np.tri(queries, keys, dtype=bool)"""


def main() -> None:
    """Write docs/screenshot.png."""
    with serving(ROOT / "_build" / "html") as site, chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 760}, color_scheme="light")
        page.goto(f"{site}chapters/attention.html")
        cell = page.locator("#answer-causal_mask")
        write(cell, ANSWER)
        cell.locator(".tf-run").click()
        cell.locator("[data-status=wrong]").first.wait_for(timeout=20_000)
        top = page.locator("#exercise-causal_mask").evaluate(
            "e => e.getBoundingClientRect().top + scrollY"
        )
        page.evaluate("top => scrollTo({top: top - 64, behavior: 'instant'})", top)
        page.screenshot(path=ROOT / "docs" / "screenshot.png")


if __name__ == "__main__":
    main()
