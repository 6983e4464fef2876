// The drawing of the network: a box for each unit, or a bar for each unit of a wide layer.

const MOST_BOXES = 8;
const MOST_BARS = 100;
const BOX = { width: 54, height: 24, pitch: 34 };
const [EDGE, LEAST_PITCH] = [40, 76];

function boxColumn({ x, middle, units, prefix }) {
  const heights = indices(units).map((i) => middle + (i - (units - 1) / 2) * BOX.pitch);
  const size = { x: -BOX.width / 2, y: -BOX.height / 2, width: BOX.width, height: BOX.height };
  const boxes = heights.map((y, i) =>
    svg(
      "g",
      { transform: `translate(${x} ${y})` },
      svg("title", {}, nameOf(prefix, i)),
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
    active.textContent = `${values.filter((value) => value !== 0).length} not 0`;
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
function connections(from, to, middle, weightOf) {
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
    to.heights.map((y2, i) => ({ y1, y2, weight: weightOf(i, j) })),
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

function skipArc(fromX, toX, top, source) {
  const d = `M${fromX + 8} ${top}C${fromX + 8} 0 ${toX - 8} 0 ${toX - 8} ${top}m-5-6 5 6 3-7`;
  return svg("path", { class: "skip", d }, svg("title", {}, `also reads ${source}`));
}

/** One row of the drawing, from the values numbered `first` (0 is the input) to `last`. */
function drawingRow({ layers, widths }, first, last, pitch, fullWidth) {
  const numbers = indices(last - first + 1).map((k) => first + k);
  const name = (k) =>
    k === 0 ? "Input" : k === layers.length ? "Output" : `Layer ${layers[k - 1].number}`;
  const anyWide = numbers.some((k) => widths[k] > MOST_BOXES);
  const anySkip = numbers.slice(1).some((k) => layers[k - 1].sources.some((s) => s !== k - 1));
  const boxed = numbers.map((k) => widths[k]).filter((units) => units <= MOST_BOXES);
  const span = Math.max(anyWide ? 170 : 0, ...boxed.map((units) => units * BOX.pitch));
  const top = anySkip ? 34 : 0;
  const middle = top + 50 + span / 2;
  const columns = new Map(
    numbers.map((k) => {
      const prefix = k === 0 ? "x" : k === layers.length ? "y" : "unit ";
      const column = widths[k] > MOST_BOXES ? barColumn : boxColumn;
      return [k, column({ x: EDGE + (k - first) * pitch, middle, units: widths[k], span, prefix })];
    }),
  );
  const links = numbers.slice(1).flatMap((k) => {
    const [layer, to] = [layers[k - 1], columns.get(k)];
    const width = layer.sources.reduce((sum, source) => sum + widths[source], 0);
    let end = 0;
    return layer.sources.flatMap((source) => {
      const start = (end += widths[source]) - widths[source];
      // A source in an earlier row comes in from the edge.
      const fromX = columns.get(source)?.x ?? -6;
      if (source !== k - 1) return [skipArc(fromX, to.x, top - 2, name(source))];
      const weightOf = (i, j) => weightAt(layer, i, start + j, width);
      return connections(columns.get(source), to, middle, weightOf);
    });
  });
  const headings = numbers.flatMap((k) => {
    const { x } = columns.get(k);
    return [
      label(x, top + 9, "heading", name(k)),
      label(x, top + 24, "summary", `${widths[k]}`),
      label(x, top + 37, "summary", k ? layers[k - 1].kind : ""),
    ];
  });
  const height = middle + span / 2 + (anyWide ? 38 : 0);
  const nodes = [...columns.values()].flatMap((column) => column.nodes);
  const node = svg("svg", { viewBox: `0 0 ${fullWidth} ${height}` }, ...links, ...headings, ...nodes);
  node.style.maxWidth = `${fullWidth}px`;
  return { node, show: (values) => columns.forEach((column, k) => column.show(values[k])) };
}

/** Layers that do not fit side by side go on in another row, which repeats the last one. */
function createDrawing({ inputs, layers }) {
  const drawing = byId("drawing");
  const network = { layers, widths: [inputs, ...layers.map(({ units }) => units)] };
  let [rows, builtFor] = [[], null];
  function build(room) {
    const count = Math.ceil(layers.length / Math.max(Math.floor(room / LEAST_PITCH), 1));
    const perRow = Math.ceil(layers.length / count);
    const pitch = clamp(room / perRow, LEAST_PITCH, perRow > 3 ? 130 : 200);
    rows = indices(Math.ceil(layers.length / perRow)).map((row) => {
      const last = Math.min((row + 1) * perRow, layers.length);
      return drawingRow(network, row * perRow, last, pitch, 2 * EDGE + perRow * pitch);
    });
    drawing.replaceChildren(...rows.map(({ node }) => node));
  }
  return (values) => {
    if (builtFor !== drawing.clientWidth) build((builtFor = drawing.clientWidth) - 2 * EDGE);
    for (const row of rows) row.show(values);
  };
}
