"""The inverse of cosh, from 1 on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class AreaCosine(Smooth):
    name, onnx_operator, onnx_opset = "acosh", "Acosh", 9
    has_domain = True

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.arccosh(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return 1 / np.sqrt((z - 1) * (z + 1))

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.acosh(z)

    def nonnegative_from(self, p: Any) -> Any:
        return 1.0


CURVE = AreaCosine()
