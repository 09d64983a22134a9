// The extension of worker.js that runs the page's cells.

export default async ({ pyodide }) => {
  const runCell = pyodide.runPython("from tfcourse.checker.live_cell import run_cell; run_cell");
  return (request) => JSON.parse(runCell(...request));
};
