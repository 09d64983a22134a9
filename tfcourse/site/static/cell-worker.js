// The extension of worker.js that runs the page's cells. Its events are what a cell prints.

export default async ({ pyodide }) => {
  const run = pyodide.runPython("from tfcourse.checker.live_cell import run_afresh; run_afresh");
  return (request, emit) => JSON.parse(run(...request, emit));
};
