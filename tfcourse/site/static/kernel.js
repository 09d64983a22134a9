// Assembles kernel.wat, and hands its functions to Python in a worker. See docs/int8.md.

async function text(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(`${address} gave status ${response.status}`);
  return response.text();
}

// wabt is a classic script, which a module worker can import only as a module of our making.
async function loadAssembler(address) {
  const source = [await text(address), "\nexport default WabtModule;"];
  const blob = URL.createObjectURL(new Blob(source, { type: "text/javascript" }));
  try {
    return await (await import(blob)).default();
  } finally {
    URL.revokeObjectURL(blob);
  }
}

// `wat` and `wabt` are the addresses of kernel.wat and of wabt's index.js.
export async function installKernel(pyodide, { wat, wabt }) {
  const [source, assembler] = await Promise.all([text(wat), loadAssembler(wabt)]);
  const binary = assembler.parseWat("kernel.wat", source, { simd: true }).toBinary({}).buffer;
  const { instance } = await WebAssembly.instantiate(binary, { python: { memory: pyodide._module.memory } });
  const { project, match_rows, mix_rows } = instance.exports;
  pyodide.pyimport("tfcourse.workshop.kernel").install(project, match_rows, mix_rows);
}
