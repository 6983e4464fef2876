// The map of the margin: what it shows, sampled coarsely at once and finely between frames.

const MARGINS = { left: 66, right: 8, top: 8, bottom: 44 };
const PIXELS_PER_CELL = [48, 20, 8, 3];
const MOST_OUTLINES = 200; // more regions than this share one grid
const MILLISECONDS_PER_FRAME = 7;
const MILLISECONDS_PER_LEVEL = 1500; // a level that took longer is the last

/** The part of the plane on show. With one input the second axis is a dummy from 0 to 1. */
function makeView({ axes, extent, sign }, width) {
  const height = axes.length > 1 ? Math.min(width, 560) - 20 : 170;
  const spans = [0, 1].map((a) => {
    if (a >= axes.length) return [0, 1];
    const { low, high } = extent[axes[a]];
    const padding = 0.05 * (high - low || Math.abs(low) || 1);
    return [low - padding, high + padding];
  });
  const [from, to] = [0, 1].map((end) => spans.map((span) => span[end]));
  const origin = [MARGINS.left, height - MARGINS.bottom];
  const size = [width - MARGINS.right - origin[0], MARGINS.top - origin[1]];
  return {
    ...{ axes, extent, sign, width, height, from, to },
    project: (values, dummy) => [0, 1].map((a) => (a < axes.length ? values[axes[a]] : dummy)),
    toPixels: (place) =>
      place.map((v, a) => origin[a] + ((v - from[a]) / (to[a] - from[a])) * size[a]),
    toPlace: (pixels) =>
      pixels.map((p, a) => from[a] + ((p - origin[a]) / size[a]) * (to[a] - from[a])),
  };
}

/** The box as it lies in the view, or null if it is out of sight. */
function visiblePart(view, low, high) {
  const from = view.project(low, 0).map((value, a) => Math.max(value, view.from[a]));
  const to = view.project(high, 1).map((value, a) => Math.min(value, view.to[a]));
  return from.every((value, a) => value <= to[a]) ? { from, to } : null;
}

function cellsInSlice(view, cells, base) {
  const boxes = [];
  for (let start = 0; start < cells.length; start += 2 * base.length) {
    const high = start + base.length;
    const cuts = (x, i) => (cells[start + i] <= x && x <= cells[high + i]) || view.axes.includes(i);
    if (base.every(cuts))
      boxes.push(visiblePart(view, cells.subarray(start), cells.subarray(high)));
  }
  return boxes.filter(Boolean);
}

function createMap(model) {
  const [frame, canvas] = [byId("map"), byId("map-canvas")];
  let [view, drawn, work] = [null, "", null];

  function paint(background, patches, cells, base) {
    const scale = devicePixelRatio;
    Object.assign(canvas, { width: view.width * scale, height: view.height * scale });
    const context = canvas.getContext("2d");
    context.scale(scale, scale);
    const range = slackRange(patches);
    const classes = background.scores.map((scores) => winner(scores, view.sign));
    paintUnclaimed(context, view, background);
    for (const patch of patches) paintSlack(context, view, patch, range);
    stroke(context, boxesPath(view, cells), "#10305a", 0.5);
    const outlined = patches.filter(({ region }) => region);
    stroke(context, boxesPath(view, outlined), INK, 1.5);
    paintBoundary(context, view, background, classes);
    const centres = view.sign
      ? classCentres(background, classes, crowding(view, outlined, base), view.width < 450 ? 3 : 2)
      : [];
    const areas = centres.map(({ node, label }) => ({ place: nodePlace(background, node), label }));
    drawAnnotations(view, outlined, areas, model, base);
    drawScale(range, model.required);
  }

  function* refine({ point, withCells, arithmetic }) {
    const run = forwardPass(model.network, arithmetic);
    const base = point.map((x) => x.binary64);
    const judge = judgeIn(model, arithmetic);
    const inSlice = regionsInSlice(model.regions, point, view.axes)
      .map((region) => ({ region, box: visiblePart(view, region.low, region.high) }))
      .filter(({ box }) => box);
    const regions = inSlice.map(({ region }) => region);
    const parts = regions.length > MOST_OUTLINES ? [{ box: view }] : inSlice;
    const cells = withCells ? cellsInSlice(view, model.cells, base) : [];
    describeSlice(view, base.length, inSlice.length, withCells && cells.length);
    for (const pixels of PIXELS_PER_CELL) {
      const started = performance.now();
      const patchOver = ({ from, to }) => {
        const [across, up] = pixelBox(view, from, to)
          .slice(2)
          .map((n) => Math.ceil(n / pixels));
        return emptyPatch(from, to, across, up);
      };
      const background = patchOver(view);
      const patches = parts.map(({ region, box }) => ({ ...patchOver(box), region }));
      yield* samplePatch(background, run, base, view.axes, []);
      for (const patch of patches) yield* samplePatch(patch, run, base, view.axes, regions, judge);
      paint(background, patches, cells, base);
      if (performance.now() - started > MILLISECONDS_PER_LEVEL) return;
    }
  }

  function advance(mine) {
    const deadline = performance.now() + MILLISECONDS_PER_FRAME;
    while (mine === work && performance.now() < deadline) {
      if (mine.next().done) return frame.setAttribute("aria-busy", "false");
    }
    if (mine === work) setTimeout(advance, 0, mine);
  }

  return {
    view: () => view,
    show(state) {
      const { point, axes, sign, withCells, arithmetic } = state;
      view = makeView(state, frame.clientWidth);
      const { from, to, width, height } = view;
      const slice = point.map((x, i) => (axes.includes(i) ? null : x.text));
      const wanted = JSON.stringify([slice, axes, sign, withCells, arithmetic, from, to, width]);
      if (wanted !== drawn) {
        drawn = wanted;
        // Printing changes the width and runs no script, so all that is on the map scales as one.
        frame.style.aspectRatio = `${width} / ${height}`;
        frame.setAttribute("aria-busy", "true");
        work = refine(state);
        advance(work);
      }
      const place = view.project(
        point.map((x) => x.binary64),
        0.5,
      );
      const [left, top] = view.toPixels(place).map((p, a) => `${(100 * p) / [width, height][a]}%`);
      const inView = place.every((value, a) => from[a] <= value && value <= to[a]);
      Object.assign(byId("handle").style, { left, top });
      [byId("handle").hidden, byId("out-of-view").hidden] = [!inView, inView];
    },
  };
}
