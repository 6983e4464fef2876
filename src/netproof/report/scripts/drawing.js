// The drawing of the network: a box for each unit, or a bar for each unit of a wide layer.

const MOST_BOXES = 8;
const MOST_BARS = 100;
const BOX = { width: 54, height: 24, pitch: 34 };
const ACTIVATION_NAMES = { identity: "linear", relu: "ReLU", leaky_relu: "leaky ReLU" };

function boxColumn({ x, middle, units, prefix }) {
  const heights = indices(units).map((i) => middle + (i - (units - 1) / 2) * BOX.pitch);
  const size = { x: -BOX.width / 2, y: -BOX.height / 2, width: BOX.width, height: BOX.height };
  const boxes = heights.map((y, i) =>
    svg(
      "g",
      { transform: `translate(${x} ${y})` },
      svg("title", {}, `${prefix}${i}`),
      svg("rect", { ...size, rx: 12 }),
      svg("text"),
    ),
  );
  const show = (values) =>
    boxes.forEach((box, i) => {
      const size = Math.abs(values[i]);
      box.lastChild.textContent = shown(
        values[i],
        size >= 0.1 && size < 1e4 ? 3 : size >= 0.001 ? 2 : 1,
      );
      box.setAttribute("class", values[i] === 0 ? "unit idle" : "unit");
    });
  return { x, heights, span: units * BOX.pitch - 14, nodes: boxes, show };
}

function barColumn({ x, middle, units, span }) {
  const [top, left] = [middle - span / 2, x - BOX.width / 2];
  const count = Math.min(units, MOST_BARS);
  const bars = svg("path", { class: "bars", "stroke-width": (0.75 * (span - 8)) / count });
  const [active, largest] = [14, 28].map((y) => label(x, top + span + y, "summary", ""));
  const show = (values) => {
    // Units that share a bar are represented by the one that is largest in size.
    const peaks = new Float64Array(count);
    values.forEach((value, i) => {
      const bar = Math.floor((i * count) / units);
      if (Number.isFinite(value) && Math.abs(value) > Math.abs(peaks[bar])) peaks[bar] = value;
    });
    const { low, high } = finiteRange([peaks, [0]]);
    const scale = (BOX.width - 8) / (high - low || 1);
    const bar = (peak, k) =>
      `M${left + 4 - low * scale} ${top + 4 + ((k + 0.5) * (span - 8)) / count}h${peak * scale}`;
    bars.setAttribute("d", Array.from(peaks, bar).join(""));
    active.textContent = `${values.filter((value) => value !== 0).length} nonzero`;
    largest.textContent = `peak ${shown(high >= -low ? high : low, 2)}`;
  };
  const frame = svg("rect", {
    class: "wide",
    x: left,
    y: top,
    width: BOX.width,
    height: span,
    rx: 5,
  });
  return { x, span, nodes: [frame, bars, active, largest], show };
}

/** Lines for the weights between two columns of boxes; otherwise one band. */
function connections(from, to, middle, weightAt) {
  const [left, right] = [from.x + BOX.width / 2, to.x - BOX.width / 2];
  if (!from.heights || !to.heights) {
    const corners = [
      [left, -from.span],
      [right, -to.span],
      [right, to.span],
      [left, from.span],
    ];
    const points = corners.map(([x, span]) => [x, middle + span / 2]).join(" ");
    return [svg("polygon", { class: "band", points })];
  }
  const pairs = from.heights.flatMap((y1, j) =>
    to.heights.map((y2, i) => ({ y1, y2, weight: weightAt(i, j) })),
  );
  const largest = Math.max(...pairs.map(({ weight }) => Math.abs(weight)));
  return pairs
    .filter(({ weight }) => weight !== 0)
    .map(({ y1, y2, weight }) =>
      svg("line", {
        ...{ x1: left, y1, x2: right, y2, class: weight < 0 ? "weight negative" : "weight" },
        "stroke-width": 0.4 + (2 * Math.abs(weight)) / largest,
      }),
    );
}

function skipArc(from, to, top) {
  const d = `M${from.x + 8} ${top}C${from.x + 8} 0 ${to.x - 8} 0 ${to.x - 8} ${top}m-5-6 5 6 3-7`;
  return svg("path", { class: "skip", d }, svg("title", {}, "skip connection"));
}

function createDrawing({ inputs, layers }) {
  const drawing = byId("drawing");
  const widths = [inputs, ...layers.map(({ bias }) => bias.length)];
  const anyWide = widths.some((units) => units > MOST_BOXES);
  const anySkip = layers.some(({ sources }, k) => sources.some((source) => source !== k));
  const boxed = widths.filter((units) => units <= MOST_BOXES);
  const span = Math.max(anyWide ? 170 : 0, ...boxed.map((units) => units * BOX.pitch));
  const pitch = clamp(
    (drawing.parentNode.clientWidth - 76) / layers.length,
    78,
    layers.length > 3 ? 130 : 200,
  );
  const top = anySkip ? 34 : 0;
  const middle = top + 38 + span / 2;
  const columns = widths.map((units, k) => {
    const prefix = k === 0 ? "x" : k === layers.length ? "y" : "unit ";
    const column = units > MOST_BOXES ? barColumn : boxColumn;
    return column({ x: 38 + k * pitch, middle, units, span, prefix });
  });
  const links = layers.flatMap((layer, k) => {
    let start = 0;
    return layer.sources.flatMap((source) => {
      const first = start;
      start += widths[source];
      if (source !== k) return [skipArc(columns[source], columns[k + 1], top - 2)];
      const weightAt = (i, j) => layer.columns[(first + j) * widths[k + 1] + i];
      return connections(columns[k], columns[k + 1], middle, weightAt);
    });
  });
  const headings = columns.flatMap(({ x }, k) => {
    const activation = k && layers[k - 1].activation;
    const kind = k ? (ACTIVATION_NAMES[activation] ?? activation) : "";
    const name = k === 0 ? "Input" : k === layers.length ? "Output" : `Layer ${k}`;
    return [
      label(x, top + 9, "heading", name),
      label(x, top + 24, "summary", `${widths[k]} ${kind}`),
    ];
  });
  const [width, height] = [76 + layers.length * pitch, middle + span / 2 + (anyWide ? 38 : 0)];
  drawing.setAttribute("viewBox", `0 0 ${width} ${height}`);
  drawing.style.minWidth = `${layers.length > 2 ? 0.8 * width : 0}px`;
  drawing.style.maxWidth = `${width}px`;
  drawing.append(...links, ...headings, ...columns.flatMap(({ nodes }) => nodes));
  return (values) => columns.forEach((column, k) => column.show(values[k]));
}
