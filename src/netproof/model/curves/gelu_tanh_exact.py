"""`0.5·z·(1 + tanh(sqrt(2/π)·(z + 0.044715·z³)))`: the Gelu operator's tanh form."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.curves.gelu_tanh import TanhGelu
from netproof.model.maps import Floats


class ExactTanhGelu(TanhGelu):
    name, parameters, roundings = "gelu_tanh_exact", 0, 7

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        u = 2 * np.sqrt(2 / np.pi) * (z + 0.044715 * z * z * z)
        return z * np.exp(np.minimum(u, 0.0)) / (1 + np.exp(-np.abs(u)))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        u = 2 * np.sqrt(2 / np.pi) * (z + 0.044715 * z * z * z)
        e, rate = np.exp(-np.abs(u)), 2 * np.sqrt(2 / np.pi) * (1 + 3 * 0.044715 * z * z)
        return (np.exp(np.minimum(u, 0.0)) + z * rate * e / (1 + e)) / (1 + e)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return super().precise(mp, z, [mp.sqrt(2 / mp.const_pi()), mp.mpfr("0.044715")])

    def marks(self, p: Any) -> Sequence[Any]:
        return super().marks([math.sqrt(2 / math.pi), 0.044715])

    def accepts(self, p: Floats) -> bool:
        return True


CURVE = ExactTanhGelu()
