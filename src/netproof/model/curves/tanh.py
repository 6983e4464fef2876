"""`tanh(z)`, which is `2·sigmoid(2·z) - 1`."""

import numpy as np

from netproof.model.curve import Logistic
from netproof.model.maps import Numbers


class Tanh(Logistic):
    onnx_operator, c_expression = "Tanh", "tanh((double)z)"

    def rounded(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(np.tanh(z.astype(np.float64)), z.dtype)


CURVE = Tanh("tanh", floor=-1, height=2, rate=2, curvature=0.8)
