"""`|z|`."""

from typing import Any

import numpy as np

from netproof.model.curve import Hinge
from netproof.model.maps import Numbers


class Abs(Hinge):
    name = "abs"
    onnx_operator, wording, c_expression = "Abs", "absolute value", "z <= 0.0f ? 0.0f - z : z"

    def left(self, p: Any) -> Any:
        return -1.0

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(np.abs(z))


CURVE = Abs()
