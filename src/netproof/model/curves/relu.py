"""`max(z, 0)`."""

from typing import Any

import numpy as np

from netproof.model.curve import Hinge
from netproof.model.maps import Numbers


class Relu(Hinge):
    name = "relu"
    onnx_operator, short_name, c_expression = "Relu", "ReLU", "z <= 0.0f ? 0.0f : z"

    def left(self, p: Any) -> Any:
        return 0.0

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(np.maximum(z, 0))

    def rounded(self, z: Numbers, p: Numbers) -> Numbers:
        return np.where(z <= 0, np.float32(0), z)

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(z >= 0, z.dtype)


CURVE = Relu()
