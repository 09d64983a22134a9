// Calls a function of precompile.py in the pages' own Python, with a folder mounted at /archives.

const { readFileSync } = require("node:fs");
const { dirname, join } = require("node:path");
const entry = require.resolve("pyodide", { paths: ["."] });

async function main({ call, folder, stdlib }) {
  const pyodide = await require(entry).loadPyodide({ indexURL: dirname(entry), stdLibURL: stdlib });
  pyodide.mountNodeFS("/archives", folder);
  pyodide.runPython(`${readFileSync(join(__dirname, "..", "precompile.py"), "utf-8")}\n${call}()`);
}

main(JSON.parse(readFileSync(0, "utf-8"))).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
