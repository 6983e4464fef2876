// The map's canvas: shades of margin, contours, the decision boundary, cells and regions.

const INK = "#1c2430";
const SAFE = [
  [226, 239, 251],
  [64, 134, 204],
];
const UNSAFE = [
  [253, 224, 194],
  [226, 112, 32],
];
const UNCLAIMED = [
  [252, 252, 251],
  [222, 224, 226],
];

const mix = ([from, to], share) => from.map((c, k) => c + (to[k] - c) * clamp(share || 0, 0, 1));
const css = (colour) => `rgb(${colour.join()})`;

function finiteRange(arrays) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of arrays) {
    for (const value of values) {
      if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  return { low, high };
}

/** The range of the slack, and whether the claim fails anywhere and is met anywhere. */
function slackRange(patches) {
  const anywhere = (flag) =>
    patches.some(({ slack, broken }) => slack.some((s, n) => !Number.isNaN(s) && broken[n] === flag));
  return { ...finiteRange(patches.map(({ slack }) => slack)), fails: anywhere(1), met: anywhere(0) };
}

/** Each side spreads its own shades over its own part of the range. */
function slackColour(slack, broken, { low, high }) {
  const [ramp, near, far] = broken
    ? [UNSAFE, Math.min(high, 0), Math.min(low, 0)]
    : [SAFE, Math.max(low, 0), high];
  if (broken && near === far) return mix(ramp, 0.5);
  return mix(ramp, slack === -Infinity ? 1 : (slack - near) / (far - near));
}

/** Left, top, width and height in pixels. A flat region is given enough width to be seen. */
function pixelBox(view, from, to) {
  const [[left, bottom], [right, top]] = [view.toPixels(from), view.toPixels(to)];
  const [width, height] = [Math.max(right - left, 5), Math.max(bottom - top, 5)];
  return [(left + right - width) / 2, (top + bottom - height) / 2, width, height];
}

function paintNodes(context, view, patch, colourOf) {
  const image = new ImageData(patch.columns + 1, patch.rows + 1);
  for (let node = 0; node < patch.nodes; node++) {
    const colour = colourOf(node);
    if (!colour) continue;
    image.data.set(colour, 4 * node);
    image.data[4 * node + 3] = 255;
  }
  const source = html("canvas", { width: image.width, height: image.height });
  source.getContext("2d").putImageData(image, 0, 0);
  const [left, top, width, height] = pixelBox(view, patch.from, patch.to);
  context.save();
  context.transform(width, 0, 0, -height, left, top + height);
  context.drawImage(source, 0.5, 0.5, patch.columns, patch.rows, 0, 0, 1, 1);
  context.restore();
}

function stroke(context, path, colour, width) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineCap: "round" });
  context.stroke(path);
}

function segmentPath(view, patch, segments) {
  const [left, top, width, height] = pixelBox(view, patch.from, patch.to);
  const [across, up] = [width / patch.columns, height / patch.rows];
  const path = new Path2D();
  for (const [x0, y0, x1, y1] of segments) {
    path.moveTo(left + x0 * across, top + height - y0 * up);
    path.lineTo(left + x1 * across, top + height - y1 * up);
  }
  return path;
}

/** Diagonal strokes where the claim fails, for readers who cannot tell the hues apart. */
function hatching(view, patch) {
  const cellWidth = pixelBox(view, patch.from, patch.to)[2] / patch.columns;
  const spacing = Math.max(Math.round(10 / cellWidth), 1);
  const segments = [];
  for (let y = 0; y < patch.rows; y++) {
    for (let x = y % spacing; x < patch.columns; x += spacing) {
      const node = y * (patch.columns + 1) + x;
      if (patch.broken[node] && patch.broken[node + patch.columns + 2]) {
        segments.push([x, y, x + 1, y + 1]);
      }
    }
  }
  return segments;
}

function paintUnclaimed(context, view, patch) {
  const leads = patch.scores.map((scores) => {
    const [first, second = first] = scores.map((s) => view.sign * s).sort((a, b) => b - a);
    return first - second;
  });
  const { high } = finiteRange([leads]);
  paintNodes(context, view, patch, (node) => mix(UNCLAIMED, high > 0 ? leads[node] / high : 0.4));
}

function paintSlack(context, view, patch, range) {
  paintNodes(context, view, patch, (node) =>
    Number.isNaN(patch.slack[node]) ? null : slackColour(patch.slack[node], patch.broken[node], range),
  );
  const lines = (segments) => segmentPath(view, patch, segments);
  stroke(context, lines(hatching(view, patch)), "#9a4208", 1);
  stroke(context, lines(failureLines(patch)), "#7c2d12", 2);
}

function paintBoundary(context, view, patch, classes) {
  const path = segmentPath(view, patch, boundaryLines(patch, classes));
  stroke(context, path, "#ffffffa0", 3);
  stroke(context, path, INK, 1.5);
}

function boxesPath(view, boxes) {
  const path = new Path2D();
  for (const { from, to } of boxes) {
    const [[left, bottom], [right, top]] = [view.toPixels(from), view.toPixels(to)];
    path.rect(left, top, right - left, bottom - top);
  }
  return path;
}
