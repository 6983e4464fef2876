// Samples of the network on a slice of its inputs, and the lines that run between them.

/** The regions that the plane through the point cuts. */
function regionsInSlice(regions, point, axes) {
  return regions.filter((region) =>
    point.every((x, i) => axes.includes(i) || withinBounds(region, i, x)),
  );
}

/** A grid over the part of the plane between `from` and `to`, with `columns` by `rows` cells. */
function emptyPatch(from, to, columns, rows) {
  const nodes = (columns + 1) * (rows + 1);
  const [slack, broken] = [new Float64Array(nodes), new Uint8Array(nodes)];
  return { from, to, columns, rows, nodes, slack, broken, scores: [] };
}

function nodePlace({ from, to, columns, rows }, node) {
  const shares = [(node % (columns + 1)) / columns, Math.floor(node / (columns + 1)) / rows];
  return shares.map((share, a) => clamp(from[a] + share * (to[a] - from[a]), from[a], to[a]));
}

/**
 * Fills the patch, yielding after every node. Slack is NaN where no region has the node. At a slack
 * of 0 the claim may be broken or not.
 */
function* samplePatch(patch, run, base, axes, regions, judge) {
  const input = Float64Array.from(base);
  const holdsInput = (region) =>
    axes.every((i) => region.low[i] <= input[i] && input[i] <= region.high[i]) &&
    region.constraints.every((row) => isMet(row, rowValue(row, input, [])));
  for (let node = 0; node < patch.nodes; node++) {
    const place = nodePlace(patch, node);
    axes.forEach((i, a) => (input[i] = place[a]));
    const scores = run(input).at(-1);
    if (!regions.length) patch.scores.push(Array.from(scores));
    let least = NaN;
    for (const region of regions) {
      if (!holdsInput(region)) continue;
      const { slack, broken } = judge(region, input, scores);
      patch.broken[node] |= broken;
      if (broken && !scores.every(Number.isFinite)) least = -Infinity;
      else if (Number.isNaN(slack)) least = -Infinity;
      else if (!(slack >= least)) least = slack;
    }
    patch.slack[node] = least;
    yield;
  }
}

/**
 * Marching squares. `crossing(a, b)` tells how far from node a to node b the line passes, or NaN.
 * Returns segments as [x0, y0, x1, y1], in cells.
 */
function traceLines({ columns, rows }, crossing) {
  const segments = [];
  const stride = columns + 1;
  for (let y = 0; y < rows; y++) {
    for (let x = 0; x < columns; x++) {
      const node = y * stride + x;
      const below = crossing(node, node + 1);
      const above = crossing(node + stride, node + stride + 1);
      const left = crossing(node, node + stride);
      const right = crossing(node + 1, node + stride + 1);
      if (!(below >= 0 || above >= 0 || left >= 0 || right >= 0)) continue;
      const edges = [
        [x + below, y],
        [x + above, y + 1],
        [x, y + left],
        [x + 1, y + right],
      ];
      const ends = edges.filter(([a, b]) => !Number.isNaN(a + b));
      const middle = [0, 1].map((a) => ends.reduce((sum, end) => sum + end[a], 0) / ends.length);
      for (const end of ends) segments.push([...end, ...middle]);
    }
  }
  return segments;
}

/** The edge of where the claim fails. */
function failureLines(patch) {
  const { slack, broken } = patch;
  return traceLines(patch, (a, b) => {
    if (broken[a] === broken[b]) return NaN;
    return slack[a] === slack[b] ? 0.5 : clamp(slack[a] / (slack[a] - slack[b]), 0, 1);
  });
}

function boundaryLines(patch, classes) {
  return traceLines(patch, (a, b) => {
    if (classes[a] === classes[b]) return NaN;
    const lead = (node) => patch.scores[node][classes[a]] - patch.scores[node][classes[b]];
    return lead(a) / (lead(a) - lead(b));
  });
}

/** For each roomy area of one class, the node that lies deepest inside it and is not taken. */
function classCentres(patch, classes, isTaken, leastDepth) {
  const side = 16;
  const spots = indices((side + 1) ** 2).map((k) => {
    const [x, y] = [k % (side + 1), Math.floor(k / (side + 1))];
    const node =
      Math.round((y * patch.rows) / side) * (patch.columns + 1) +
      Math.round((x * patch.columns) / side);
    return { x, y, node, label: classes[node], depth: Math.min(x, y, side - x, side - y) };
  });
  const apart = (a, b) => Math.max(Math.abs(a.x - b.x), Math.abs(a.y - b.y));
  for (const spot of spots) {
    for (const other of spots) {
      if (other.label !== spot.label) spot.depth = Math.min(spot.depth, apart(spot, other));
    }
    spot.offCentre = Math.hypot(spot.x - side / 2, spot.y - side / 2);
  }
  const free = new Set(spots.sort((a, b) => b.depth - a.depth || a.offCentre - b.offCentre));
  const centres = [];
  for (const centre of free) {
    if (centre.depth < leastDepth) break;
    if (isTaken(nodePlace(patch, centre.node))) continue;
    centres.push(centre);
    const area = [centre];
    for (const spot of area) {
      for (const other of free) {
        if (other.label === spot.label && apart(spot, other) <= 1 && free.delete(other)) {
          area.push(other);
        }
      }
    }
  }
  return centres;
}
