// Ways to move the point: a slider and a field for each input, and the map itself.

const MOST_SLIDERS = 8;
const SLIDER_STEPS = 200;
const LONGEST_BESIDE_A_SLIDER = 12;

const plainSigns = (text) => text.trim().replaceAll("−", "-");

/** The numbers of a list such as "0.1, 0.9" or "[0.1 0.9]", or none if anything else is in it. */
function numbersIn(text, separator) {
  const list = plainSigns(text).replace(/^[[(\s]+|[\])\s]+$/g, "");
  const words = list.split(separator);
  return words.every(parseExact) ? words : [];
}

function inputRow(index, interval, inputs, move) {
  const change = (text) => move([[index, text]]);
  const [id, name] = [`x${index}`, nameOf("x", index)];
  const { low, high } = interval;
  const slider = html("input", {
    type: "range",
    max: SLIDER_STEPS,
    autocomplete: "off",
    "aria-label": `${name} slider`,
  });
  const field = html("input", { id, type: "text", autocomplete: "off", spellcheck: "false" });
  const problem = html("p", { class: "problem", role: "alert" });
  slider.disabled = low === high;
  slider.oninput = () =>
    change(snapped(low + (slider.value / SLIDER_STEPS) * (high - low), interval));
  const typed = () => plainSigns(field.value);
  const complain = (text) => {
    field.setAttribute("aria-invalid", Boolean(text));
    problem.textContent = text;
  };
  /** Whether the text is a list of numbers. One for each input moves the point. */
  const takeList = (text, separator) => {
    const numbers = numbersIn(text, separator);
    if (numbers.length < 2) return false;
    if (numbers.length === inputs) move([...numbers.entries()]);
    else complain(`A whole point has ${inputs} numbers, and this has ${numbers.length}.`);
    return true;
  };
  let sent = null; // the reader may have typed on by the time that it comes back to be shown
  field.oninput = () => {
    if (!parseExact(typed())) return;
    complain("");
    change((sent = typed()));
  };
  field.onpaste = (event) => {
    if (takeList(event.clipboardData.getData("text"), /[,\s]+/)) event.preventDefault();
  };
  // A typed comma with no space after it is more likely a decimal one.
  field.onchange = () => {
    if (parseExact(typed())) complain("");
    else if (!takeList(typed(), /,?\s+/)) complain("Type a number such as 0.25, -1e-3 or 1/5.");
  };
  let current;
  return {
    node: html(
      "div",
      { class: "input" },
      html("label", { for: id }, name),
      slider,
      field,
      problem,
    ),
    show(x) {
      if (x === current) return;
      current = x;
      if (x.text !== sent) {
        field.value = x.text;
        complain("");
      }
      sent = null;
      field.parentNode.classList.toggle("long", x.text.length > LONGEST_BESIDE_A_SLIDER);
      slider.value = ((x.binary64 - low) / (high - low || 1)) * SLIDER_STEPS;
      slider.setAttribute("aria-valuetext", shown(x.binary64));
    },
  };
}

/** With many inputs, only the map's two and one more that the reader picks have a row. */
function createInputs(inputs, move) {
  let [rows, built, builtFor] = [[], "", null];
  byId("another-choice").hidden = inputs <= MOST_SLIDERS;
  return ({ point, axes, extent, another }) => {
    const listed = inputs > MOST_SLIDERS ? [...new Set([...axes, another])] : indices(inputs);
    if (built !== String(listed) || builtFor !== extent) {
      [built, builtFor] = [String(listed), extent];
      rows = listed.map((i) => [i, inputRow(i, extent[i], inputs, move)]);
      byId("inputs").replaceChildren(...rows.map(([, row]) => row.node));
    }
    for (const [i, row] of rows) row.show(point[i]);
  };
}

function listenToMap(map, currentPoint, move) {
  const frame = byId("map");
  const moveTo = (place, along) => {
    const { axes, extent, from, to } = map.view();
    const changes = axes.map((i, a) => [i, snapped(clamp(place[a], from[a], to[a]), extent[i])]);
    move(changes.filter((_, a) => along.includes(a)));
  };
  const follow = ({ clientX, clientY }) => {
    const { left, top } = frame.getBoundingClientRect();
    moveTo(map.view().toPlace([clientX - left, clientY - top]), [0, 1]);
  };
  // A finger drags only the handle, and taps elsewhere, so that it can still scroll the page.
  frame.onpointerdown = (event) => {
    if (event.button || (event.pointerType === "touch" && event.target.id !== "handle")) return;
    frame.setPointerCapture(event.pointerId);
    follow(event);
  };
  frame.onpointermove = (event) => frame.hasPointerCapture(event.pointerId) && follow(event);
  frame.onclick = follow;
  frame.onkeydown = (event) => {
    const arrows = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowDown: [1, -1], ArrowUp: [1, 1] };
    const { axes, extent, project } = map.view();
    const [a, direction] = arrows[event.key] ?? [];
    if (axes[a] === undefined) return;
    event.preventDefault();
    const { low, high } = extent[axes[a]];
    const place = project(
      currentPoint().map((x) => x.binary64),
      0.5,
    );
    place[a] += direction * (high - low) * (event.shiftKey ? 0.1 : 0.01);
    moveTo(place, [a]);
  };
}
