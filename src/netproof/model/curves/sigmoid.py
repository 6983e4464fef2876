"""`1 / (1 + exp(-z))`."""

import numpy as np

from netproof.model.curve import Logistic
from netproof.model.maps import Numbers


class Sigmoid(Logistic):
    onnx_operator, c_expression = "Sigmoid", "1.0 / (1.0 + exp(-(double)z))"

    def rounded(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(1 / (1 + np.exp(-z.astype(np.float64))), z.dtype)


CURVE = Sigmoid("sigmoid", floor=0, height=1, rate=1, curvature=0.1)
