"""The natural logarithm."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class Logarithm(Smooth):
    name, onnx_operator, short_name, has_domain = "log", "Log", "logarithm", True
    error_scale, slope_floor = (1.0, 1.0, 0.0), 0.0

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.log(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return 1 / z

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.log(z)


CURVE = Logarithm()
