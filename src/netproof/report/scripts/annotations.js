// The words and marks on and under the map: axes, names, notable points and the scale.

const MARK_SHAPES = {
  counterexample: "M-8-4-4-8 0-4 4-8 8-4 4 0 8 4 4 8 0 4-4 8-8 4-4 0Z",
  worst: "M0-8 8 0 0 8-8 0Z",
};

const LONGEST_TICK = 6;

const label = (x, y, kind, text) => svg("text", { x, y, class: kind }, text);

/** An axis's ticks. Numbers too long for the margin are given as steps from the first one. */
function axisTicks(from, to, pixels) {
  const values = ticks(from, to, Math.ceil(pixels / 100));
  const step = values[1] - values[0] || (to - from) / 10;
  const texts = values.map((value) => shown(value, digitsFor(from, to, step)));
  if (texts.every((text) => text.length <= LONGEST_TICK)) return { values, texts, title: "" };
  const unit = 10 ** Math.floor(Math.log10(step) + 0.01);
  const origin = Math.max(Math.abs(from), Math.abs(to)) < 1000 * unit ? 0 : values[0];
  const less = `${origin < 0 ? " +" : " −"} ${shown(Math.abs(origin), digitsFor(from, to, step))}`;
  return {
    values,
    texts: values.map((value) => shown(Math.round((value - origin) / unit))),
    title: `${origin ? less : ""}, in ${shown(unit)}`,
  };
}

function axisMarks(view) {
  const [left, top, width, height] = pixelBox(view, view.from, view.to);
  const bottom = top + height;
  return view.axes.flatMap((input, a) => {
    const axis = axisTicks(view.from[a], view.to[a], a ? height : width);
    const marks = axis.values.flatMap((value, k) => {
      const [x, y] = view.toPixels([value, value]);
      const text = axis.texts[k];
      const middle = Math.min(x, view.width - 4 * text.length);
      return a
        ? [svg("path", { d: `M${left} ${y}h-4` }), label(left - 7, y, "tick end", text)]
        : [svg("path", { d: `M${x} ${bottom}v4` }), label(middle, bottom + 14, "tick", text)];
    });
    const words = nameOf("x", input) + axis.title;
    const title = label(0, 0, "axis", words);
    title.style.fontSize = `${Math.min(14, (a ? height : width) / (0.66 * words.length))}px`;
    const [x, y] = a ? [11, top + height / 2] : [left + width / 2, bottom + 34];
    title.setAttribute("transform", `translate(${x} ${y}) rotate(${-90 * a})`);
    return [...marks, title];
  });
}

/**
 * A name sits in its region's top corner, or in the bottom one if a mark is in the way. It may
 * reach past the region a little, and is left out sooner than cut or laid over another.
 */
function regionNames(view, patches, marks) {
  const marked = marks.map(({ values }) => view.toPixels(view.project(values, 0.5)));
  const placed = [];
  return patches.flatMap(({ from, to, region: { name } }) => {
    const [left, top, width, height] = pixelBox(view, from, to);
    const length = 8 * name.length;
    const x = Math.min(left + Math.min(7, (width - length) / 2), view.width - length);
    if (length > 2 * width || x < MARGINS.left - 8 || height < 22) return [];
    const covers = ([u, v]) => x - 21 < u && u < x + length + 13 && Math.abs(v - top - 14) < 24;
    const y = marked.some(covers) ? top + height - 13 : top + 14;
    const meets = ([u, v, size]) => u < x + length && x < u + size && Math.abs(v - y) < 15;
    if (placed.some(meets)) return [];
    placed.push([x, y, length]);
    return [label(x, y, "name start", name)];
  });
}

/** Tells whether a label at a place would cover the point, a small region or a region's name. */
function crowding(view, patches, base) {
  const taken = patches.map(({ from, to }) => {
    const [left, top, width, height] = pixelBox(view, from, to);
    return width < 140 ? [left, top, width, height] : [left, top, 80, 24];
  });
  taken.push([...view.toPixels(view.project(base, 0.5)).map((p) => p - 14), 28, 28]);
  return (place) => {
    const [x, y] = view.toPixels(place);
    return taken.some(
      ([left, top, width, height]) =>
        left - 28 < x && x < left + width + 28 && top - 10 < y && y < top + height + 10,
    );
  };
}

/** A point that lies in another slice is drawn hollow. */
function pointMarks(view, marks, base) {
  return marks.flatMap(({ kind, title, values }) => {
    const place = view.project(values, 0.5);
    if (place.some((value, a) => value < view.from[a] || value > view.to[a])) return [];
    const here = values.every((value, i) => value === base[i] || view.axes.includes(i));
    const attributes = {
      class: here ? "mark" : "mark elsewhere",
      d: MARK_SHAPES[kind],
      transform: `translate(${view.toPixels(place)})`,
    };
    return [svg("path", attributes, svg("title", {}, title))];
  });
}

function drawAnnotations(view, patches, areas, model, base) {
  const areaName = ({ place, label: index }) => {
    const rank = view.sign > 0 ? "largest" : "smallest";
    const text = model.classifies ? className(index) : `${nameOf("y", index)} ${rank}`;
    const [[x, y], half] = [view.toPixels(place), 4 * text.length];
    if (2 * half > view.width - MARGINS.left) return [];
    return [label(clamp(x, MARGINS.left + half, view.width - half), y, "area", text)];
  };
  byId("map-notes").setAttribute("viewBox", `0 0 ${view.width} ${view.height}`);
  byId("map-notes").replaceChildren(
    ...axisMarks(view),
    ...areas.flatMap(areaName),
    ...regionNames(view, patches, model.marks),
    ...pointMarks(view, model.marks, base),
  );
}

/** The scale reads in margin if every region requires the same one, else in slack. */
function drawScale({ low, high, fails, met }, required) {
  if (low > high) return byId("scale").replaceChildren();
  const offset = required ?? 0;
  const step = Math.min((high - low) / 20, low < 0 ? -low : Infinity) || 1;
  const digits = clamp(digitsFor(low + offset, high + offset, step), 3, 9);
  const part = (kind, to, colours) => {
    const ramp = html("span", { class: `ramp ${kind}` });
    ramp.style.setProperty("--ramp", `linear-gradient(to right, ${colours.map(css)})`);
    return [ramp, html("span", {}, shown(to + offset, digits))];
  };
  const parts = [
    ...(fails ? part("unsafe", Math.min(high, 0), [...UNSAFE].reverse()) : []),
    ...(met ? part("safe", high, SAFE) : []),
  ];
  const title = html("strong", {}, required === null ? "Slack" : "Margin");
  const start = html("span", {}, shown(low + offset, digits));
  byId("scale").replaceChildren(title, start, ...parts);
}

function describeSlice(view, inputs, regions, cells) {
  const sentences = [];
  if (inputs > view.axes.length) sentences.push("The other inputs keep the point's values.");
  if (!regions) sentences.push("No region meets this slice.");
  if (regions > MOST_OUTLINES) {
    sentences.push(`The ${regions} regions here are too many to outline.`);
  }
  if (cells) sentences.push(`Cells of the proof in view: ${cells}.`);
  byId("slice").textContent = sentences.join(" ");
}
