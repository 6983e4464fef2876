"""`z` itself, which is an exact softmax. In binary32 it adds the error of computing one.

A runtime rounds each score's distance from the highest, which is at most 88 unless the power
underflows, and approximates the power. That moves the numerator by 88 roundings and the function
error, and the denominator by the function error. The reader adds what depends on the length.
"""

from netproof.model.curves.identity import Identity


class Softmax(Identity):
    name, wording = "softmax", "a softmax's rounding"
    is_approximated, roundings, error_scale = True, 45, (0.0, 2.0, 0.0)


CURVE = Softmax()
