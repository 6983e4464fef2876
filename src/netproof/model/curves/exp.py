"""`exp(z)`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class Exponential(Smooth):
    name = "exp"
    onnx_operator, c_expression = "Exp", "(float)exp((double)z)"

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.exp(z)

    slope = formula

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.exp(z)

    def nonnegative_from(self, p: Any) -> Any:
        return -math.inf


CURVE = Exponential()
