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

/** The kind of outcome and a sentence for it, given whether each arithmetic fails. */
function outcome([fails64, fails32 = fails64], mark) {
  if (mark?.by && !fails64 && !fails32)
    return ["violated", `✗ The claim fails here, as only ${mark.by} shows`];
  if (fails64 !== fails32)
    return ["violated", `✗ The claim fails here in binary${fails64 ? 64 : 32} only`];
  return fails64 ? ["violated", "✗ The claim fails here"] : ["holds", "✓ The claim is met here"];
}

function createReadout(model) {
  const arithmetics = { binary64: BINARY64, ...(model.binary32 && { binary32: BINARY32 }) };
  const passes = Object.entries(arithmetics).map(([name, rule]) => [
    name,
    forwardPass(model.network, rule),
  ]);
  const showDrawing = createDrawing(model.network);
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

  function showMargin(results) {
    const margins = results.map((result) => result && result.slack + result.region.required);
    const { region, row } = results[0] ?? {};
    say("margin", region ? shown(margins[0]) : "–");
    say("required", row ? `must be ${row.strict ? "≥" : ">"} ${shown(region.required)}` : "");
    say("condition", row ? `Deciding condition: ${row.text}` : "");
    margins.forEach((margin, k) => {
      byId("margins").cells[k + 1].textContent = region ? shown(margin, 9) : "–";
    });
  }

  return ({ point, sign }) => {
    const values = passes.map(([name, run]) => run(point.map((x) => x[name])));
    const scores = values.map((layers) => layers.at(-1));
    const regions = model.regions.filter((region) => contains(region, point));
    const results = scores.map((y) => tightest(regions, values[0][0], y));
    const mark = model.marks.find((m) => m.point.every((text, i) => text === point[i].text));
    const [kind, sentence] = regions.length
      ? outcome(
          results.map((result, k) => result.broken || !scores[k].every(Number.isFinite)),
          mark,
        )
      : ["unclaimed", "Outside every region: nothing is claimed here"];
    const best = sign ? winner(scores[0], sign) : null;
    const expected = results[0]?.region.label ?? null;
    byId("reading").className = `reading ${kind}`;
    say("outcome", sentence);
    say("region", regionsText(regions) || "none");
    say(
      "predicted-title",
      model.classifies ? "Predicted" : sign < 0 ? "Smallest score" : "Largest score",
    );
    say("predicted", model.classifies ? `class ${best}` : `y${best}`);
    say("expected", expected === null ? "" : `expected class ${expected}`);
    byId("prediction").hidden = best === null;
    showMargin(results);
    showScores(scores, best);
    showDrawing(values[0]);
    // A screen reader hears the result once the point has come to rest.
    clearTimeout(announcement);
    announcement = setTimeout(() => say("announcer", byId("reading").innerText), 600);
  };
}
