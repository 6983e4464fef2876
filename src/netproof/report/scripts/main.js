// Reads the page's data, keeps the one state, and redraws at most once a frame.

const data = JSON.parse(byId("data").textContent);
const nameOf = (prefix, index) => data.names[prefix]?.[index] ?? `${prefix}${index}`;
const className = (index) => data.names.y[index] ?? `class ${index}`;
const model = {
  ...data,
  network: { inputs: data.inputs, layers: data.layers.map(decodeLayer) },
  regions: decodeRegions(data.claim),
  cells: decodeTable(data.cells),
  marks: data.marks.map((mark) => ({
    ...mark,
    values: mark.point.map(toBinary64),
    exact: mark.point.map(parseExact),
    arithmetic: Object.keys(mark.by)[0], // one in which the claim fails there
  })),
};
const [ALL_REGIONS, ZOOMED] = [-1, -2];
const wholeExtent = hull(model.regions);
const state = {
  point: data.start.map(coordinate),
  axes: data.axes,
  extent: wholeExtent,
  shown: ALL_REGIONS, // or the number of the region that the extent is, or ZOOMED
  arithmetic: model.marks[0]?.arithmetic ?? data.asked[0],
  sign: data.sign, // 1 if the largest score decides, -1 if the smallest, 0 if none does
  withCells: model.cells.length > 0,
  another: indices(data.inputs).find((i) => !data.axes.includes(i)) ?? 0,
};

const longestName = data.names.x.reduce((most, name) => Math.max(most, name.length), 0);
if (longestName > 4) document.body.style.setProperty("--label", `${longestName + 1}ch`);
document.body.classList.toggle("long-names", longestName > 6);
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

function showChoices({ axes, sign, another, shown, arithmetic, withCells }) {
  const choices = { across: axes[0], up: axes[1], sign, another, shown, arithmetic };
  if (byId("cells")) byId("cells").checked = withCells;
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
  if (!region) return update({ shown: ALL_REGIONS, extent: wholeExtent });
  const extent = hull([region]);
  const point = contains(region, state.point) ? state.point : pointIn(region, extent);
  update({ shown: index, extent, point });
}

/** The middle of the box or, if constraints cut that off, the first of some scattered points in. */
function pointIn(region, extent) {
  const at = (shareOf) =>
    extent.map((span, i) =>
      coordinate(snapped(span.low + shareOf(i) * (span.high - span.low), span)),
    );
  const middle = at(() => 0.5);
  let point = middle;
  for (let tries = 0; !contains(region, point); tries++) {
    if (tries * extent.length > 10000) return middle;
    point = at(Math.random);
  }
  return point;
}

function zoom(factor) {
  const extent = wholeExtent.map((whole, i) =>
    resized(state.extent[i], factor, state.point[i], whole),
  );
  const isWhole = extent.every((span, i) => span === wholeExtent[i]);
  update({ extent, shown: isWhole ? ALL_REGIONS : ZOOMED });
}

function goTo({ point, arithmetic = state.arithmetic }) {
  update({ point: point.map(coordinate), extent: wholeExtent, shown: ALL_REGIONS, arithmetic });
}

const CHOICES = {
  across: ({ value }) => chooseAxis(0, Number(value)),
  up: ({ value }) => chooseAxis(1, Number(value)),
  shown: ({ value }) => chooseRegion(Number(value)),
  arithmetic: ({ value }) => update({ arithmetic: value }),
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
// Back may restore what a control held, but not the state behind it.
addEventListener("pageshow", () => update({}));
new ResizeObserver(() => update({})).observe(byId("map"));
