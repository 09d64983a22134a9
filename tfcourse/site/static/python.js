// The page's side of a Python worker. See docs/page.md.

(() => {
  const { settings } = tfcourse;
  const here = document.currentScript.src;
  const MAX_SILENT_SECONDS = 60;
  const MAX_RUN_SECONDS = 30;
  const FAILURES = {
    network: "Python could not be downloaded. Check your connection, and try again.",
    missing: "Python could not be downloaded, because the server did not send one of its files. Try reloading the page.",
    start: "Python could not start. This browser may be too old or short of memory, or the site's files damaged.",
    blocked: "Python could not start, because this browser or the site's security policy blocks its worker.",
    silent: `Python could not start: nothing arrived for ${MAX_SILENT_SECONDS} seconds. Try again.`,
    crash: "Python crashed, perhaps for lack of memory. It will start afresh.",
  };

  tfcourse.address = (path) => new URL(path, here).href;

  const failure = (kind, cause) => FAILURES[kind] + (cause ? `\n(${cause})` : "");

  // From a blob, because a browser refuses a worker's script under any other content type.
  async function workerScript() {
    if (location.protocol === "file:") {
      throw new Error(
        "A browser will not run Python in a page opened as a file. In the site's folder " +
          "(_build/html), run: python -m http.server\nThen open http://localhost:8000",
      );
    }
    if (!settings.python.numpy) throw new Error("This copy of the site was built without NumPy.");
    const address = tfcourse.address("worker.js");
    const offline = (error) => Promise.reject(new Error(failure("network", `${address}: ${error.message}`)));
    const response = await fetch(address).catch(offline);
    if (!response.ok) throw new Error(failure("missing", `${address} gave status ${response.status}`));
    return URL.createObjectURL(new Blob([await response.text().catch(offline)], { type: "text/javascript" }));
  }

  tfcourse.startPython = ({ extension, onProgress = () => {} }) => {
    const pending = new Map();
    let worker, ended, timer, started, refused;
    let asked = 0;
    const ready = new Promise((...settle) => ([started, refused] = settle));
    ready.catch(() => {}); // every ask rejects too, so a caller need not watch both

    function terminate(reason = "Stopped.") {
      ended ??= new Error(reason);
      clearTimeout(timer);
      worker?.terminate();
      refused(ended);
      for (const { reject } of pending.values()) reject(ended);
      pending.clear();
    }

    function expectNews() {
      clearTimeout(timer);
      timer = setTimeout(() => terminate(failure("silent")), MAX_SILENT_SECONDS * 1000);
    }

    function receive({ data }) {
      if (ended) return;
      if (data.failed) return terminate(failure(data.failed.kind, data.failed.cause));
      if ("loaded" in data) {
        if (timer === null) return;
        expectNews();
        return onProgress(Math.min(data.loaded / settings.python.bytes, 1));
      }
      if (data.ready) {
        clearTimeout(timer);
        timer = null;
        return started();
      }
      const { resolve, reject, onEvent } = pending.get(data.id) ?? {};
      if ("event" in data) return onEvent?.(data.event);
      pending.delete(data.id);
      if ("error" in data) reject(new Error(data.error));
      else resolve(data.reply);
    }

    async function start() {
      const script = await workerScript();
      if (ended) return;
      worker = new Worker(script, { type: "module" });
      worker.onmessage = receive;
      worker.onerror = (event) => {
        event.preventDefault();
        terminate(failure(timer === null ? "crash" : "blocked", event.message));
      };
      worker.postMessage({
        pyodide: tfcourse.address(settings.packages.pyodide),
        archives: [settings.python.numpy, settings.python.package].map(tfcourse.address),
        extension,
      });
      onProgress(0);
    }

    async function ask(message, onEvent) {
      await ready;
      if (ended) throw ended;
      return new Promise((resolve, reject) => {
        const id = ++asked;
        worker.postMessage({ id, message });
        pending.set(id, { resolve, reject, onEvent });
      });
    }

    expectNews();
    start().catch((error) => terminate(error.message));
    return { ready, ask, terminate };
  };

  let python = null;

  tfcourse.python = {
    downloaded: false,

    // Resolves to what tfcourse.checker.live_cell.run_cell returns, or to { error }.
    async run(request, onProgress) {
      let timer;
      try {
        python ??= tfcourse.startPython({ extension: tfcourse.address("cell-worker.js"), onProgress });
        await python.ready;
        this.downloaded = true;
        onProgress(null);
        const late = `Stopped after ${MAX_RUN_SECONDS} seconds. Does a loop never end?`;
        timer = setTimeout(() => python.terminate(late), MAX_RUN_SECONDS * 1000);
        const reply = await python.ask(request);
        if (reply.restart) this.stop(), (python = null);
        return reply;
      } catch (error) {
        this.stop();
        python = null;
        return { error: error.message };
      } finally {
        clearTimeout(timer);
      }
    },

    stop: () => python?.terminate("Stopped."),
  };
})();
