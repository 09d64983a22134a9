"""The website in a real browser."""

import pytest
from browsing import weigh
from live import violations
from paths import NOTEBOOKS, ROOT

pytestmark = pytest.mark.slow
PAGES = [
    *(f"chapters/{path.stem}" for path in [*NOTEBOOKS, *sorted(ROOT.glob("chapters/*.md"))]),
    "reference/api",
    "reference/progress",
]


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_light_and_fits_a_phone_and_its_math_renders(phone, address, name):
    assert 100_000 < weigh(phone, f"{address}{name}.html") < 1_500_000
    assert phone.locator("article .math:not(:has(mjx-container)), mjx-merror").count() == 0
    assert "$" not in phone.inner_text("article")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_phone_menu_leads_to_another_chapter(phone, address):
    phone.goto(address)
    phone.locator(".primary-toggle:visible").click()
    phone.get_by_role("link", name="3. Position").locator("visible=true").first.click()
    phone.wait_for_url("**/position.html")
    assert "Position" in phone.inner_text("article h1")


def test_hints_unfold_one_at_a_time_and_the_solution_stays_closed(phone, address):
    phone.goto(f"{address}chapters/position.html")
    exercise = phone.locator("section.tf-exercise", has=phone.locator("#exercise-rope"))
    assert exercise.locator("summary:visible").all_inner_texts() == ["Hint 1 of 3", "Solution"]
    exercise.get_by_text("Hint 1 of 3").click()
    assert "Hint 2 of 3" in exercise.inner_text()
    assert "Hint 3 of 3" not in exercise.inner_text()
    assert "turned[" not in exercise.inner_text()


def test_search_finds_a_chapter(phone, address):
    phone.goto(f"{address}chapters/tokens.html")
    phone.keyboard.press("ControlOrMeta+k")
    phone.keyboard.type("equivariance\n")
    phone.wait_for_selector("#search-results li a[href*='position.html']")
    phone.wait_for_load_state("networkidle")
    assert "Position" in phone.inner_text("#search-results")


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("name", PAGES)
def test_no_serious_accessibility_finding(phone, address, name, theme):
    phone.emulate_media(color_scheme=theme)
    phone.set_viewport_size({"width": 390 if theme == "dark" else 1400, "height": 800})
    phone.goto(f"{address}{name}.html", wait_until="networkidle")
    phone.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
    allowed = () if name in ("chapters/welcome", "reference/progress") else ("minor", "moderate")
    assert not [each for each in violations(phone) if each[0] not in allowed]


def test_every_icon_still_has_its_glyph(phone, address):
    phone.goto(f"{address}chapters/position.html")
    glyph = "icons => icons.map(icon => getComputedStyle(icon, ':before').content)"
    glyphs = phone.locator(".fa-solid").evaluate_all(glyph)
    assert glyphs and "none" not in glyphs
