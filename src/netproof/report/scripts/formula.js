// A curve's formula, which comes as the tree of formats/formulas.py.

/** To about 14 digits: from a series for erf near 0, and from a continued fraction beyond. */
function erfc(x) {
  if (x < 0) return 2 - erfc(-x);
  if (x > 28) return 0;
  const weight = Math.exp(-x * x) / Math.sqrt(Math.PI);
  if (x < 1.5) {
    let sum = 0;
    for (let n = 3, term = x; sum + term > sum; term *= (2 * x * x) / n, n += 2) sum += term;
    return 1 - 2 * weight * sum;
  }
  let tail = x;
  for (let n = Math.ceil(12 + 200 / (x * x)); n > 0; n--) tail = x + n / 2 / tail;
  return weight / tail;
}

// Other names are those of Math, with "a" for "arc".
const OPERATIONS = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  less: (a, b) => Number(a < b),
  less_equal: (a, b) => Number(a <= b),
  greater: (a, b) => Number(a > b),
  greater_equal: (a, b) => Number(a >= b),
  negative: (a) => -a,
  copysign: (a, b) => (b < 0 || Object.is(b, -0) ? -Math.abs(a) : Math.abs(a)),
  absolute: Math.abs,
  minimum: Math.min,
  maximum: Math.max,
  power: Math.pow,
  erfc,
};

const VARIABLES = { z: (z) => z, p0: (z, p) => p, p1: (z, p, q) => q, p2: (z, p, q, r) => r };

/** A function of z and up to three parameters. */
function compileFormula(tree) {
  if (typeof tree === "number") return () => tree;
  if (typeof tree === "string") return VARIABLES[tree];
  const operation = OPERATIONS[tree[0]] ?? Math[tree[0].replace("arc", "a")];
  const [a, b] = tree.slice(1).map(compileFormula);
  if (!b) return (z, p, q, r) => operation(a(z, p, q, r));
  return (z, p, q, r) => operation(a(z, p, q, r), b(z, p, q, r));
}
