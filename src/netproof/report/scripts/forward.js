// The forward pass, in binary64 or in the binary32 reference order.

function decodeTable({ kind, base64 }) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  if (kind === "i4") return new Int32Array(bytes.buffer);
  return new Float64Array(kind === "f4" ? new Float32Array(bytes.buffer) : bytes.buffer);
}

function decodeLayer({ tables, ...layer }) {
  for (const [name, table] of Object.entries(tables)) layer[name] = decodeTable(table);
  return layer;
}

// Binary64 has over twice the bits of binary32, so +, ×, / and √ lose nothing by rounding twice.
const ACTIVATIONS = {
  relu: (z) => (z <= 0 ? 0 : z),
  leaky_relu: (z, slope) => (z < 0 ? slope * z : z),
  abs: (z) => Math.abs(z),
  clip: (z, low, high) => (z < low ? low : z > high ? high : z),
  divide: (z, divisor) => z / divisor,
  standardise: (z, variance, epsilon, _, round) =>
    z / round(Math.sqrt(round(variance + epsilon))),
  sigmoid: (z) => 1 / (1 + Math.exp(-z)),
  tanh: (z) => Math.tanh(z),
  floor: (z) => Math.floor(z),
  step: (z) => Number(z > 0),
  quantise: (z, step, least, greatest, round) => {
    const code = Math.min(Math.max(round(z / step), least), greatest);
    return (code + 2 ** 52 * 1.5 - 2 ** 52 * 1.5) * step; // the sum rounds it, with ties to even
  },
};

// Each form adds a unit's products by rising column, which is the reference order.
const ADD_PRODUCTS = {
  dense({ values }, terms, sums, single) {
    for (let j = 0, start = 0; j < terms.length; j++, start += sums.length) {
      const term = terms[j];
      if (term === 0) continue;
      for (let i = 0; i < sums.length; i++) sums[i] = add(sums[i], values[start + i] * term, single);
    }
  },
  sparse({ values, starts, columns }, terms, sums, single) {
    for (let i = 0; i < sums.length; i++) {
      for (let entry = starts[i]; entry < starts[i + 1]; entry++) {
        sums[i] = add(sums[i], values[entry] * terms[columns[entry]], single);
      }
    }
  },
  products({ pairs }, terms, sums, single) {
    const half = pairs.length / 2;
    const count = half / sums.length;
    for (let t = 0; t < half; t++) {
      const i = Math.floor(t / count);
      sums[i] = add(sums[i], terms[pairs[t]] * terms[pairs[half + t]], single);
    }
  },
  // The tables are those of Convolution in model/maps.py. A plane is one output channel.
  convolution({ values, columns, windows, order, shape }, terms, sums, single) {
    const [batch, groups, outputs, channels, offsets] = shape;
    const [places, spots] = [windows.length / offsets, columns.length / (batch * groups * channels)];
    for (let plane = 0; plane < batch * groups * outputs; plane++) {
      const [kernel, image] = [plane % (groups * outputs), Math.floor(plane / outputs)];
      for (let t = 0; t < order.length; t += 2) {
        const weight = values[(kernel * channels + order[t]) * offsets + order[t + 1]];
        const first = (image * channels + order[t]) * spots;
        for (let p = 0, i = plane * places; p < places; p++, i++) {
          const spot = windows[order[t + 1] * places + p];
          if (spot >= 0) sums[i] = add(sums[i], weight * terms[columns[first + spot]], single);
        }
      }
    }
  },
};

const add = (sum, product, single) =>
  single ? Math.fround(sum + Math.fround(product)) : sum + product;

function runLayer(layer, activate, terms, sums, single) {
  const { form, pairs, bias, parameters } = layer;
  if (form === "maximum") {
    for (let i = 0; i < sums.length; i++) {
      const [a, b] = [terms[pairs[2 * i]], terms[pairs[2 * i + 1]]];
      sums[i] = a > b || Number.isNaN(a) ? a : b;
    }
    return;
  }
  ADD_PRODUCTS[form](layer, terms, sums.fill(0), single && !layer.sumsDoubles);
  const round = single && !layer.givesDoubles ? Math.fround : Number;
  const count = parameters.length / sums.length;
  for (let i = 0; i < sums.length; i++) {
    const first = count > 0 ? parameters[i * count] : 0;
    const second = count > 1 ? parameters[i * count + 1] : 0;
    const third = count > 2 ? parameters[i * count + 2] : 0;
    sums[i] = round(activate(round(sums[i] + bias[i]), first, second, third, round));
  }
}

/** A runtime rounds the constants that it dequantises. */
function withRoundedWeights(layer) {
  if (!layer.roundsWeights || !layer.values) return layer;
  return { ...layer, values: layer.values.map(Math.fround), bias: layer.bias.map(Math.fround) };
}

/** A function from an input to the values of every layer, input first. It reuses its arrays. */
function forwardPass({ inputs, layers }, arithmetic) {
  const single = arithmetic === "binary32";
  if (single) layers = layers.map(withRoundedWeights);
  const values = [inputs, ...layers.map(({ units }) => units)].map((n) => new Float64Array(n));
  const joined = layers.map(
    ({ sources }) => new Float64Array(sources.reduce((sum, s) => sum + values[s].length, 0)),
  );
  const activations = layers.map(({ activation, formula = null }) =>
    formula === null ? ACTIVATIONS[activation] : compileFormula(formula),
  );
  return (input) => {
    for (let i = 0; i < inputs; i++) values[0][i] = single ? Math.fround(input[i]) : input[i];
    layers.forEach((layer, k) => {
      let start = 0;
      for (const source of layer.sources) {
        joined[k].set(values[source], start);
        start += values[source].length;
      }
      runLayer(layer, activations[k], joined[k], values[k + 1], single);
    });
    if (single) values.at(-1).forEach((y, i, outputs) => (outputs[i] = Math.fround(y)));
    return values;
  };
}

/** The weight with which unit i reads term j, found by running the map on that term alone. */
function weightAt(layer, i, j, width) {
  if (layer.form === "maximum") return Number(layer.pairs.subarray(2 * i, 2 * i + 2).includes(j));
  if (layer.form === "products") {
    const count = layer.pairs.length / 2 / layer.units;
    const reads = (row) => layer.pairs.subarray(row * count, (row + 1) * count).includes(j);
    return Number(reads(i) || reads(layer.units + i));
  }
  const [terms, sums] = [new Float64Array(width).fill(1, j, j + 1), new Float64Array(layer.units)];
  ADD_PRODUCTS[layer.form](layer, terms, sums, false);
  return sums[i];
}

/** The first of the largest scores, or of the smallest if `sign` is -1. */
function winner(scores, sign) {
  let best = 0;
  for (let i = 1; i < scores.length; i++) if (sign * scores[i] > sign * scores[best]) best = i;
  return best;
}
