"""The small functions that exported code may call. A file gets those that it needs."""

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
