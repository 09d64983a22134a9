"""The landing page's live model, and the site's colours."""

import json
import re
import shutil
from dataclasses import replace

import nbformat
import numpy as np
import pytest
import torch
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from paths import ROOT
from safetensors import safe_open

from tfcourse import Transformer, trace
from tfcourse.figures import palette
from tfcourse.site import landing_cache, landing_model
from tfcourse.site.landing_text import course_sentences

PAGE = "chapters/welcome.html"
READ = 48  # how many characters the page gives the model
slow = pytest.mark.slow


class Stored:
    """The package's model, on the weights that a site serves."""

    def __init__(self, site):
        [self.path] = site.glob("_static/landing-*.safetensors")
        with safe_open(self.path, "pt") as file:
            self.facts = json.loads(file.metadata()["facts"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        self.characters = self.facts["characters"]
        self.model = Transformer(landing_model.RECIPE.config(len(self.characters))).eval()
        self.model.load_state_dict(
            {n: tensors[n] * tensors.get(f"{n}.scale", 1) for n in self.model.state_dict()}
        )

    def ids(self, text):
        return [self.characters.index(each) for each in text]

    @torch.no_grad()
    def run(self, text):
        """Probabilities, (time, vocab), and attention, (blocks, heads, queries, keys)."""
        traced = trace(self.model, torch.tensor([self.ids(text)]))
        return traced.logits[0].softmax(-1).numpy(), torch.cat([*traced.maps.values()]).numpy()


@pytest.fixture(scope="module")
def stored(site):
    return Stored(site)


@pytest.fixture
def page(phone, address):
    phone.goto(address + PAGE)
    phone.wait_for_selector(".tf-landing[data-ready]")
    return phone


def box(page):
    return page.locator("#tf-landing-text")


def assert_shows(page, stored, text, block=-1, head=-1):
    """The bars and the shading are those that the package gives for this text."""
    probabilities, attention = stored.run(text)
    read = "all => all.map(each => Number(each.style.getPropertyValue('--share')))"
    bars = page.locator(".tf-landing-next i").evaluate_all(read)
    offered = page.locator(".tf-landing-next button").evaluate_all("all => all.map(b => b.value)")
    np.testing.assert_allclose(bars, np.sort(probabilities[-1])[::-1][:5], atol=1e-4)
    np.testing.assert_allclose(bars, probabilities[-1, stored.ids(offered)], atol=1e-4)
    shares = attention[block, head, -1]
    shading = page.locator(".tf-read").evaluate_all(read)
    np.testing.assert_allclose(shading, shares / shares.max(), atol=1e-4)


@slow
def test_the_pages_forward_pass_is_the_packages(page, stored):
    text = " ".join(course_sentences(ROOT))[: stored.facts["context"]]
    steps = page.evaluate(
        """async ids => {
            const file = await fetch(document.querySelector(".tf-landing").dataset.weights);
            const model = new LandingModel(await file.arrayBuffer()), cache = model.newCache();
            return JSON.stringify(ids.map((id) => model.step(id, cache)));
        }""",
        stored.ids(text),
    )
    probabilities, attention = stored.run(text)
    assert len(json.loads(steps)) == len(text)
    for query, step in enumerate(json.loads(steps)):
        np.testing.assert_allclose(step["probabilities"], probabilities[query], atol=1e-4)
        np.testing.assert_allclose(step["attention"], attention[..., query, : query + 1], atol=1e-4)


@slow
def test_the_stored_model_has_learned_and_the_page_says_what_it_is(page, stored):
    text = " ".join(course_sentences(ROOT))
    held_out = "".join(each for each in text[-640:] if each in stored.characters)
    windows = [held_out[start : start + 64] for start in range(0, 576, 64)]
    likelihoods = [stored.run(each[:-1])[0][range(63), stored.ids(each[1:])] for each in windows]
    shares = np.unique(list(text), return_counts=True)[1] / len(text)
    by_frequency = -(shares * np.log(shares)).sum()
    assert -np.log(likelihoods).mean() < 2 / 3 * by_frequency
    facts = page.inner_text(".tf-landing-facts")
    assert f"{sum(each.numel() for each in stored.model.parameters()):,} parameters" in facts
    assert f"{stored.facts['seconds']:.0f} seconds" in facts


@slow
def test_it_works_by_keyboard_alone(page, stored):
    box(page).press("ControlOrMeta+a")
    page.keyboard.type("The Tok")
    assert_shows(page, stored, "the tok")
    suggestion = page.text_content(".tf-ghost")
    likeliest = stored.run(f"the tok{suggestion}")[0].argmax(-1)[6:-1]
    assert suggestion and stored.ids(suggestion) == likeliest.tolist()
    page.keyboard.press("Enter")
    assert box(page).input_value() == f"The Tok{suggestion}"
    page.keyboard.press("ControlOrMeta+z")
    assert suggestion not in box(page).input_value()

    box(page).fill("the tok")
    for key in ["Tab", "Enter", "Tab", "Tab"]:  # accept, then go to the second likeliest
        page.keyboard.press(key)
    second = page.evaluate("document.activeElement.value")
    for key in ["Enter", *["Tab"] * 4, "ArrowLeft"]:  # add it, then choose another head
        page.keyboard.press(key)
    assert box(page).input_value() == f"the tok{suggestion}{second}"
    assert_shows(page, stored, box(page).input_value(), head=-2)
    assert "Block 2, head 3" in page.inner_text("#tf-landing-attends")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_url("**/tokens.html")


@slow
def test_it_says_what_it_does_not_read(page, stored):
    family = "👩‍👩‍👧"
    long = "one token after another, " * 2000
    for typed, read, note in [
        (f"It’s{family}\n<b>é", "it's b", f"never seen: {family} < > é"),
        (long, long[-READ:], f"only the last {READ} characters"),
        (family * 2, "", "nothing to read"),
        ("", "", "Type something"),
    ]:
        box(page).fill(typed)
        assert note in page.inner_text("#tf-landing-note")
        assert page.text_content(".tf-landing-marks").startswith(typed)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        if read:
            assert_shows(page, stored, read)
        else:
            assert not page.locator(".tf-landing button:enabled, .tf-read").count()
            assert "%" not in page.inner_text(".tf-landing")


@slow
def test_there_is_no_accessibility_finding_of_any_severity(page):
    page.add_script_tag(path=ROOT / "node_modules" / "axe-core" / "axe.min.js")
    for theme, text in [("light", "a token 🙂 atten"), ("dark", "a token 🙂 atten"), ("dark", "")]:
        page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
        box(page).fill(text)
        found = page.evaluate("axe.run('.tf-landing')")["violations"]
        assert not [(each["id"], node["html"]) for each in found for node in each["nodes"]]


@slow
def test_the_page_is_light_and_no_other_loads_the_model(page, site, stored):
    page.wait_for_load_state("networkidle")
    sizes = dict(page.evaluate("performance.getEntries().map(e => [e.name, e.decodedBodySize])"))
    assert any(stored.path.name in name for name in sizes)
    assert sum(filter(None, sizes.values())) < 1_500_000
    assert stored.path.stat().st_size < 1_000_000
    assert "_static/landing" not in (site / "chapters" / "tokens.html").read_text("utf-8")


@slow
@pytest.mark.parametrize("lack", ["JavaScript", "server", "weights", "half of the weights"])
def test_a_sentence_stands_in_when_it_cannot_run(browser, site, address, stored, lack):
    cut = {"body": stored.path.read_bytes()[:60_000]}
    reply = {"status": 404} if lack == "weights" else cut
    with browser.new_context(java_script_enabled=lack != "JavaScript") as context:
        context.route("**/*.safetensors", lambda route: route.fulfill(**reply))
        page = context.new_page()
        page.goto((site / PAGE).as_uri() if lack == "server" else address + PAGE)
        cause = {"weights": "404", "half of the weights": "cut short"}.get(lack, "a web address")
        page.locator(".tf-landing-absent", has_text=cause).wait_for()
        assert not box(page).is_visible()
        assert page.get_by_role("link", name="Begin with chapter 1").is_visible()


def write_prose(root, sentences, *more_cells):
    (root / "chapters").mkdir(exist_ok=True)
    cells = [new_markdown_cell(" ".join(sentences)), *more_cells]
    nbformat.write(new_notebook(cells=cells), root / "chapters" / "one.ipynb")


def test_the_text_is_prose_alone(tmp_path):
    exercise = new_markdown_cell("This is an exercise's hint.", metadata={"tfcourse": {}})
    sentences = ["A *token* has\n[a vector](x.md).", "Call `softmax` on it now.", "It is $x$ long."]
    write_prose(tmp_path, sentences, exercise, new_code_cell("This cell holds some code."))
    assert course_sentences(tmp_path) == ["a token has a vector."]


def test_the_model_is_trained_again_for_new_code_or_much_new_text(tmp_path, monkeypatch):
    monkeypatch.setattr(landing_model, "RECIPE", replace(landing_model.RECIPE, steps=1, width=8))

    def model_for(first):
        write_prose(tmp_path, [f"This is sentence {n}." for n in range(first, first + 100)])
        return landing_cache.trained_model(tmp_path).read_bytes()

    # Small edits add up, because each is compared with the text that was trained on.
    original = model_for(0)
    assert model_for(0) == model_for(3) == original != (retrained := model_for(6))
    package = tmp_path / "tfcourse"
    shutil.copytree(ROOT / "tfcourse" / "model", package / "model")
    before = landing_cache.fingerprint(package)
    (package / "model" / "mlp.py").write_text("")
    after = landing_cache.fingerprint(package)
    assert before != after
    monkeypatch.setattr(landing_cache, "fingerprint", lambda: after)
    assert model_for(7) != retrained


def test_the_sites_colours_are_the_figures():
    css = (ROOT / "tfcourse" / "site" / "static" / "look.css").read_text("utf-8")
    colours = dict(re.findall(r"--tf-(\w+): (#\w+)", css))
    names = ["tokens", "position", "attention", "cross", "mlp", "norm", "neutral", "right", "wrong"]
    assert [colours[name] for name in names] == [getattr(palette, name.upper()) for name in names]
