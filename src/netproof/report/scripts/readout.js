// What the network and the claim say at the point, in both arithmetics.

const MOST_NAMES = 3;

function tightest(regions, input, scores) {
  const results = regions.map((region) => assess(region, input, scores));
  return results.reduce((a, b) => (b.broken > a.broken || b.slack < a.slack ? b : a), results[0]);
}

function regionsText(regions) {
  const names = regions
    .slice(0, MOST_NAMES)
    .map(({ name }) => name)
    .join(", ");
  return regions.length > MOST_NAMES ? `${names} and ${regions.length - MOST_NAMES} more` : names;
}

/**
 * The kind of outcome and a sentence for it, given whether each arithmetic fails in the browser
 * and, at a counterexample, what confirmed it in each.
 */
function outcome([fails64, fails32 = fails64], by = {}) {
  const witness = by.binary64 ?? by.binary32;
  if (witness && !fails64 && !fails32)
    return ["violated", `✗ The claim fails here, as only ${witness} shows`];
  const [wide, narrow] = [fails64 || "binary64" in by, fails32 || "binary32" in by];
  if (wide !== narrow)
    return ["violated", `✗ The claim fails here in binary${wide ? 64 : 32} only`];
  return wide ? ["violated", "✗ The claim fails here"] : ["holds", "✓ The claim is met here"];
}

/** In as many digits as keep it on its own side of the required margin. */
function marginText({ slack, region: { required } }, least) {
  const margin = slack + required;
  let digits = least;
  const side = (value) => Math.sign(value - required);
  while (digits < 17 && side(Number(margin.toPrecision(digits))) !== side(margin)) digits++;
  return shown(margin, digits);
}

function createReadout(model) {
  const arithmetics = model.binary32 ? ["binary64", "binary32"] : ["binary64"];
  const passes = arithmetics.map((name) => [name, forwardPass(model.network, name)]);
  const showDrawing = byId("drawing") && createDrawing(model.network);
  const scoreRows = [...byId("scores").rows];
  const say = (id, text) => (byId(id).textContent = text);
  let announcement;

  function showScores([exact, single], best) {
    scoreRows.forEach((row, i) => {
      const texts = [
        shown(exact[i], 9),
        ...(single ? [shown(single[i], 9), bitsOf(single[i])] : []),
      ];
      texts.forEach((text, k) => (row.cells[k + 1].textContent = text));
      row.classList.toggle("winner", i === best);
    });
  }

  function showMargin(results, chosen) {
    const { region, row } = results[chosen] ?? {};
    say("margin", region ? marginText(results[chosen], 5) : "–");
    say("required", row ? `must be ${row.strict ? "≥" : ">"} ${shown(region.required, 15)}` : "");
    say("condition", row ? `Deciding condition: ${row.text}` : "");
    results.forEach((result, k) => {
      byId("margins").cells[k + 1].textContent = result ? marginText(result, 9) : "–";
    });
  }

  return ({ point, sign, arithmetic }) => {
    const chosen = passes.findIndex(([name]) => name === arithmetic);
    const values = passes.map(([name, run]) => run(point.map((x) => x[name])));
    const scores = values.map((layers) => layers.at(-1));
    const regions = model.regions.filter((region) => contains(region, point));
    const results = scores.map((y) => tightest(regions, values[0][0], y));
    const isHere = (x, i) => atMost(x, point[i].exact) && atMost(point[i].exact, x);
    const mark = model.marks.find(({ exact }) => exact.every(isHere));
    const [kind, sentence] = regions.length
      ? outcome(
          results.map((result, k) => result.broken || !scores[k].every(Number.isFinite)),
          mark?.by,
        )
      : ["unclaimed", "Outside every region: nothing is claimed here"];
    const best = sign ? winner(scores[chosen], sign) : null;
    const expected = results[chosen]?.region.label ?? null;
    byId("reading").className = `reading ${kind}`;
    say("outcome", sentence);
    say("region", regionsText(regions) || "none");
    say(
      "predicted-title",
      model.classifies ? "Predicted" : sign < 0 ? "Smallest score" : "Largest score",
    );
    say("predicted", model.classifies ? `class ${best}` : nameOf("y", best));
    say("expected", expected === null ? "" : `expected class ${expected}`);
    byId("prediction").hidden = best === null;
    showMargin(results, chosen);
    showScores(scores, best);
    showDrawing?.(values[chosen]);
    // A screen reader hears the result once the point has come to rest.
    clearTimeout(announcement);
    announcement = setTimeout(() => say("announcer", byId("reading").innerText), 600);
  };
}
