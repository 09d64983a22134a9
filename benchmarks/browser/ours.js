// The benchmark's side of the "Your model" page. It uses the scripts that the panel uses.

import { timed } from "./timed.js";

let runner, facts, standIns;

// Download a model and open it. Gives the seconds from downloaded to ready.
export async function open(title) {
  const { models, modelFiles, modelRunner } = tfcourse;
  const model = models.list.find((each) => each.title === title);
  await modelFiles.download(model, new AbortController().signal, () => {});
  const { blobs } = await modelFiles.kept(model);
  const started = performance.now();
  runner = modelRunner.open(model, blobs, () => {});
  facts = await runner.ready;
  standIns = await modelRunner.siteFile(models.standIns);
  await use({});
  return (performance.now() - started) / 1000;
}

export const use = async (saved) => (await runner.ask("use", { saved, wrong: false })).parts;

const inWorker = async (name, ids) => (await runner.ask("benchmark", [name, standIns, ids])).result;
export const loss = (ids) => inWorker("loss", ids);

async function step(ids, source = null, temperature = 0) {
  return (await runner.ask("step", { copy: "right", ids, source, temperature, given: 0 })).token;
}

export const int8 = (prompt, count) => timed(prompt, count, step);
export const float32 = (prompt, count) => timed(prompt, count, (ids) => inWorker("float32_step", ids));

// The most that the page lets a reader ask for: its longest text, its longest reply, and a map.
export async function heaviest(task, tokens, steps) {
  const words = (count) => "the ".repeat(count).trim();
  if (task === "search") return void (await runner.ask("search", { copy: "right", query: "order", lines: [words(tokens - 2)] }));
  const { ids, source } = await runner.ask("begin", { prompt: words(tokens - 1) });
  for (let turn = 0; turn < steps; turn++) ids.push(await step(ids, source, 0.7));
  const layer = `decoder.${facts.layers - 1}.${source ? "cross" : "attention"}`;
  await runner.ask("attention", { copy: "right", ids: ids.slice(0, -1), source, layer, head: 0 });
}
