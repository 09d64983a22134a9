// The page's side of a Python worker. See docs/page.md.

(() => {
  const { address, downloads, settings } = tfcourse;
  const MAX_SILENT_SECONDS = 60;
  const MAX_RUN_SECONDS = 30;
  const FILES = Object.entries(settings.python.files ?? {}).map(([role, path]) => [role, address(path)]);
  const FAILURES = {
    network: "Python could not be downloaded. Check your connection, and try again.",
    missing: "Python could not be downloaded, because the server lacks one of its files. Try reloading the page.",
    stalled: `Python could not be downloaded: nothing arrived for ${MAX_SILENT_SECONDS} seconds. Try again.`,
    start: "Python could not start. This browser may be too old or short of memory, or a file may be damaged.",
    blocked: "Python could not start, because this browser or the site's security policy blocks its worker.",
    slow: `Python was downloaded, but did not start within ${MAX_SILENT_SECONDS} seconds. Try closing other tabs.`,
    crash: "Python crashed, perhaps for lack of memory. It will start afresh.",
    file:
      "A browser will not run Python in a page opened as a file. In the site's folder " +
      "(_build/html), run: python -m http.server\nThen open http://localhost:8000",
    numpy: "This copy of the site was built without NumPy.",
  };

  tfcourse.startPython = ({ extension, onProgress = () => {} }) => {
    const pending = new Map();
    const fetching = new AbortController();
    let worker, ended, timer, started, refused;
    let asked = 0;
    let running = false;
    const ready = new Promise((...settle) => ([started, refused] = settle));
    ready.catch(() => {}); // every ask rejects too, so a caller need not watch both

    function terminate(reason = "Stopped.") {
      ended ??= new Error(reason);
      clearTimeout(timer);
      fetching.abort();
      worker?.terminate();
      refused(ended);
      for (const { reject } of pending.values()) reject(ended);
      pending.clear();
    }

    function fail(kind, cause) {
      if (kind === "start" && !ended) downloads.cache.keepOnly(new Map()); // a kept file may be the cause
      terminate(FAILURES[kind] + (cause ? `\n(${cause})` : ""));
    }

    function failIfSilent(kind) {
      clearTimeout(timer);
      timer = setTimeout(() => fail(kind), MAX_SILENT_SECONDS * 1000);
    }

    function receive({ data }) {
      if (data.failed) return fail(data.failed.kind, data.failed.cause);
      if (data.ready) {
        clearTimeout(timer);
        running = true;
        return started();
      }
      if (!pending.has(data.id)) return;
      const { resolve, reject, onEvent } = pending.get(data.id);
      if ("event" in data) return onEvent?.(data.event);
      pending.delete(data.id);
      if ("error" in data) reject(new Error(data.error));
      else resolve(data.reply);
    }

    async function fetchFiles() {
      const { signal } = fetching;
      let loaded = 0;
      function onBytes(count) {
        if (ended) return;
        failIfSilent("stalled");
        onProgress(Math.min((loaded += count) / settings.python.bytes, 1));
      }
      async function lasting([role, at]) {
        const kept = await downloads.cache.get(at);
        onBytes(kept?.size ?? 0);
        return [role, kept ?? (await downloads.download(at, { signal, onBytes }))];
      }
      const small = async ([role, at]) => [role, await downloads.download(at, { signal })];
      const scripts = Object.entries({ script: address("worker.js"), extension });
      return Object.fromEntries(await Promise.all([...FILES.map(lasting), ...scripts.map(small)]));
    }

    async function start() {
      if (location.protocol === "file:") return fail("file");
      if (!FILES.length) return fail("numpy");
      failIfSilent("stalled");
      const { script, ...blobs } = await fetchFiles();
      if (ended) return;
      failIfSilent("slow");
      // From a blob, because a browser refuses a worker's script under any other content type.
      worker = new Worker(URL.createObjectURL(new Blob([script], { type: "text/javascript" })), { type: "module" });
      worker.onmessage = receive;
      worker.onerror = (event) => {
        event.preventDefault();
        fail(running ? "crash" : event.message ? "start" : "blocked", event.message);
      };
      worker.postMessage({ blobs, indexURL: address("python/") });
      const keep = () => downloads.cache.keepOnly(new Map(FILES.map(([role, at]) => [at, blobs[role]])));
      await ready.then(keep, () => {});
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

    start().catch((error) => fail(error.kind ?? "blocked", error.message));
    return { ready, ask, terminate };
  };

  // The one worker that a page's cells share. It is replaced when it is stopped or breaks.
  let shared = null;
  let loadedShare = 0;
  let showProgress = null;

  function discard(worker, reason) {
    worker?.terminate(reason);
    if (shared === worker) shared = null;
  }

  function warm() {
    if (shared) return shared;
    loadedShare = 0;
    const onProgress = (share) => ((loadedShare = share), showProgress?.(share));
    const worker = tfcourse.startPython({ extension: address("cell-worker.js"), onProgress });
    worker.ready.then(markDownloaded, () => discard(worker));
    return (shared = worker);
  }

  function markDownloaded() {
    tfcourse.python.downloaded = true;
    dispatchEvent(new Event("tfcourse:python"));
  }

  // Resolves to what tfcourse.checker.live_cell.run_cell returns, or to { error }.
  // `request` may be a function, to be called once Python is ready.
  // `onProgress` gets the share that is downloaded, and null as the code begins to run.
  async function run(request, onProgress = () => {}, onPrint) {
    const worker = warm();
    let timer;
    try {
      (showProgress = onProgress)(loadedShare);
      await worker.ready;
      onProgress(null);
      const late = `Stopped after ${MAX_RUN_SECONDS} seconds. Does a loop never end?`;
      timer = setTimeout(() => discard(worker, late), MAX_RUN_SECONDS * 1000);
      const reply = await worker.ask(typeof request === "function" ? request() : request, onPrint);
      if (reply.restart) discard(worker);
      return reply;
    } catch (error) {
      discard(worker);
      return { error: error.message };
    } finally {
      clearTimeout(timer);
      showProgress = null;
    }
  }

  tfcourse.python = { downloaded: false, warm, run, stop: () => discard(shared) };
  if (FILES.length) downloads.cache.holds(FILES.map(([, at]) => at)).then((held) => held && markDownloaded());
})();
