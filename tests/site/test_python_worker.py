"""The Python workers that pages start, under the servers and failures that they meet."""

import pytest

pytestmark = pytest.mark.slow
EXTENSION = """export default async ({ pyodide, importModule }) => async ({ code, blob, module }, emit) => {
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
        { code: "import tfcourse.checkpoints.configs, tfcourse.workshop; text" },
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
