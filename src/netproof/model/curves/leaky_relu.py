"""`p[0]·z` where `z < 0`, else `z`."""

from typing import Any

from netproof.model.curve import Hinge


class LeakyRelu(Hinge):
    name, parameters, roundings = "leaky_relu", 1, 1
    error = 2.0**-48
    onnx_operator, onnx_attributes = "LeakyRelu", (("alpha", 0.01),)
    wording, c_expression = "leaky ReLU, negative values times {0}", "z < 0.0f ? {0} * z : z"

    def left(self, p: Any) -> Any:
        return p[0]


CURVE = LeakyRelu()
