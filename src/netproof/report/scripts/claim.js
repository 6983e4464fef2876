// Which regions hold a point, and how much slack their conditions have there.

function decodeRegions({ rows, demands, regions }) {
  const nearest = (terms) => terms.map(([index, text]) => [index, toBinary64(text)]);
  const decodedRows = rows.map((row) => ({
    ...row,
    onOutputs: nearest(row.outputs),
    onInputs: nearest(row.inputs),
    offset: toBinary64(row.constant),
  }));
  const lookUp = (numbers) => numbers.map((number) => decodedRows[number]);
  const decodedDemands = demands.map((demand) => ({ ...demand, cases: demand.cases.map(lookUp) }));
  return regions.map((region) => ({
    ...region,
    ...decodedDemands[region.demand],
    label: region.label ?? demands[region.demand].leader,
    constraints: lookUp(region.constraints),
    low: region.lower.map(toBinary64),
    high: region.upper.map(toBinary64),
  }));
}

/** Decided exactly. Rounding is monotonic, so only a tie in binary64 needs the exact bound. */
function withinBounds(region, index, { binary64, exact }) {
  const [low, high] = [region.low[index], region.high[index]];
  return (
    (low < binary64 || (low === binary64 && atMost(parseExact(region.lower[index]), exact))) &&
    (binary64 < high || (high === binary64 && atMost(exact, parseExact(region.upper[index]))))
  );
}

const isMet = (row, value) => (row.strict ? value < 0 : value <= 0);

function contains(region, point) {
  const meets = (row) => {
    const products = row.inputs.map(([i, text]) => multiplyExact(parseExact(text), point[i].exact));
    return isMet(row, products.reduce(addExact, parseExact(row.constant))[0]);
  };
  return point.every((x, i) => withinBounds(region, i, x)) && region.constraints.every(meets);
}

function rowValue(row, input, scores) {
  let value = 0;
  for (const term of row.onOutputs) value += term[1] * scores[term[0]];
  for (const term of row.onInputs) value += term[1] * input[term[0]];
  return value + row.offset;
}

/** A case is unsafe when all its rows are met, so its best row counts, and the worst case. */
function assess(region, input, scores) {
  const result = { region, slack: Infinity, row: null, broken: false };
  for (const rows of region.cases) {
    let [slack, deciding, unsafe] = [-Infinity, null, true];
    for (const row of rows) {
      const value = rowValue(row, input, scores);
      unsafe &&= isMet(row, value);
      // Of rows that tie, one that is not met keeps the case from being unsafe.
      if (!(value <= slack) || (value === slack && row.strict)) [slack, deciding] = [value, row];
    }
    const breaksFirst = unsafe && !result.broken;
    if (!(slack >= result.slack) || breaksFirst) [result.slack, result.row] = [slack, deciding];
    result.broken ||= unsafe;
  }
  return result;
}

const BROWSER_ROUNDING = 1e-12; // of a condition that is worked out in binary64

/**
 * A function that assesses as the verdict would. The slack is that of the scores, but the outputs of
 * a final softmax decide, and one that is not finite breaks the claim. Where the claim is proved, a
 * failure is `excused` if the browser's binary64 can be the cause.
 */
function judgeIn({ endings, proved }, arithmetic) {
  const layers = endings[arithmetic]?.map(decodeLayer);
  const ending = layers && forwardPass({ inputs: layers.at(-1).units, layers }, arithmetic);
  return (region, input, scores) => {
    const result = assess(region, input, scores);
    if (ending) {
      const { broken, row } = assess(region, input, ending(scores).at(-1));
      if (broken && !result.broken) Object.assign(result, { row, tied: true });
      result.broken = broken;
    }
    if (!scores.every(Number.isFinite) || Number.isNaN(result.slack)) result.broken = true;
    if (!result.broken || !proved.includes(arithmetic)) return result;
    const isTiny = Math.abs(result.slack) <= BROWSER_ROUNDING * (1 + Math.abs(result.row?.offset));
    const excused = arithmetic === "binary64" || isTiny;
    return excused ? { ...result, slack: 0, broken: false, excused } : result;
  };
}
