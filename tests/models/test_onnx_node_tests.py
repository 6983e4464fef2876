"""ONNX's own node tests: each is refused by name, or gives the outputs that ONNX expects.

They take every operand as an input. So each also runs with all but its first operand stored, as
in a real model, and with only its integers stored. Those keep their first output alone.
"""

import warnings
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from scipy.special import log_softmax, softmax

import netproof
from netproof.lowering.operators.catalogue import groups, supported
from netproof.runtimes.onnxruntime.runtime import file_of

CODES = np.int8, np.uint8
HEADS = {"Softmax": softmax, "LogSoftmax": log_softmax}


def cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        np.random.seed(0)
        return sorted(collect_testcases(), key=lambda case: case.name)


def as_array(x):
    return numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x


def variants(case):
    """Each model, with the values of the inputs that it still has, and those of its outputs."""
    inputs, outputs = (list(map(as_array, side)) for side in case.data_sets[0])
    yield case.model, inputs, outputs
    if not inputs or not all(isinstance(x, np.ndarray | np.generic) for x in inputs + outputs):
        return
    floats = [n for n, x in enumerate(inputs) if x.dtype in (np.float32, np.float64)]
    for free in {(0,), tuple(floats)} - {()}:
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        del model.graph.output[1:]
        for n in reversed(range(len(inputs))):
            if n not in free:
                store(model, model.graph.input.pop(n).name, inputs[n])
        if 0 in free and inputs[0].dtype in CODES:
            with_float_end(model, model.graph.input[0], inputs[0].dtype, "QuantizeLinear")
        if outputs[0].dtype in CODES:
            with_float_end(model, model.graph.output[0], outputs[0].dtype, "DequantizeLinear")
        yield model, [inputs[n] for n in free], outputs[:1]


def store(model, name, values):
    model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    return name


def with_float_end(model, info, kind, operator):
    """Codes enter or leave as floats that equal them."""
    codes, info.name = info.name, f"{info.name} as floats"
    info.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    grid = store(model, f"{codes} step", np.float32(1)), store(model, f"{codes} 0", kind.type(0))
    x, y = (info.name, codes) if operator == "QuantizeLinear" else (codes, info.name)
    model.graph.node.append(onnx.helper.make_node(operator, [x, *grid], [y]))


def in_binary64(network, inputs):
    values = [np.concatenate(inputs, axis=None).astype(np.float64)[:, None]]
    for layer in network.layers:
        sums = layer.map.apply(np.concatenate([values[source] for source in layer.sources]))
        values.append(layer.curve.values(sums + layer.bias[:, None], layer.parameters.T[..., None]))
    return values[-1].ravel()


def names_its_cause(model, message):
    graph = model.graph
    names = [node.op_type for node in graph.node] + [f"{f.name!r}" for f in model.functions]
    names += [repr(info.name) for info in (*graph.input, *graph.initializer)]
    return any(name in message for name in [*names, "opset", "no input", "the output", "limit"])


def matches(loaded, inputs, expected, case):
    found, wanted = in_binary64(loaded.network, inputs), np.concatenate(expected, axis=None)
    if loaded.head == "ArgMax":
        return found[wanted.item()] == found.max()
    found = HEADS[loaded.head](found) if loaded.head else found
    room = case.atol + 1e-5 * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    if loaded.network.has_domain:  # no claim holds where a value is undefined
        wanted = np.where(np.isnan(found), np.nan, wanted)
    has_shapes = loaded.output_shapes == tuple(y.shape for y in expected)
    return has_shapes and np.allclose(found, wanted, case.rtol, room, equal_nan=True)


@np.errstate(all="ignore")
def fault_in(case, model, inputs, expected, matched):
    try:
        loaded = netproof.load(model)
    except netproof.InputError as refusal:
        return None if names_its_cause(model, str(refusal)) else f"refused as: {refusal}"
    if not all(
        x.size and x.dtype != object and np.isfinite(x).all() for x in inputs
    ):  # in no region
        return None
    point = np.concatenate(inputs, axis=None)
    if not all(whole.takes(int(point[i])) for i, whole in loaded.whole_inputs.items()):
        return None
    if file_of(loaded).is_one_row:
        rows = [
            ([x[n : n + 1] for x in inputs], [y[n : n + 1] for y in expected])
            for n in range(len(inputs[0]))
        ]
    else:
        rows = [(inputs, expected)]
    is_right = all(matches(loaded, *row, case) for row in rows)
    for node in model.graph.node:
        matched[node.op_type] += 1
    return None if is_right else "gives other outputs"


@pytest.mark.slow
def test_each_is_refused_by_name_or_matches():
    matched, faults = defaultdict(int), []
    for case in cases():
        for model, inputs, outputs in variants(case):
            if fault := fault_in(case, model, inputs, outputs, matched):
                faults.append(f"{case.name} with {len(inputs)} inputs: {fault}")
    assert not faults, "\n".join(faults)
    # ONNX's own operators all match somewhere, but for those read only on constants or in patterns.
    own = {name for name in supported() if "." not in name}
    only_in_patterns = {
        name for group in groups() if group.name == "Choosing" for name in group.operators
    }
    assert own - matched.keys() <= only_in_patterns | {"Mod", "Round"}
