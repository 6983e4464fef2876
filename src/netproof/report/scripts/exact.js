// Exact numbers as [numerator, positive denominator], so that 0.2 is 1/5 and rounds only once.

const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d{1,3}))?$/i;
const FRACTION = /^([+-]?\d+)\s*\/\s*(0*[1-9]\d*)$/;

/** The number that the text denotes, or null. */
function parseExact(text) {
  const fraction = FRACTION.exec(text);
  if (fraction) return [BigInt(fraction[1]), BigInt(fraction[2])];
  const decimal = DECIMAL.exec(text);
  if (!decimal) return null;
  const [, sign, whole, places, exponent = "0"] = decimal;
  const digits = BigInt(sign + whole + places);
  const power = BigInt(Number(exponent) - places.length);
  return power < 0n ? [digits, 10n ** -power] : [digits * 10n ** power, 1n];
}

const addExact = ([a, b], [c, d]) => [a * d + c * b, b * d];
const multiplyExact = ([a, b], [c, d]) => [a * c, b * d];
const atMost = ([a, b], [c, d]) => a * d <= c * b;

/** Rounds to nearest, ties to even, keeping `precision` bits and none below 2^lowest. */
function roundExact([numerator, denominator], precision, lowest) {
  const size = numerator < 0n ? -numerator : numerator;
  const dividedBy = (power) =>
    power < 0 ? [size << BigInt(-power), denominator] : [size, denominator << BigInt(power)];
  let exponent = size.toString(2).length - denominator.toString(2).length;
  if (!atMost([1n, 1n], dividedBy(exponent))) exponent -= 1;
  const unit = Math.max(exponent - precision + 1, lowest);
  const [top, bottom] = dividedBy(unit);
  const whole = top / bottom;
  const twiceRest = 2n * (top % bottom);
  const up = twiceRest > bottom || (twiceRest === bottom && whole % 2n === 1n);
  return (numerator < 0n ? -1 : 1) * Number(up ? whole + 1n : whole) * 2 ** unit;
}

const toBinary32 = (exact) => Math.fround(roundExact(exact, 24, -149));
const toBinary64 = (text) =>
  text.includes("/") ? roundExact(parseExact(text), 53, -1074) : Number(text);

/** One input of the point, in every form that the page needs. Null if the text is no number. */
function coordinate(text) {
  const exact = parseExact(text);
  return exact && { text, exact, binary64: toBinary64(text), binary32: toBinary32(exact) };
}
