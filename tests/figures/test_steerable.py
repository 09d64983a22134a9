"""The figures with controls: their arithmetic against the package's, and their controls."""

import pytest
import torch

import tfcourse
from tfcourse.figures import steer
from tfcourse.model.position import Rotary, Sinusoidal

pytestmark = pytest.mark.slow


@pytest.fixture
def show(phone):
    def show(figure):
        phone.set_content(figure._repr_html_())
        return phone

    return show


def compute(page, name, calls):
    script = """([name, calls]) => {
        const { arithmetic } = customElements.get("tf-steerable");
        return calls.map((call) => arithmetic[name](...call));
    }"""
    return page.evaluate(script, [name, calls])


def status(page):
    return page.get_by_role("status").last.inner_text()


def test_sinusoids(show):
    page = show(steer.sinusoids())
    scheme = Sinusoidal(tfcourse.Config(vocab=1, width=12, position_base=100))
    table = scheme.add(torch.zeros(64, 12).double(), torch.arange(64))
    calls = [[p, j, 12, 100] for p in range(64) for j in range(12)]
    assert compute(page, "sinusoid", calls) == pytest.approx(table.flatten().tolist())
    page.get_by_label("Position", exact=True).press("ArrowRight")
    assert "position 6" in status(page)
    page.get_by_label("Width", exact=True).press("Home")
    assert page.locator("circle").count() == 1


def test_rope(show):
    page = show(steer.rope())
    vectors = torch.tensor([[0.3, -1, 2, 0.5], [1, 0.2, -0.7, 0.9]], dtype=torch.float64)
    rotary = Rotary(tfcourse.Config(vocab=1, width=4, heads=1))
    q, k = rotary.rotation(torch.tensor([[9, 2]]), vectors.dtype)(vectors)[0, 0]
    assert compute(page, "score", [[*vectors.tolist(), 9, 2]]) == pytest.approx([float(q @ k)])
    before = status(page)
    page.get_by_label("Move both by").tap()
    assert status(page) != before
    assert status(page).split(":")[1] == before.split(":")[1]
    page.get_by_label("Key at", exact=True).click()
    assert status(page).split("score")[1] != before.split("score")[1]


def test_the_stream_does_what_its_caption_says(show):
    page = show(steer.stream())

    def size():
        return float(status(page).split()[-1].rstrip("."))

    step = page.get_by_label("Step", exact=True)
    step.press("Home")
    at_input = size()
    step.press("ArrowRight")
    assert size() != at_input
    page.get_by_label("Attention", exact=True).uncheck()
    assert size() == at_input
    page.get_by_label("Residual connections").uncheck()
    assert size() == 0
    page.get_by_label("Residual connections").check()
    page.get_by_label("Norms", exact=True).select_option("post")
    assert size() == 1


@pytest.mark.parametrize("family", ["encoder", "decoder", "encoder-decoder"])
def test_families(show, family):
    page, ids = show(steer.families()), torch.arange(5)[None]
    model = tfcourse.Transformer(tfcourse.Config(vocab=5, layers=1, family=family))
    source = {"source": ids[:, :4]} if family == "encoder-decoder" else {}
    maps = tfcourse.trace(model, ids, **source).maps
    page.get_by_label("Family", exact=True).select_option(family)
    last = family.split("-")[-1]
    for token in range(5):
        page.get_by_label("Token", exact=True).fill(str(token))
        read = sum(int((m[0, 0, token] > 0).sum()) for n, m in maps.items() if n.startswith(last))
        assert page.locator("polyline").count() == read


def test_ledger(show):
    page = show(steer.ledger())
    for name in ["gpt3", "gpt2-xl", "gpt2"]:
        page.get_by_label("Preset", exact=True).select_option(name)
        ledger = tfcourse.count_parameters(tfcourse.preset(name))
        assert f"Exactly {ledger.total:,} parameters. The rule gives {ledger.rule:,}" in status(
            page
        )
    sizes = {"layers": 3, "width": 64, "vocab": 29, "context": 7}
    untied = tfcourse.count_parameters(tfcourse.Config(**sizes, tie_output=False))
    assert compute(page, "ledger", [[{**sizes, "tied": False}]]) == [untied.items]
