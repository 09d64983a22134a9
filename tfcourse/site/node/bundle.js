// Prints a module, given as a JSON string, with all that it imports from ./node_modules.

const { readFileSync } = require("node:fs");
const esbuild = require(require.resolve("esbuild", { paths: ["."] }));

const stdin = { contents: JSON.parse(readFileSync(0, "utf-8")), resolveDir: process.cwd() };
const built = esbuild.buildSync({ stdin, bundle: true, minify: true, format: "esm", write: false });
process.stdout.write(built.outputFiles[0].text);
