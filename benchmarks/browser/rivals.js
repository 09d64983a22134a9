// wllama and onnxruntime-web, each on one thread of the CPU, choosing the likeliest token.

import { Wllama } from "/rivals/node_modules/@wllama/wllama/esm/index.js";
import * as ort from "/rivals/node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs";
import { timed } from "./timed.js";

let llama, session, config;

export async function open(settings) {
  config = settings;
  llama = new Wllama({ default: "/rivals/node_modules/@wllama/wllama/esm/wasm/wllama.wasm" }, { suppressNativeLog: true });
  llama.setCompat(null); // or it may fetch another build from a CDN
  const gguf = await (await fetch("/rivals/model.gguf")).blob();
  await llama.loadModel([gguf], { n_threads: 1, n_gpu_layers: 0, n_ctx: 512, n_parallel: 1 });
  ort.env.wasm.numThreads = 1;
  session = await ort.InferenceSession.create("/rivals/model.onnx", { executionProviders: ["wasm"] });
}

// It takes and gives text, and not ids.
export async function wllama(prompt, count) {
  const [seconds, started] = [[], performance.now()];
  let written = "";
  function onData({ choices: [{ text, finish_reason }] }) {
    written += text;
    if (!finish_reason) seconds.push((performance.now() - started) / 1000);
  }
  await llama.createCompletion({ prompt, max_tokens: count, temperature: 0, ignore_eos: true, cache_prompt: false, stream: true, onData });
  return { written, seconds };
}

export function onnx(prompt, count) {
  const row = (numbers) => new ort.Tensor("int64", BigInt64Array.from(numbers, BigInt), [1, numbers.length]);
  const empty = new ort.Tensor("float32", [], [1, config.num_key_value_heads, 0, config.hidden_size / config.num_attention_heads]);
  const cache = Object.fromEntries(session.inputNames.filter((name) => name.startsWith("past")).map((name) => [name, empty]));
  let known = 0;
  return timed(prompt, count, async (ids) => {
    const out = await session.run({ ...cache, input_ids: row(ids.slice(known)), attention_mask: row(ids.map(() => 1)) });
    for (const name in cache) cache[name] = out[name.replace("past_key_values", "present")];
    known = ids.length;
    return out.logits.data.reduce((best, logit, id, logits) => (logit > logits[best] ? id : best), 0);
  });
}
