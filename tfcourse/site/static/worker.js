// Runs Python off the page's thread, so that Stop can always end it. python.js is the other side.

// Pyodide only logs some failures, and then waits for ever. So the page hears of them from here.
function fail(kind, error) {
  postMessage({ failed: { kind, cause: error.message ?? `${error}` } });
  return new Promise(() => {});
}

// A file is not compressed if it comes from a CDN, or if its server has had the browser undo that.
async function unpack(blob) {
  const gzipped = new Uint8Array(await blob.slice(0, 2).arrayBuffer()).join() === "31,139";
  return (gzipped ? new Response(blob.stream().pipeThrough(new DecompressionStream("gzip"))) : blob).arrayBuffer();
}

// A browser refuses a module that is served under another content type, but never a blob of ours.
async function importBytes(bytes) {
  const address = URL.createObjectURL(new Blob([await bytes], { type: "text/javascript" }));
  try {
    return await import(address);
  } finally {
    URL.revokeObjectURL(address);
  }
}

async function importModule(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(`${address} gave status ${response.status}`);
  return importBytes(response.arrayBuffer());
}

// Pyodide fetches two of its files itself, so while it starts, it is handed those that we have.
async function startPyodide(files, indexURL) {
  const plain = { fetch: self.fetch, instantiateStreaming: WebAssembly.instantiateStreaming };
  const wasm = files.wasm.then((bytes) => WebAssembly.compile(bytes)).catch((error) => fail("start", error));
  const [loader, runtime, stdlib] = await Promise.all([importBytes(files.loader), importBytes(files.runtime), files.stdlib]);
  self.fetch = async (address) => new Response(`${address}`.endsWith(".zip") ? stdlib : null);
  WebAssembly.instantiateStreaming = async (_response, imports) => {
    const module = await wasm;
    return { module, instance: await WebAssembly.instantiate(module, imports).catch((error) => fail("start", error)) };
  };
  const lockFileContents = new TextDecoder().decode(await files.lock);
  const pyodide = await loader.loadPyodide({ indexURL, lockFileContents, createPyodideModule: runtime.default });
  self.fetch = plain.fetch;
  WebAssembly.instantiateStreaming = plain.instantiateStreaming;
  return pyodide;
}

async function load({ blobs, indexURL }) {
  const files = Object.fromEntries(Object.entries(blobs).map(([role, blob]) => [role, unpack(blob)]));
  const [pyodide, ...archives] = await Promise.all([startPyodide(files, indexURL), files.numpy, files.package, files.bytecode]);
  pyodide.setStdin({ error: true });
  pyodide._api.on_fatal = (error) => fail("crash", error);
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
  for (const archive of archives.filter(Boolean)) pyodide.unpackArchive(archive, "zip", { extractDir });
  pyodide.runPython("import importlib; importlib.invalidate_caches()");
  const { default: extend } = await importBytes(files.extension);
  // Pyodide's own closures keep `files` alive, and these buffers are large.
  for (const role of Object.keys(files)) delete files[role];
  const handler = await extend({ pyodide, importModule });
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

self.onmessage = ({ data: setup }) => {
  const handler = load(setup).catch((error) => fail("start", error));
  let queue = handler;
  self.onmessage = ({ data }) => (queue = queue.then(async () => answer(await handler, data)));
};
