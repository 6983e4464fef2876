"""`0.5·z·(1 + erf(z / sqrt(2)))`: the Gelu operator, whose constant a runtime rounds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.curves.gelu import Gelu
from netproof.model.smooth import erfc


class ExactGelu(Gelu):
    name, parameters, roundings = "gelu_exact", 0, 5

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return 0.5 * z * erfc(-(z * np.sqrt(0.5)))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        u = z * np.sqrt(0.5)
        return 0.5 * erfc(-u) + u * np.exp(-u * u) / np.sqrt(np.pi)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z * mp.erfc(-z / mp.sqrt(2)) / 2

    def marks(self, p: Any) -> Sequence[Any]:
        return super().marks([math.sqrt(0.5)])


CURVE = ExactGelu()
