// Stands in the place of the site's model-worker.js, and adds an action that calls in_worker.py.

export default async (tools) => {
  const { pyodide, importModule } = tools;
  const original = await (await importModule(`${location.origin}/site/_static/model-worker.js?original`)).default(tools);
  const globals = pyodide.toPy({});
  pyodide.runPython(await (await fetch(`${location.origin}/helpers/in_worker.py`)).text(), { globals });
  return (message, emit) => {
    if (message.action !== "benchmark") return original(message, emit);
    const [name, ...given] = message.request;
    return { result: globals.get(name)(...given.map((each) => pyodide.toPy(each))) };
  };
};
