"""The built-in methods, by name."""

from netproof.learning.methods.adaptive import Adam, DeltaBarDelta, IRprop
from netproof.learning.methods.backprop import Backprop, PatternBackprop
from netproof.learning.methods.bfgs import Bfgs
from netproof.learning.methods.interface import Method
from netproof.learning.methods.least_squares import GaussNewton, LevenbergMarquardt
from netproof.learning.methods.quickprop import Quickprop

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        Backprop(),
        PatternBackprop(),
        Quickprop(),
        DeltaBarDelta(),
        IRprop(),
        Adam(),
        Bfgs(),
        LevenbergMarquardt(),
        GaussNewton(),
    )
}
