// Runs Python off the page's thread, so that Stop can always end it.

let runCell;

function countDownloads() {
  const plainFetch = self.fetch;
  const fail = (error) => postMessage({ failed: `${error}` });
  let loaded = 0;
  self.fetch = async (...request) => {
    try {
      const response = await plainFetch(...request);
      if (!response.ok) throw new Error(`${response.url} gave status ${response.status}`);
      const write = (chunk) => postMessage({ loaded: (loaded += chunk.length) });
      response.clone().body.pipeTo(new WritableStream({ write })).catch(fail);
      return response;
    } catch (error) {
      // Pyodide does not pass on every failed download, so the page hears of it from here.
      fail(error);
      return new Promise(() => {});
    }
  };
}

async function load(addresses) {
  countDownloads();
  const archives = [addresses.numpy, addresses.package].map(async (address) =>
    (await fetch(address)).arrayBuffer(),
  );
  const { loadPyodide } = await import(`${addresses.pyodide}pyodide.mjs`);
  const pyodide = await loadPyodide({ indexURL: addresses.pyodide });
  pyodide.setStdin({ error: true });
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
  for (const archive of archives) pyodide.unpackArchive(await archive, "zip", { extractDir });
  runCell = pyodide.runPython(
    "import importlib; importlib.invalidate_caches()\nfrom tfcourse.checker.live_cell import run_cell; run_cell",
  );
}

self.onmessage = async ({ data }) => {
  try {
    if (data.load) await load(data.load);
    postMessage({ reply: data.load ? {} : JSON.parse(runCell(...data.run)) });
  } catch (error) {
    postMessage({ failed: `${error}` });
  }
};
