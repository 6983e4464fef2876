// The interval of each input that the map and the sliders span.

const FARTHEST = 1e300; // so that a width stays finite

/** The smallest box around the regions, as one interval per input. */
function hull(regions) {
  return regions[0].low.map((_, i) => {
    const lowest = regions.reduce((a, b) => (b.low[i] < a.low[i] ? b : a));
    const highest = regions.reduce((a, b) => (b.high[i] > a.high[i] ? b : a));
    const [lowText, highText] = [lowest.lower[i], highest.upper[i]];
    const [low, high] = [lowest.low[i], highest.high[i]].map((end) =>
      clamp(end, -FARTHEST, FARTHEST),
    );
    return { low, high, lowText, highText };
  });
}

const stepOf = ({ low, high }) => 10 ** Math.floor(Math.log10((high - low || 1) / 500));

function shortText(value, interval) {
  const rounded = Math.round(value / stepOf(interval)) * stepOf(interval);
  return String(Number(rounded.toPrecision(digitsFor(rounded, rounded, stepOf(interval)))));
}

/** Text for a value that was picked by hand. The interval's own ends stay exact. */
function snapped(value, interval) {
  if (Math.abs(value - interval.low) < stepOf(interval)) return interval.lowText;
  if (Math.abs(value - interval.high) < stepOf(interval)) return interval.highText;
  return shortText(value, interval);
}

/** The interval made `factor` times as wide, around x as far as the whole allows. */
function resized(interval, factor, x, whole) {
  const width = factor * (interval.high - interval.low);
  if (width > 0.99 * (whole.high - whole.low)) return whole;
  if (width <= 1e-9 * Math.abs(x.binary64)) return interval;
  const low = clamp(x.binary64 - width / 2, whole.low, whole.high - width);
  const rough = { low, high: low + width };
  const end = (value, wholeEnd, wholeText) =>
    Math.abs(value - wholeEnd) < width / 500 ? wholeText : shortText(value, rough);
  const lowText = end(rough.low, whole.low, whole.lowText);
  const highText = end(rough.high, whole.high, whole.highText);
  return { low: toBinary64(lowText), high: toBinary64(highText), lowText, highText };
}
