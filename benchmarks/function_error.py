"""Measures onnxruntime's binary32 functions against what the float32 verdict allows them.

    python benchmarks/function_error.py [--stride N] [CURVE ...]

It tries every Nth finite binary32 number for which the budget is claimed, on each way of writing
the curve in ONNX, with the graph optimised and not. A sample also runs in short tensors, which
take the kernels' scalar paths. The truth is the curve's formula in binary64. Softmax and its kin
run on random rows of scores instead, 2^29 / N scores for each length.
"""

import argparse
import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from netproof.checker.cell import curve_errors, limit_of
from netproof.checker.claim import claims
from netproof.formats.onnx.reader import read_onnx
from netproof.model.curves import CURVES
from netproof.model.maps import Dense
from netproof.model.network import Layer, Network
from netproof.model.rounding import DEFAULT_FUNCTION_ERROR
from netproof.model.specification import Region, Specification
from netproof.model.verdict import Arithmetic

INFINITY_BITS = 0x7F800000
BLOCK = 2**16
SHORT_RUNS, SHORT_LENGTHS = 48, (1, 3, 7)  # of each block
ROOT, TANH_GELU = math.sqrt(2), (math.sqrt(2 / math.pi), 0.044715)
_LEVELS = onnxruntime.GraphOptimizationLevel


class Case(NamedTuple):
    curve: str
    parameters: tuple
    graph: str  # a Python expression in x and ONNX's operators
    opset: int = 22
    length: int = 0  # of a row, for a function of rows


def operator_cases():
    for curve in CURVES.values():
        if curve.onnx_operator and (curve.is_approximated or not curve.is_rational):
            defaults = tuple(value for _, value in curve.onnx_attributes)
            yield Case(curve.name, defaults, f"{curve.onnx_operator}(x)", max(curve.onnx_opset, 22))


def gated(name, parameters, gate):
    for graph in ("Mul(Mul(x, {}), 0.5)", "Mul(Mul(x, 0.5), {})", "Mul(x, Mul({}, 0.5))"):
        yield Case(name, parameters, graph.format(f"Add({gate}, 1)"))


def gelu_cases():
    a, b = TANH_GELU
    yield Case("gelu_exact", (), "Gelu(x)")
    yield Case("gelu_tanh_exact", (), "Gelu(x, approximate='tanh')")
    yield from gated("gelu", (1 / ROOT,), f"Erf(Mul(x, {1 / ROOT}))")
    yield from gated("gelu_divided", (ROOT,), f"Erf(Div(x, {ROOT}))")
    yield from gated("gelu_tanh", (a, b), f"Tanh(Mul({a}, Add(x, Mul({b}, Pow(x, 3)))))")
    yield from gated("gelu_tanh", (a, b), f"Tanh(Mul({a}, Add(x, Mul({b}, Mul(Mul(x, x), x)))))")


# When it fuses these, onnxruntime puts the standard constants in the place of theirs.
SWAPPED = [
    *gated("gelu", (0.7071,), "Erf(Mul(x, 0.7071))"),
    *gated("gelu_divided", (1.4142,), "Erf(Div(x, 1.4142))"),
    *gated(
        "gelu_tanh", (0.79788, 0.044715), "Tanh(Mul(0.79788, Add(x, Mul(0.044715, Pow(x, 3)))))"
    ),
]
# The recurrent operators have their own kernels, one for each use of a function. Every other
# function is made a line, given as (slope, offset), so that the output is the one that is measured.
ZERO, ONE, SAME = (0.0, 0.0), (0.0, 1.0), (1.0, 0.0)
USES = {
    "RNN": (None,),
    "LSTM gate": (None, ONE, SAME),
    "LSTM candidate": (ONE, None, SAME),
    "LSTM output": (ONE, SAME, None),
    "GRU update": (None, ZERO),
    "GRU reset": (None, SAME),
    "GRU candidate": (ZERO, None),
}
RECURRENT = [
    Case(name.lower(), (1.0,) * (name == "Elu"), f"recurrent(x, {use!r}, {name!r}, {units})")
    for use in USES
    for name in ("Sigmoid", "Tanh", "Elu", "Softsign")
    for units in (1, 16)  # scalar and vector code
]
OF_ROWS = {
    "Softmax(x)": ("softmax", lambda x, log_sum: np.exp(x - log_sum)),
    "LogSoftmax(x)": ("log_sum_exp", lambda x, log_sum: x - log_sum),
    "ReduceLogSumExp(x, axes=[1])": ("log_sum_exp", lambda x, log_sum: log_sum),
}
CASES = [
    *SWAPPED,
    *RECURRENT,
    *(Case(row[0], (), graph, 17, n) for graph, row in OF_ROWS.items() for n in (2, 3, 10, 300)),
    *operator_cases(),
    *gelu_cases(),
    *(Case("elu", (a,), f"Elu(x, alpha={a})") for a in (0.1, 100.0)),
    *(Case("celu", (a,), f"Celu(x, alpha={a})") for a in (0.3, 100.0)),
    Case("selu", (30.0, 7.0), "Selu(x, alpha=30., gamma=7.)"),
    Case("swish", (1.702,), "Swish(x, alpha=1.702)", 24),
    Case("swish", (1.0,), "Mul(x, Sigmoid(x))"),
    Case("swish", (1.702,), "Mul(x, Sigmoid(Mul(x, 1.702)))"),
    Case("mish", (), "Mul(x, Tanh(Softplus(x)))"),
    *(Case("softplus_up_to", (t,), f"Where(Greater(x, {t}), x, Softplus(x))") for t in (5.0, 20.0)),
    Case("softsign", (), "Div(x, Add(Abs(x), 1))"),
    Case("hard_swish", (), "Div(Mul(x, Clip(Add(x, 3), 0, 6)), 6)"),
    Case("hard_swish", (), "Mul(x, Div(Clip(Add(x, 3), 0, 6), 6))"),
    Case("hard_gate", (1 / 6, 0.5), f"Mul(x, HardSigmoid(x, alpha={1 / 6}, beta=0.5))"),
    Case("hard_gate", (0.2, 0.5), "Mul(x, HardSigmoid(x))"),
    Case("square", (), "Mul(x, x)"),
    Case("square", (), "Pow(x, 2)"),
    Case("sqrt", (), "Pow(x, 0.5)"),
    Case("reciprocal", (), "Pow(x, -1)"),
    Case("reciprocal", (), "Div(1, x)"),
    *(Case("power", (e,), f"Pow(x, {e})") for e in (3, 4, 17, -2, -3, 1.5, 1 / 3, -0.5)),
]


def recurrent(operators, x, use, function, units):
    """One time step, with x along the batch and in every unit."""
    name, lines = use.split()[0], [line or SAME for line in USES[use] if line or function == "Elu"]
    gates, is_reset = {"RNN": 1, "GRU": 3, "LSTM": 4}[name], use == "GRU reset"
    attributes = {"activations": ["Affine" if line else function for line in USES[use]]}
    if lines:
        attributes["activation_alpha"] = [slope for slope, _ in lines]
    if offsets := [line[1] for line in USES[use] if line]:
        attributes["activation_beta"] = offsets
    x = operators["Unsqueeze"](x, np.int64([0, 2]))
    weights, biases, state = np.ones((gates, units)), np.zeros((2 * gates, units)), ""
    if is_reset:  # the output is (1 - f(0))·f(x)·bias
        weights[[0, 2]], biases[5] = 0, 2 if function == "Sigmoid" else 1
        attributes["linear_before_reset"] = 1
    if use == "GRU update":
        state = operators["Add"](operators["Mul"](x, 0), np.ones(units))
    elif use == "LSTM gate":  # h has the output gate as a further factor, so take c
        attributes["outputs"] = 3
    constants = weights.reshape(1, -1, 1), np.zeros((1, gates * units, units)), [biases.ravel()]
    y = operators[name](x, *constants, "", state, hidden_size=units, **attributes)
    return operators["Reshape"](operators["Gather"](y, np.int64(0), axis=-1), np.int64([-1]))


def model(case):
    nodes, constants = [], []

    def name_of(operand):
        if isinstance(operand, str):
            return operand
        is_index = getattr(operand, "dtype", None) == np.int64
        values = np.asarray(operand, np.int64 if is_index else np.float32)
        constants.append(numpy_helper.from_array(values, f"c{len(constants)}"))
        return constants[-1].name

    class Operators(dict):
        def __missing__(self, operator):
            def add(*operands, outputs=1, **attributes):
                inputs, output = list(map(name_of, operands)), f"t{len(nodes)}"
                names = [""] * (outputs - 1) + [output]
                nodes.append(helper.make_node(operator, inputs, names, **attributes))
                return output

            return add

    # A fusion needs a node after the pattern.
    names = Operators(x="x", recurrent=partial(recurrent, Operators()))
    output = eval(f"Neg({case.graph})", {}, names)
    shape = ["n", case.length] if case.length else ["n"]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    y = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, case.curve, [x], [y], constants)
    opsets = [helper.make_opsetid("", case.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def sessions(case):
    for level in (_LEVELS.ORT_DISABLE_ALL, _LEVELS.ORT_ENABLE_ALL):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.graph_optimization_level = 1, level
        yield onnxruntime.InferenceSession(model(case), options)


def arguments(stride):
    """In blocks. The last has the ends of the range and the neighbours of the whole numbers."""
    for start in range(0, INFINITY_BITS, BLOCK * stride):
        words = np.arange(start, min(start + BLOCK * stride, INFINITY_BITS), stride, np.uint32)
        yield from (words.view(np.float32), -words.view(np.float32))
    round_ones = np.float32([*range(1, 128), *np.exp2(np.arange(-149, 127))])
    near = [np.nextafter(round_ones, np.float32(end)) for end in (0, np.inf)]
    yield np.concatenate([sign * sizes for sizes in (round_ones, *near) for sign in (1, -1)])


def outputs(session, z):
    """Pairs of places in z and the values there."""
    yield slice(None), -session.run(None, {"x": z})[0]
    random = np.random.default_rng(0)
    picks = [random.integers(len(z), size=n) for n in SHORT_LENGTHS * SHORT_RUNS]
    values = [session.run(None, {"x": z[places]})[0] for places in picks]
    yield np.concatenate(picks), -np.concatenate(values)


def float32_claim(network):
    origin = (0,) * network.inputs
    about = Specification(network.inputs, network.outputs, (Region("", origin, origin, ()),))
    return next(claims(network, about, frozenset([Arithmetic.FLOAT32]), DEFAULT_FUNCTION_ERROR))


@np.errstate(all="ignore")
def worst_share(case, stride):
    """The largest share of its allowance that an error takes, and the argument that has it."""
    return (worst_on_rows if case.length else worst_on_numbers)(case, stride)


def worst_on_rows(case, stride):
    """The allowance is that of the layer that carries the error. The argument is a row's spread."""
    network, random = read_onnx(model(case), Path()).network, np.random.default_rng(0)
    layer = next(layer for layer in network.layers if layer.activation == case.curve)
    absolute, by_h, _ = curve_errors(float32_claim(network), layer)
    shape = 2**29 // stride // case.length + 1, case.length
    spreads = np.exp2(random.uniform(-10, 8, (shape[0], 1)))
    x = np.float32(random.normal(size=shape) * spreads + random.choice([0, -7, 1e4], spreads.shape))
    scores = x.astype(np.float64)
    h = OF_ROWS[case.graph][1](scores, np.logaddexp.reduce(scores, axis=1, keepdims=True))
    mass = np.abs(h - layer.bias[0]) + abs(layer.bias[0])
    allowed = absolute + by_h * np.abs(h) + (2 + layer.extra_roundings) * 2.0**-24 * mass
    errors = [np.abs(-session.run(None, {"x": x})[0] - h) for session in sessions(case)]
    shares = np.nan_to_num(np.max(errors / allowed, axis=(0, 2)), nan=np.inf)
    return float(shares.max()), float(np.ptp(x[shares.argmax()]))


def worst_on_numbers(case, stride):
    """The share is infinite if a value is not finite, or has a sign that the curve rules out."""
    layer = Layer(
        (0,), Dense(np.ones((1, 1))), np.zeros(1), case.curve, np.float32(case.parameters)
    )
    curve, p, claim = layer.curve, layer.parameters.T, float32_claim(Network(1, (layer,)))
    (absolute, by_h, by_z), limit = curve_errors(claim, layer), limit_of(claim, layer)
    runners, worst = list(sessions(case)), (0.0, 0.0)
    for z in arguments(stride):
        h = curve.values(z.astype(np.float64), p)
        is_claimed = (np.abs(z) <= min(limit, curve.largest_argument)) & (np.abs(h) <= limit)
        z, h = z[is_claimed], h[is_claimed]
        allowed = absolute + by_h * np.abs(h) + by_z * np.abs(z, dtype=np.float64)
        floor = np.where(z >= curve.nonnegative_from(p), 0, -np.inf)
        for session in runners if len(z) else ():
            for at, y in outputs(session, z):
                shares = np.where(y == h[at], 0, np.abs(y - h[at]) / allowed[at])
                shares[~(y >= floor[at])] = np.inf
                worst = max(worst, (float(shares.max()), float(z[at][shares.argmax()])))
    return worst


def most_allowed(case):
    """An assumption must leave a factor of 2. What is proved may be used up: the roundings, and
    the effect of other constants. The GRU's own tanh takes 0.63 at its worst argument."""
    if case in RECURRENT and case.curve == "tanh" and "GRU" in case.graph:
        return 0.7
    return 0.5 if CURVES[case.curve].is_approximated and case not in SWAPPED else 1.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves", nargs="*", metavar="CURVE", help="by default, all")
    parser.add_argument("--stride", type=int, default=101, help="1 tries every number")
    settings, has_failed = parser.parse_args(), False
    print(f"onnxruntime {onnxruntime.__version__}; assumed: {float(DEFAULT_FUNCTION_ERROR):.3g}")
    print(f"{'Curve':16}{'Share':>8}  {'At':16}Graph")
    for case in sorted(CASES):
        if case.curve in (settings.curves or CURVES):
            share, at = worst_share(case, settings.stride)
            has_failed |= share > most_allowed(case)
            graph = case.graph + f" of {case.length}" * bool(case.length)
            print(f"{case.curve:16}{share:8.3g}  {at:<16.9g}{graph}", flush=True)
    raise SystemExit(has_failed)


if __name__ == "__main__":
    main()
