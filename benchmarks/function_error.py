"""Measures the absolute error of onnxruntime's binary32 Sigmoid and Tanh.

    python benchmarks/function_error.py [--stride N]

With the default stride of 1, it tries every finite binary32 number. The truth is NumPy's binary64.
"""

import argparse
import math

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from netproof.arithmetic.rounding import DEFAULT_FUNCTION_ERROR

INFINITY_BITS = 0x7F800000
BLOCK = 2**16


def session(operator):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n"]) for name in "xy")
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"])], operator, [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def worst_errors(stride):
    """For each operator, the largest error and the argument that has it."""
    sessions = {name: session(name) for name in ("Sigmoid", "Tanh")}
    worst = dict.fromkeys(sessions, (0.0, 0.0))
    for start in range(0, INFINITY_BITS, BLOCK * stride):
        words = np.arange(start, min(start + BLOCK * stride, INFINITY_BITS), stride, np.uint32)
        sizes = words.view(np.float32)
        wide = sizes.astype(np.float64)
        odd_parts = {"Sigmoid": (0.5, np.tanh(wide / 2) / 2), "Tanh": (0.0, np.tanh(wide))}
        for name, (middle, odd) in odd_parts.items():
            for sign in (1, -1):
                (y,) = sessions[name].run(None, {"x": sign * sizes})
                errors = np.abs(y - (middle + sign * odd))
                at = errors.argmax()  # a NaN comes first
                error = math.inf if math.isnan(errors[at]) else float(errors[at])
                worst[name] = max(worst[name], (error, sign * float(sizes[at])))
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stride", type=int, default=1, help="try every Nth number")
    worst = worst_errors(parser.parse_args().stride)
    print(f"onnxruntime {onnxruntime.__version__}; assumed: {float(DEFAULT_FUNCTION_ERROR):.3g}")
    for name, (error, at) in worst.items():
        print(f"{name}: {error:.3g} = 2^{math.log2(error):.2f}, at {at!r}")
    raise SystemExit(any(error > DEFAULT_FUNCTION_ERROR for error, _ in worst.values()))


if __name__ == "__main__":
    main()
