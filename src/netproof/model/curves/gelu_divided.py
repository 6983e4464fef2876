"""`0.5·z·(1 + erf(z / p[0]))`, as exporters spell GELU out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.curves.gelu import Gelu
from netproof.model.smooth import erfc


class DividedGelu(Gelu):
    name = "gelu_divided"

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return 0.5 * z * erfc(-(z / p[0]))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        u = z / p[0]
        return 0.5 * erfc(-u) + u * np.exp(-u * u) / np.sqrt(np.pi)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z * mp.erfc(-z / p[0]) / 2

    def marks(self, p: Any) -> Sequence[Any]:
        return super().marks([1 / p[0]])


CURVE = DividedGelu()
