// Runs Python off the page's thread, so that Stop can always end it. python.js is the other side.

const plainFetch = self.fetch;
let loaded = 0;

// Pyodide only logs some failures, and then waits for ever. So the page hears of them from here.
function fail(kind, error) {
  postMessage({ failed: { kind, cause: error.message ?? `${error}` } });
  return new Promise(() => {});
}

async function download(address) {
  try {
    const response = await plainFetch(address);
    if (!response.ok) return fail("missing", `${address} gave status ${response.status}`);
    if (response.headers.get("Content-Type")?.startsWith("text/html")) {
      const start = await response.clone().text();
      if (/^\s*</.test(start)) return fail("missing", `${address} gave a web page in its place`);
    }
    const write = (chunk) => postMessage({ loaded: (loaded += chunk.length) });
    const counted = response.clone().body.pipeTo(new WritableStream({ write }));
    counted.catch((error) => fail("network", `${address}: ${error.message}`));
    return response;
  } catch (error) {
    return fail("network", `${address}: ${error.message}`);
  }
}

// A browser refuses a module that is served under another content type, but never a blob of ours.
async function importModule(address, get = plainFetch) {
  const response = await get(address);
  if (!response.ok) throw new Error(`${address} gave status ${response.status}`);
  const blob = URL.createObjectURL(new Blob([await response.text()], { type: "text/javascript" }));
  try {
    return await import(blob);
  } finally {
    URL.revokeObjectURL(blob);
  }
}

function acceptAnyTypeOfWebAssembly() {
  const streaming = WebAssembly.instantiateStreaming;
  WebAssembly.instantiateStreaming = async (source, imports) => {
    const response = await source;
    if (response.headers.get("Content-Type") === "application/wasm") return streaming(response, imports);
    return WebAssembly.instantiate(await response.arrayBuffer(), imports);
  };
  const instantiate = WebAssembly.instantiateStreaming;
  WebAssembly.instantiateStreaming = (...given) => instantiate(...given).catch((error) => fail("start", error));
  return () => (WebAssembly.instantiateStreaming = streaming);
}

async function load({ pyodide: indexURL, archives, extension }) {
  self.fetch = download;
  const restore = acceptAnyTypeOfWebAssembly();
  const zips = archives.map(async (address) => (await download(address)).arrayBuffer());
  const [{ loadPyodide }, runtime, { default: extend }] = await Promise.all(
    [`${indexURL}pyodide.mjs`, `${indexURL}pyodide.asm.mjs`, extension].map((each) => importModule(each, download)),
  );
  const pyodide = await loadPyodide({ indexURL, createPyodideModule: runtime.default });
  self.fetch = plainFetch;
  restore();
  pyodide.setStdin({ error: true });
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
  for (const zip of zips) pyodide.unpackArchive(await zip, "zip", { extractDir });
  pyodide.runPython("import importlib; importlib.invalidate_caches()");
  pyodide._api.on_fatal = (error) => fail("crash", error);
  const handler = await extend({ pyodide, importModule: (address) => importModule(address) });
  postMessage({ ready: true });
  return handler;
}

async function answer(handler, { id, message }) {
  try {
    postMessage({ id, reply: await handler(message, (event) => postMessage({ id, event })) });
  } catch (error) {
    postMessage({ id, error: error?.message ?? `${error}` });
  }
}

self.onmessage = ({ data: addresses }) => {
  const handler = load(addresses).catch((error) => fail("start", error));
  let queue = handler;
  self.onmessage = ({ data }) => (queue = queue.then(async () => answer(await handler, data)));
};
