// The landing page's decoder: the forward pass of tfcourse.Transformer, for the design that
// tfcourse.training.Recipe makes. A vector is a Float64Array, and a matrix an array of rows.

window.LandingModel = (() => {
  const sum = (x) => x.reduce((total, value) => total + value, 0);
  const add = (x, y) => x.map((value, i) => value + y[i]);
  const silu = (value) => value / (1 + Math.exp(-value));
  const linear = (matrix, x) => new Float64Array(matrix.map((row) => dot(row, x)));

  function dot(x, y) {
    let total = 0;
    for (let i = 0; i < x.length; i++) total += x[i] * y[i];
    return total;
  }

  function softmax(scores) {
    const highest = Math.max(...scores);
    const powers = scores.map((score) => Math.exp(score - highest));
    const total = sum(powers);
    return powers.map((power) => power / total);
  }

  function layerNorm(gain, x, eps) {
    const mean = sum(x) / x.length;
    const centred = x.map((value) => value - mean);
    const deviation = Math.sqrt(dot(centred, centred) / x.length + eps);
    return centred.map((value, i) => (gain[i] * value) / deviation);
  }

  function split(x, count) {
    const size = x.length / count;
    return Array.from({ length: count }, (_, i) => x.slice(i * size, (i + 1) * size));
  }

  // A safetensors file is the length of a JSON header, the header, and the tensors' bytes.
  function readFile(buffer) {
    const start = 8 + new DataView(buffer).getUint32(0, true);
    const { __metadata__, ...entries } = JSON.parse(new TextDecoder().decode(buffer.slice(8, start)));
    const numbers = ({ dtype, data_offsets: [from, to] }) => {
      if (start + to > buffer.byteLength) throw new Error("its file is cut short");
      const Stored = { I8: Int8Array, F32: Float32Array }[dtype];
      return new Float64Array(new Stored(buffer.slice(start + from, start + to)));
    };
    const weights = {};
    for (const [name, entry] of Object.entries(entries)) {
      weights[name] = entry.shape.length === 2 ? split(numbers(entry), entry.shape[0]) : numbers(entry);
      if (entry.dtype === "I8") {
        const scales = numbers(entries[`${name}.scale`]);
        weights[name] = weights[name].map((row, i) => row.map((value) => value * scales[i]));
      }
    }
    return { weights, ...JSON.parse(__metadata__.facts) };
  }

  return class {
    constructor(buffer) {
      Object.assign(this, readFile(buffer)); // weights, characters, layers, heads, context, norm_eps
    }

    // For each block, the keys and values of the tokens read so far.
    newCache() {
      return Array.from({ length: this.layers }, () => ({ keys: [], values: [] }));
    }

    // Read one more token. Returns the next token's probabilities, and attention[block][head][key].
    step(id, cache) {
      if (cache[0].keys.length >= this.context) throw new RangeError("The context is full.");
      const attention = [];
      let x = this.weights["decoder.tokens.weight"][id];
      for (let block = 0; block < this.layers; block++) {
        const w = (name) => this.weights[`decoder.blocks.${block}.${name}.weight`];
        const { output, shares } = this.attend(w, layerNorm(w("attention_norm"), x, this.norm_eps), cache[block]);
        x = add(x, output);
        x = add(x, this.mlp(w, layerNorm(w("mlp_norm"), x, this.norm_eps)));
        attention.push(shares);
      }
      x = layerNorm(this.weights["decoder.final_norm.weight"], x, this.norm_eps);
      return { probabilities: softmax([...linear(this.weights["head.weight"], x)]), attention };
    }

    attend(w, x, { keys, values }) {
      const project = (name) => split(linear(w(`attention.${name}`), x), this.heads);
      keys.push(project("key"));
      values.push(project("value"));
      const shares = project("query").map((query, head) => {
        const bias = (position) => this.weights.distance_bias[head][keys.length - 1 - position];
        return softmax(keys.map((key, position) => dot(query, key[head]) / Math.sqrt(query.length) + bias(position)));
      });
      const merged = new Float64Array(x.length);
      shares.forEach((ofHead, head) => {
        ofHead.forEach((share, position) => {
          const value = values[position][head];
          for (let i = 0; i < value.length; i++) merged[head * value.length + i] += share * value[i];
        });
      });
      return { output: linear(w("attention.output"), merged), shares };
    }

    mlp(w, x) {
      const gate = linear(w("mlp.gate"), x);
      return linear(w("mlp.down"), linear(w("mlp.up"), x).map((value, i) => silu(gate[i]) * value));
    }
  };
})();
