"""An activation as a C expression, and the small functions that exported code may call."""

import re
from collections.abc import Callable, Iterable

from netproof.exporting.c.tables import double_literal
from netproof.formats.formulas import COMPARISONS, LIBRARY, OPERATORS, FormulaTree, formula_tree
from netproof.model.errors import InputError
from netproof.model.maps import Numbers
from netproof.model.network import Layer

_OWN_NAMES = {"absolute": "fabs", "maximum": "larger", "minimum": "smaller"}
_ADD_PRODUCT = """\
/* The product is a statement of its own, so standard C rounds it before the sum. */
static {0} {1}({0} sum, {0} weight, {0} value)
{{
    const {0} product = weight * value;
    return sum + product;
}}
"""
_EXTREME = """\
/* Unlike {2}, it keeps a NaN. */
static double {0}(double a, double b)
{{
    return a {1} b || a != a ? a : b;
}}
"""

HELPERS = {
    "add_product": _ADD_PRODUCT.format("float", "add_product"),
    "add_double_product": _ADD_PRODUCT.format("double", "add_double_product"),
    "narrowed": """\
/* Without volatile, gcc 12's vectoriser can skip the rounding of a value that is widened again. */
static float narrowed(double value)
{
    const volatile float rounded = (float)value;
    return rounded;
}
""",
    "nearest_code": """\
/* Adding 1.5 * 2^23 leaves no bits for a fraction, so the sum rounds it, with ties to even. */
static float nearest_code(float x, float least, float greatest)
{
    const volatile float raised = (x < least ? least : x > greatest ? greatest : x) + 0x1.8p+23f;
    return raised - 0x1.8p+23f;
}
""",
    "nearest_code_away": """\
/* x clamped, then rounded with ties away from zero. Its fraction is exact. */
static float nearest_code_away(float x, float least, float greatest)
{
    if (x != x) return x;
    x = x < least ? least : x > greatest ? greatest : x;
    return (float)((int)x + (int)(2 * (x - (float)(int)x)));
}
""",
    "clamped": """\
static int16_t clamped(int64_t x, int32_t least, int32_t greatest)
{
    return (int16_t)(x < least ? least : x > greatest ? greatest : x);
}
""",
    "floored": """\
/* x / 2^shift, rounded down. C leaves the shift of a negative number to the compiler. */
static int64_t floored(int64_t x, int shift)
{
    return x < 0 ? ~(~x >> shift) : x >> shift;
}
""",
    "rounded_twice": """\
/* x * multiplier / 2^31 with ties up, then / 2^shift with ties away from zero. */
static int64_t rounded_twice(int64_t x, int64_t multiplier, int shift)
{
    x = floored(x * multiplier + ((int64_t)1 << 30), 31);
    return shift ? floored(x + ((int64_t)1 << (shift - 1)) - (x < 0), shift) : x;
}
""",
    "averaged": """\
/* Ties go away from the code 0, wherever the zero point is. */
static int32_t averaged(int32_t sum, int32_t count, int zero)
{
    sum += count * zero;
    return (sum < 0 ? -((count / 2 - sum) / count) : (sum + count / 2) / count) - zero;
}
""",
    "interpolated": """\
/* The sigmoid or tanh of x / (3 * 2^12), in steps of 2^-15, from 2^16 * sigmoid(i / 24). */
static int32_t interpolated(int64_t x, int is_tanh, const long *sigmoids)
{
    const int bits = is_tanh ? 8 : 9;
    const int32_t size = (int32_t)(x < 0 ? -x : x), i = size >> bits, rest = size - (i << bits);
    int32_t y = is_tanh ? 0xFFFF00 : 0x1FFFC00;
    if (i < 255) y = (int32_t)((sigmoids[i] << bits) + rest * (sigmoids[i + 1] - sigmoids[i]));
    if (is_tanh) return (int32_t)floored(x < 0 ? 0x80007F - y : y - 0x7FFF80, 8);
    return (x < 0 ? 0x20001FF - y : y + 512) >> 10;
}
""",
    "softmax": """\
/* In place, in steps of 1/256. The reciprocal of the sum takes three of Newton's steps. */
static void softmax(int16_t *row, int width, const long *powers)
{
    int highest = row[0], bits = 0;
    int64_t total = 0, half, inverse;
    for (int i = 1; i < width; i++) highest = row[i] > highest ? row[i] : highest;
    for (int i = 0; i < width; i++) total += ((int64_t)powers[highest - row[i]] + 2048) >> 12;
    while (total >> bits) bits++;
    half = total << (32 - bits) >> 1;
    inverse = 1515870810 + rounded_twice(half, -1010580540, 0);
    for (int step = 0; step < 3; step++)
        inverse += 4 * rounded_twice(inverse, 0x20000000 - rounded_twice(half, inverse, 0), 0);
    inverse = inverse < 0x40000000 ? 2 * inverse : 0x7FFFFFFF;
    for (int i = 0; i < width; i++)
        row[i] = clamped(rounded_twice(inverse, powers[highest - row[i]], bits + 3), 0, 255);
}
""",
    "requantised": """\
/* total / 2^shift, clamped, then rounded with ties to even. */
static int requantised(int64_t total, int shift, int least, int greatest)
{
    const int64_t one = (int64_t)1 << shift;
    if (total <= least * one) return least;
    if (total >= greatest * one) return greatest;
    total += 256 * one;  /* so that no negative number is shifted */
    return (int)((total + one / 2 - 1 + (total >> shift & 1)) >> shift) - 256;
}
""",
    "larger": _EXTREME.format("larger", ">", "fmax"),
    "smaller": _EXTREME.format("smaller", "<", "fmin"),
    "load_double": """\
/* A double is kept in the room of two floats, which need not be aligned for it. */
static double load_double(const float *doubles, long index)
{
    double value;
    memcpy(&value, doubles + 2 * index, sizeof value);
    return value;
}
""",
    "store_double": """\
static void store_double(float *doubles, long index, double value)
{
    memcpy(doubles + 2 * index, &value, sizeof value);
}
""",
}


def activation(layer: Layer, stored: Callable[[Numbers], str]) -> str:
    """In `z`. `stored` turns a number for each unit into an expression for this unit's."""
    p = layer.parameters.T.astype("f8" if layer.is_exact else "f4")
    if (tree := formula_tree(layer.curve)) is not None:
        names = {f"p{place}": stored(values) for place, values in enumerate(p)}
        return _text(tree, names | {"z": "z"})
    if (expression := layer.curve.in_c(p, stored)) is None:
        raise InputError(f"the activation {layer.activation} cannot be written as C")
    return expression


def calls_in(expression: str) -> set[str]:
    return set(re.findall(r"(\w+)\(", expression))


def _text(tree: FormulaTree, names: dict[str, str], brackets: str = "{}") -> str:
    """In doubles. Every operation is bracketed as NumPy runs it."""
    if isinstance(tree, str):
        return f"(double){names[tree]}"
    if not isinstance(tree, tuple):
        return repr(tree) if (tree * 16).is_integer() else double_literal(tree)
    name, *operands = tree
    if name == "negative":
        return brackets.format(f"-({_text(operands[0], names)})")
    if sign := (OPERATORS | COMPARISONS).get(name):
        return brackets.format(f" {sign} ".join(_text(x, names, "({})") for x in operands))
    function = (LIBRARY | _OWN_NAMES).get(name, name)
    return f"{function}({', '.join(_text(x, names) for x in operands)})"


def helpers_for(lines: Iterable[str]) -> list[str]:
    """With those that they call, which come earlier in the table."""
    calls = calls_in("\n".join(lines))
    for name in reversed(HELPERS):
        calls |= calls_in(HELPERS[name]) if name in calls else set()
    return [text for name, text in HELPERS.items() if name in calls]
