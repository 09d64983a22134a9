// The page's side of the worker: start it on first use, keep it warm, and replace it when it breaks.

(() => {
  const { settings } = tfcourse;
  const here = document.currentScript.src;
  const MAX_SECONDS = 30;
  let worker = null;
  let abandon = null;

  tfcourse.address = (path) => new URL(path, here).href;

  function discard() {
    worker?.terminate();
    worker = null;
  }

  function ask(message, onLoaded, explain) {
    return new Promise((resolve, reject) => {
      abandon = (reason) => {
        discard();
        reject(new Error(reason));
      };
      worker.onerror = (event) => {
        event.preventDefault();
        abandon(explain(event.message ?? "the worker did not start"));
      };
      worker.onmessage = ({ data }) => {
        if (data.failed) abandon(explain(data.failed));
        else if (data.reply) resolve(data.reply);
        else onLoaded(data.loaded);
      };
      worker.postMessage(message);
    });
  }

  async function start(onProgress) {
    if (location.protocol === "file:") {
      throw new Error(
        "A browser will not run Python in a page opened as a file. In the site's folder " +
          "(_build/html), run: python -m http.server\nThen open http://localhost:8000",
      );
    }
    if (!settings.python.numpy) throw new Error("This copy of the site was built without NumPy.");
    worker = new Worker(tfcourse.address("worker.js"), { type: "module" });
    const load = {
      pyodide: tfcourse.address(settings.packages.pyodide),
      numpy: tfcourse.address(settings.python.numpy),
      package: tfcourse.address(settings.python.package),
    };
    onProgress(0);
    await ask(
      { load },
      (bytes) => onProgress(bytes / settings.python.bytes),
      (cause) => `Python could not be downloaded. Check your connection, and run again.\n(${cause})`,
    );
  }

  tfcourse.python = {
    downloaded: false,

    // Resolves to what tfcourse.checker.live_cell.run_cell returns, or to { error }.
    async run(request, onProgress) {
      let timer;
      try {
        if (!worker) await start(onProgress);
        this.downloaded = true;
        onProgress(null);
        timer = setTimeout(
          () => abandon(`Stopped after ${MAX_SECONDS} seconds. Does a loop never end?`),
          MAX_SECONDS * 1000,
        );
        const crashed = () => "Python crashed, perhaps for lack of memory. It will start afresh.";
        const reply = await ask({ run: request }, () => {}, crashed);
        if (reply.restart) discard();
        return reply;
      } catch (error) {
        return { error: error.message };
      } finally {
        clearTimeout(timer);
        abandon = null;
      }
    },

    stop: () => abandon?.("Stopped."),
  };
})();
