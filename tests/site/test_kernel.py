"""The page's WebAssembly kernel, in a browser, against NumPy in float64."""

import json
from pathlib import Path

import pytest
from answers import EXERCISES

pytestmark = pytest.mark.slow
EXTENSION = """export default async ({ pyodide, importModule }) => async ({ code, addresses }) => {
    if (addresses) await (await importModule(addresses.kernel)).installKernel(pyodide, addresses);
    return pyodide.runPython(code);
};"""
START = """([source, code]) => {
    const { address, settings, startPython } = tfcourse;
    const wabt = address(`${settings.packages.wabt}index.js`);
    const addresses = { kernel: address("kernel.js"), wat: address("kernel.wat"), wabt };
    window.worker = startPython({ extension: URL.createObjectURL(new Blob([source])) });
    return worker.ask({ code, addresses });
}"""


@pytest.fixture(scope="module")
def in_page(browser, address):
    """Call a function of kernel_cases.py."""
    cases = Path(__file__).with_name("kernel_cases.py").read_text("utf-8")
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{address}chapters/welcome.html")
        page.evaluate(START, [EXTENSION, cases])

        def call(function, *arguments):
            code = f"import json; json.dumps({function}(*{arguments!r}))"
            return json.loads(page.evaluate("(code) => worker.ask({ code })", code))

        yield call


@pytest.mark.parametrize(
    ("cases", "calls", "error"),
    [
        ("projections", 1, 2**-14),  # the inputs are rounded to 15 bits and a sign
        ("attention_products", 1, 1e-6),
        ("other_products", 0, 1e-6),
    ],
)
def test_products_are_right_in_any_shape(in_page, cases, calls, error):
    results = in_page(cases)
    good = {name for name, got in results.items() if got["error"] < error and got["calls"] == calls}
    assert good and {name: results[name] for name in results.keys() - good} == {}


def test_nan_and_infinity_reach_all_of_their_own_tokens_outputs_and_no_others(in_page):
    expected = [True, False, True, True, True, False]
    assert in_page("finite_outputs") == {"nan": expected, "inf": expected, "-inf": expected}


@pytest.mark.parametrize(
    ("name", "products"),
    [("attention", 2), ("biased_attention", 2), ("feed_forward", 2), ("gated_mlp", 3)],
)
def test_every_right_answer_gives_what_it_does_on_plain_arrays(in_page, name, products):
    exercise = EXERCISES[name]
    results = in_page("answers", name, [exercise.solution_source, *exercise.other_sources])
    assert all(result["error"] < 1e-3 for result in results), results
    assert results[0]["calls"] == products
