"""The Python workers that pages start, under the servers and failures that they meet."""

from pathlib import Path

import pytest
from browsing import QuietHandler, serving, write
from live import answer, open_cell, output

pytestmark = pytest.mark.slow
EXTENSION = """export default async ({ pyodide, importModule }) =>
  async ({ code, blob, module }, emit) => {
    if (module) return Object.keys(await importModule(module));
    if (blob) {
        pyodide.FS.mkdir("/blobs");
        const blobs = [{ name: "a", data: blob }];
        pyodide.FS.mount(pyodide.FS.filesystems.WORKERFS, { blobs }, "/blobs");
    }
    await new Promise((done) => setTimeout(done, blob ? 50 : 0));
    emit(code);
    return pyodide.runPython(code);
};"""
CONVERSATION = """async (source) => {
    const extension = URL.createObjectURL(new Blob([source]));
    const shares = [], events = [];
    const python = tfcourse.startPython({ extension, onProgress: (share) => shares.push(share) });
    const ask = (message) => python.ask(message, (event) => events.push(event))
        .catch((error) => `rejected: ${error.message}`);
    const { packages } = tfcourse.settings;
    const replies = await Promise.all([
        { code: "text = open('/blobs/a').read()", blob: new Blob(["kept"]) },
        { code: "1 / 0" },
        { code: "import tfcourse.workshop.page; text" },
        { code: "import numpy as n; float(n.linalg.norm(n.fft.fft(n.random.permutation(1) + 3)))" },
        { module: tfcourse.address(`${packages["@huggingface/jinja"]}dist/index.js`) },
        { code: "import os; os._exit(1)" },
        { code: "'never run'" },
    ].map(ask));
    return { replies, events, shares, later: await ask({ code: "1" }) };
}"""


def test_an_extension_answers_in_order_until_its_python_crashes(browser, address):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{address}chapters/welcome.html")
        got = page.evaluate(CONVERSATION, EXTENSION)
    _, error, text, norm, exported, crash, pending = got["replies"]
    assert error.startswith("rejected") and "ZeroDivisionError" in error
    assert (text, norm) == ("kept", 3)
    assert "Template" in exported
    assert all("rejected: Python crashed" in each for each in (crash, pending, got["later"]))
    assert got["events"][:2] == ["text = open('/blobs/a').read()", "1 / 0"]
    assert got["shares"] == sorted(got["shares"]) and got["shares"][-1] > 0.95


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def server(types, headers=lambda path: {}):
    """One that knows the types of pages and styles, and those given."""

    class Handler(QuietHandler):
        def guess_type(self, path):
            known = {".html": "text/html", ".css": "text/css", **types}
            return known.get(Path(path).suffix, "application/octet-stream")

        def end_headers(self):
            for name, value in headers(self.path).items():
                self.send_header(name, value)
            super().end_headers()

    return Handler


@pytest.mark.parametrize(
    "handler",
    [
        server({".js": "text/plain"}),
        server({}, lambda path: {"Content-Encoding": "gzip"} if path.endswith(".gz") else {}),
    ],
    ids=["scripts as text and no other type", "the browser undoes gzip itself"],
)
def test_cells_run_whatever_types_the_server_gives(site, page, handler):
    with serving(site, handler) as address:
        assert answer(open_cell(page, address), "import numpy\nprint(numpy.eye(3).sum())") == "3.0"


def test_a_server_that_forbids_the_scripts_is_named_as_the_cause(site, page):
    strict = server({".js": "text/plain"}, lambda _: {"X-Content-Type-Options": "nosniff"})
    with serving(site, strict) as address:
        page.goto(f"{address}chapters/welcome.html")
        assert "must give .js files the type text/javascript" in page.inner_text(".tf-live")


def test_each_failure_to_start_is_named_and_can_be_retried(page, address):
    page.clock.install()
    cell = open_cell(page, address)
    for file, respond, words in [
        ("*.wasm.gz", lambda route: route.abort(), "Check your connection"),
        ("numpy-*", lambda route: route.fulfill(status=404), "the server lacks one of its files"),
        ("*.mjs.gz", lambda route: route.fulfill(body="<!doctype html>"), "gave a web page"),
        ("*.wasm.gz", lambda route: route.fulfill(body="damaged"), "a file may be damaged"),
        ("python_stdlib-*", lambda route: route.fulfill(body="damaged"), "a file may be damaged"),
    ]:
        page.route(f"**/python/{file}", respond)
        assert words in answer(cell)
        page.unroute_all()

    held = []
    page.route("**/python/*", lambda route: held.append(route))
    cell.locator(".tf-run").click()
    cell.locator("progress").wait_for()
    page.clock.fast_forward("01:01")
    assert "nothing arrived for 60 seconds" in output(cell)
    page.unroute_all()

    write(cell, "print('begun')\nwhile True: pass")
    cell.locator(".tf-run").click()
    cell.locator(".tf-printed", has_text="begun").wait_for(timeout=60_000)
    page.clock.fast_forward("00:31")
    assert output(cell).split("\n") == [
        "begun",
        "",
        "Stopped after 30 seconds. Does a loop never end?",
    ]
