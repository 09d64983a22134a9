"""Take the README's picture from the built site: SmolLM2 with a mistake, and without it."""

from pathlib import Path

from browsing import chromium, serving

from tfcourse.authoring import load_exercises

ROOT = Path(__file__).resolve().parents[1]
CHAPTERS = ("tokens", "attention", "position", "block")
STORE = """([name, code, status]) =>
    tfcourse.storage.set(`answer-${name}`, { code, status, edited: Date.now() })"""


def main() -> None:
    """Write docs/screenshot.png. The model comes from wherever the site was built to fetch it."""
    exercises = load_exercises(ROOT / "exercises")
    unscaled = next(each for each in exercises["attention"].mistakes if each.id == "unscaled")
    with serving(ROOT / "_build" / "html") as site, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 1100}, color_scheme="light")
        page.goto(f"{site}reference/progress.html")
        for name, exercise in exercises.items():
            if exercise.chapter in CHAPTERS:
                page.evaluate(STORE, [name, exercise.solution_source, "passed"])
        page.evaluate(STORE, ["attention", unscaled.source, "wrong"])
        page.get_by_label("Also run a copy").check()
        page.get_by_label("Your message").fill("In one sentence, why is the sky blue?")
        page.locator(".tf-model .tf-run").click()
        page.locator(".tf-model-wrong-copy summary").wait_for(timeout=600_000)
        page.evaluate("scrollTo({top: 0, behavior: 'instant'})")
        page.screenshot(path=ROOT / "docs" / "screenshot.png")


if __name__ == "__main__":
    main()
