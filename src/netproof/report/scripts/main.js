// Reads the page's data, keeps the one state, and redraws at most once a frame.

const data = JSON.parse(byId("data").textContent);
const model = {
  ...data,
  network: { inputs: data.inputs, layers: data.layers.map(decodeLayer) },
  regions: decodeRegions(data.claim),
  cells: decodeFloats(data.cells),
  marks: data.marks.map((mark) => ({ ...mark, values: mark.point.map(toBinary64) })),
};
const wholeExtent = hull(model.regions);
const state = {
  point: data.start.map(coordinate),
  axes: data.axes,
  extent: wholeExtent,
  sign: data.sign, // 1 if the largest score decides, -1 if the smallest, 0 if none does
  withCells: model.cells.length > 0,
  another: indices(data.inputs).find((i) => !data.axes.includes(i)) ?? 0,
};

const map = createMap(model);
const views = [map.show, createReadout(model), createInputs(data.inputs, move), showChoices];
let pending = 0;

function update(changes) {
  Object.assign(state, changes);
  pending ||= requestAnimationFrame(() => {
    pending = 0;
    for (const show of views) show(state);
  });
}

function move(changes) {
  const point = [...state.point];
  for (const [index, text] of changes) point[index] = coordinate(text);
  update({ point });
}

function showChoices({ axes, sign, another }) {
  const choices = { across: axes[0], up: axes[1], sign, another };
  for (const [id, value] of Object.entries(choices)) if (byId(id)) byId(id).value = value;
}

/** Picking the other axis's input swaps the two. */
function chooseAxis(a, input) {
  const axes = [...state.axes];
  if (axes[1 - a] === input) axes.reverse();
  axes[a] = input;
  update({ axes });
}

function chooseRegion(index) {
  const region = model.regions[index];
  if (!region) return update({ extent: wholeExtent });
  const extent = hull([region]);
  const middle = (span) => coordinate(snapped((span.low + span.high) / 2, span));
  update({ extent, point: contains(region, state.point) ? state.point : extent.map(middle) });
}

function zoom(factor) {
  update({
    extent: wholeExtent.map((whole, i) => resized(state.extent[i], factor, state.point[i], whole)),
  });
}

function goTo({ point }) {
  if (byId("shown")) byId("shown").value = -1;
  update({ point: point.map(coordinate), extent: wholeExtent });
}

const CHOICES = {
  across: ({ value }) => chooseAxis(0, Number(value)),
  up: ({ value }) => chooseAxis(1, Number(value)),
  shown: ({ value }) => chooseRegion(Number(value)),
  sign: ({ value }) => update({ sign: Number(value) }),
  another: ({ value }) => update({ another: Number(value) }),
  cells: ({ checked }) => update({ withCells: checked }),
};

for (const [id, choose] of Object.entries(CHOICES)) {
  byId(id)?.addEventListener("change", ({ target }) => choose(target));
}
document.querySelectorAll("button.go").forEach((button, k) => {
  button.onclick = () => goTo(model.marks[k]);
});
byId("closer").onclick = () => zoom(1 / 3);
byId("further").onclick = () => zoom(3);
listenToMap(map, () => state.point, move);
new ResizeObserver(() => update({})).observe(byId("map"));
