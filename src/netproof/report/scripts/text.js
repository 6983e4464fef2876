// Numbers as text, and elements whose content is never read as markup.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const indices = (count) => Array.from({ length: count }, (_, index) => index);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function shown(value, digits = 5) {
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  const text = size && (size < 1e-4 || size >= 1e7) ? rounded.toExponential() : String(rounded);
  return text.replace("Infinity", "∞").replaceAll("-", "−");
}

/** Significant digits that tell apart values between low and high that are `step` apart. */
function digitsFor(low, high, step) {
  const size = Math.max(Math.abs(low), Math.abs(high));
  return clamp(Math.floor(Math.log10(size)) - Math.floor(Math.log10(step)) + 1 || 1, 1, 17);
}

/** About `count` round numbers between low and high. */
function ticks(low, high, count) {
  const rough = (high - low) / count;
  if (!(rough > 0 && rough < Infinity)) return [];
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough * 0.8) ?? 10);
  const first = Math.ceil(low / step);
  return indices(2 * count)
    .map((k) => (first + k) * step)
    .filter((value) => value <= high);
}

function bitsOf(value) {
  const [word] = new Uint32Array(Float32Array.of(value).buffer);
  return Number.isNaN(value) ? "NaN" : `0x${word.toString(16).padStart(8, "0")}`;
}
