// What the network and the claim say at the point, in both arithmetics.

const MOST_NAMES = 3;

function tightest(results) {
  const isTighter = (a, b) => (a.broken === b.broken ? a.slack < b.slack : a.broken);
  return results.reduce((a, b) => (isTighter(b, a) ? b : a), results[0]);
}

/** The best score by name, or the first two that tie for it. */
function winnerText(scores, best, name) {
  const rival = scores.findIndex((score, i) => i !== best && score === scores[best]);
  return rival < 0 ? name(best) : `${name(best)} ties with ${name(rival)}`;
}

function regionsText(regions) {
  const names = regions
    .slice(0, MOST_NAMES)
    .map(({ name }) => name)
    .join(", ");
  return regions.length > MOST_NAMES ? `${names} and ${regions.length - MOST_NAMES} more` : names;
}

/**
 * The kind of outcome and a sentence for it, given the browser's result in each arithmetic of the
 * verdict and, at a counterexample, what confirmed it in each.
 */
function outcome(results, by = {}) {
  const [fails64, fails32 = fails64] = results.map(({ broken }) => broken);
  const witness = by.binary64 ?? by.binary32;
  if (witness && !fails64 && !fails32)
    return ["violated", `✗ The claim fails here, as only ${witness} shows`];
  const [wide, narrow] = [fails64 || "binary64" in by, fails32 || "binary32" in by];
  if (results.length > 1 && wide !== narrow)
    return ["violated", `✗ The claim fails here in binary${wide ? 64 : 32} only`];
  if (wide || narrow) return ["violated", "✗ The claim fails here"];
  if (results.some(({ excused }) => excused))
    return ["holds", "✓ The claim is proved here, though the browser's rounding hides that"];
  return ["holds", "✓ The claim is met here"];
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
  const judges = arithmetics.map((name) => judgeIn(model, name));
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
    const { region, row, tied } = results[chosen] ?? {};
    say("margin", region ? marginText(results[chosen], 5) : "–");
    say("required", row ? `must be ${row.strict ? "≥" : ">"} ${shown(region.required, 15)}` : "");
    const cause = tied ? ". The scores meet it, but the softmax makes them equal." : "";
    say("condition", row ? `Deciding condition: ${row.text}${cause}` : "");
    results.forEach((result, k) => {
      byId("margins").cells[k + 1].textContent = result ? marginText(result, 9) : "–";
    });
  }

  return ({ point, sign, arithmetic }) => {
    const chosen = passes.findIndex(([name]) => name === arithmetic);
    const values = passes.map(([name, run]) => run(point.map((x) => x[name])));
    const scores = values.map((layers) => layers.at(-1));
    const regions = model.regions.filter((region) => contains(region, point));
    const results = judges.map((judge, k) =>
      tightest(regions.map((region) => judge(region, values[0][0], scores[k]))),
    );
    const isHere = (x, i) => atMost(x, point[i].exact) && atMost(point[i].exact, x);
    const mark = model.marks.find(({ exact }) => exact.every(isHere));
    const [kind, sentence] = regions.length
      ? outcome(
          results.filter((_, k) => model.asked.includes(arithmetics[k])),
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
    const name = model.classifies ? className : (index) => nameOf("y", index);
    say("predicted", best === null ? "" : winnerText(scores[chosen], best, name));
    say("expected", expected === null ? "" : `expected ${className(expected)}`);
    byId("prediction").hidden = best === null;
    showMargin(results, chosen);
    showScores(scores, best);
    showDrawing?.(values[chosen]);
    // A screen reader hears the result once the point has come to rest.
    clearTimeout(announcement);
    announcement = setTimeout(() => say("announcer", byId("reading").innerText), 600);
  };
}
