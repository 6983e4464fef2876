"""What the reader refuses, by name, and that no damage gets past it as anything but an error."""

import gzip
import sys
import tracemalloc

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from tflite.models import SHAPES, TANH, Net, model, packed, run, unpacked

import netproof
from netproof import InputError

CLAIM = {"scores": False, "region": [{"bounds": [-0.01, 0.01], "conditions": ["y0 <= 1000"]}]}


def changed(shape, change, kind="int8"):
    own = unpacked(model(shape, kind))
    change(own, own.subgraphs[0])
    return packed(own)


def renamed(name, custom=None):
    def change(own, _):
        own.operatorCodes[0].builtinCode = getattr(schema.BuiltinOperator, name)
        own.operatorCodes[0].deprecatedBuiltinCode, own.operatorCodes[0].customCode = 0, custom

    return changed("dense", change)


def with_options(shape, operator, **options):
    return changed(shape, lambda _, g: vars(g.operators[operator].builtinOptions).update(options))


def hybrid():
    net = Net([1, 2], "float32")
    weights = net.tensor([3, 2], "int8", 0.01, values=np.ones((3, 2)))
    return net.file(
        net.add("FULLY_CONNECTED", [net.x, weights, -1], net.result([1, 3]), "FullyConnected")
    )


def with_floats_between():
    net = Net([1, 2])
    floats = net.add("DEQUANTIZE", [net.x], net.tensor([1, 2], "float32"))
    return net.file(net.add("TANH", [floats], net.tensor([1, 2], "float32")))


def with_uint8_activations():
    net = Net([1, 2])
    x = net.add("QUANTIZE", [net.x], net.tensor([1, 2], "uint8", 0.01, 128))
    return net.file(net.add("TANH", [x], net.tensor([1, 2], "uint8", 1 / 128, 128)))


def with_overflowing_bias():
    net = Net([1, 2])
    y = net.dense(net.x, 1)
    net.model.buffers[-1].data = np.array([2**31 - 1], np.int32).view(np.uint8)
    return net.file(y)


def with_peepholes(_, graph):
    inputs = graph.operators[2].inputs = graph.operators[2].inputs.copy()
    inputs[9] = inputs[12]


def without_shape(_, graph):
    graph.operators[1].inputs = [graph.operators[1].inputs[0], -1]


def free(graph, axis=0):
    tensor = graph.tensors[graph.inputs[0]]
    tensor.shapeSignature = [-1 if n == axis else size for n, size in enumerate(tensor.shape)]


def sign(own, subgraph=0, **inputs):
    own.signatureDefs = [signature := schema.SignatureDefT()]
    signature.subgraphIndex = subgraph
    signature.inputs = [schema.TensorMapT() for _ in inputs]
    for entry, named in zip(signature.inputs, inputs.items(), strict=True):
        entry.name, entry.tensorIndex = named


REFUSED = {
    "hybrid model": hybrid,
    "int16": lambda: model("dense", "int16", ends="float32"),
    "keeps variables": lambda: renamed("READ_VARIABLE"),
    "custom operator 'SignalWindow'": lambda: renamed("CUSTOM", b"SignalWindow"),
    r"SVDF \(operator 1\)": lambda: renamed("SVDF"),
    "unroll=True": lambda: renamed("WHILE"),
    "works in float32 among int8": with_floats_between,
    "works in uint8": with_uint8_activations,
    "overflow 32 bits": with_overflowing_bias,
    "fused activation": lambda: with_options("dense", 0, fusedActivationFunction=TANH),
    "beta 1": lambda: with_options("classifier", 2, beta=2.0),
    "peepholes": lambda: changed("lstm", with_peepholes),
    "depth multiplier": lambda: with_options("convolutions", 3, depthMultiplier=1),
    "the file says": lambda: with_options("convolutions", 3, strideH=1),
    "count of tensors": lambda: with_options("rearranged", 5, numSplits=5),
    "operand is missing": lambda: changed("gated", without_shape),
    "only its first axis": lambda: changed("dense", lambda _, graph: free(graph, 1)),
    "several signatures": lambda: changed("dense", lambda own, _: sign(own, subgraph=1)),
    "write to one tensor": lambda: changed("lstm", lambda _, g: g.operators.append(g.operators[2])),
    "nothing before it": lambda: changed("dense", lambda _, graph: graph.operators.reverse()),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(InputError, match=cause):
        netproof.load(REFUSED[cause]())


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    content = model("dense")
    monkeypatch.setitem(sys.modules, "ai_edge_litert.schema_py_generated", None)
    with pytest.raises(InputError, match=r"pip install ai-edge-litert.*netproof\[tflite\]"):
        netproof.load(content)


def test_a_runtime_is_not_named_for_a_model_that_it_does_not_run():
    onnx = "tests/claims/samples/controller.onnx"
    with pytest.raises(InputError, match="a converted model does not compute"):
        netproof.verify(onnx, CLAIM, runtime="tflite-micro")
    with pytest.raises(InputError, match="choose tflite-micro or litert"):
        netproof.load(model("dense"), runtime="onnxruntime")


def test_a_file_is_known_by_its_content(tmp_path):
    (path := tmp_path / "model.bin.gz").write_bytes(gzip.compress(content := model("dense")))
    assert netproof.load(path).digest == netproof.load(content).digest


def test_several_inputs_and_outputs():
    net = Net([1, 2])
    y = net.binary("ADD", net.dense(net.x, 3), net.input([1, 3]))
    whole = netproof.load(net.file(y, net.unary("SOFTMAX", y)))
    second = netproof.load(whole, tensor=1)
    assert (whole.inputs, whole.outputs, whole.head) == (5, 6, None)
    assert (second.outputs, second.head) == (3, "quantised Softmax")
    x = [0.1, 0.2, 0.3, -0.4, 0.5]
    assert netproof.infer(whole, x).output == netproof.infer(whole, x, arithmetic="native").output
    assert (
        netproof.infer(second, x, after_softmax=True).output == netproof.infer(whole, x).output[3:]
    )


def reshaped(net, x, stated, shape):
    return net.add("RESHAPE", [x, net.whole(stated)], net.like(x, shape))


ON_A_BATCH = {
    "mean of rows": lambda n: n.binary("SUB", n.x, n.reduce("MEAN", n.x, [0], keeps=True)),
    "mean in a row": lambda n: n.binary("SUB", n.x, n.reduce("MEAN", n.x, [-1], keeps=True)),
    "rows merged": lambda n: n.reduce("REDUCE_MAX", reshaped(n, n.x, [1, -1], [1, 4]), [1]),
    "row flattened": lambda n: n.reduce("REDUCE_MAX", reshaped(n, n.x, [-1, 4], [1, 4]), [1]),
    "rows moved": lambda n: n.unary("SOFTMAX", n.transpose(n.x, [1, 2, 0])),
    "row transposed": lambda n: n.unary("SOFTMAX", n.transpose(n.x, [0, 2, 1])),
    "rows broadcast": lambda n: n.binary("ADD", n.x, n.reduce("MEAN", n.x, [1])),
    "row padded": lambda n: n.pad(n.x, [[0, 0], [1, 0], [0, 0]]),
}


@pytest.mark.parametrize("name", ON_A_BATCH)
def test_a_free_batch_is_refused_just_where_litert_mixes_its_rows(name):
    net = Net([1, 2, 2], "float32")
    free(net.graph)
    content, x = net.file(ON_A_BATCH[name](net)), np.float32(net.random.normal(size=(2, 2, 2)))
    lite = Interpreter(model_content=content)
    lite.resize_tensor_input(net.x, x.shape, strict=True)
    lite.allocate_tensors()
    lite.set_tensor(net.x, x)
    lite.invoke()
    together, alone = lite.get_tensor(net.graph.outputs[0]), run(content, x, "litert")
    if together.size == alone.size and np.allclose(together.ravel(), alone.ravel(), atol=1e-6):
        assert "rows" not in name and netproof.load(content).inputs == 4
    else:
        with pytest.raises(InputError, match="rows alike and apart"):
            netproof.load(content)


def test_inputs_keep_their_names_and_their_order_is_told():
    net = Net([1, 1], "float32")
    y = net.binary("SUB", net.x, other := net.input([1, 1]))
    sign(net.model, speed=net.x, angle=other)
    content, region = net.file(y), {"bounds": [[2, 3], [0, 1]], "conditions": ["y0 > 0"]}
    with pytest.raises(InputError, match="'angle' is number 1 in the claim, but number 2"):
        netproof.verify(content, {"inputs": ["angle", "speed"], "region": [region]})
    found = netproof.verify(content, {"inputs": ["speed", "angle"], "region": [region]})
    assert found and "x0 from 'speed', x1 from 'angle'" in " ".join(found.notes)


def test_a_memory_plan_leaves_only_litert():
    own, entry = unpacked(model("dense")), schema.MetadataT()
    entry.name, own.metadata = "OfflineMemoryAllocation", [entry]
    assert "memory plan" in netproof.verify(packed(own), CLAIM).results["float32"].reason
    assert netproof.verify(packed(own), CLAIM, runtime="litert")


def test_float16_weights_are_read_exactly():
    net, values = Net([1, 2], "float32"), np.float16([[0.1, -0.3], [1e-6, 700]])
    weights = net.add(
        "DEQUANTIZE", [net.tensor([2, 2], "float16", values=values)], net.tensor([2, 2])
    )
    content = net.file(
        net.add("FULLY_CONNECTED", [net.x, weights, -1], net.result([1, 2]), "FullyConnected")
    )
    assert list(netproof.infer(content, [1, 0]).output) == values[:, 0].tolist()
    assert run(content, [[1, 0]], "litert")[0].tolist() == values[:, 0].tolist()
    assert netproof.verify(content, CLAIM)


def test_a_subnormal_weight_is_flushed_by_litert_and_so_gets_no_verdict_there():
    net = Net([1, 1], "float32")
    inputs = [net.x, net.tensor([1, 1], values=[[1e-39]]), -1]
    content = net.file(net.add("FULLY_CONNECTED", inputs, net.result([1, 1]), "FullyConnected"))
    assert run(content, [[1e20]], "litert") == 0 < run(content, [[1e20]], "tflite-micro")
    stated = {"region": [{"bounds": [1e20, 2e20], "conditions": ["y0 > 1e-20"]}]}
    assert netproof.verify(content, stated).verdict == "unknown"
    assert netproof.verify(content, stated, runtime="tflite-micro")


@pytest.mark.parametrize("shape", ["gated", "lstm"])
def test_a_cut_file_is_an_error(shape):
    content = model(shape)
    for length in range(8, len(content) - 8, 97):
        with pytest.raises(InputError, match="cut short or damaged"):
            netproof.load(content[:length])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["int8", "float32"])
def test_damage_gives_an_error_or_a_model_that_agrees_with_the_runtimes(shape, kind, count=40):
    content, random, read = model(shape, kind), np.random.default_rng(count), 0
    for _ in range(count):
        damaged = np.frombuffer(content, np.uint8).copy()
        places = random.integers(8, len(content), random.integers(1, 4))
        damaged[places] = random.choice([0, 1, 2, 3, 127, 128, 255], len(places))
        try:
            found = netproof.verify(damaged.tobytes(), CLAIM, assume="state-reset", timeout=0.3)
        except InputError:
            continue
        read += 1
        assert not any("gives" in (result.reason or "") for result in found.results.values())
    assert 0 < read < count


def test_an_input_past_the_limit_is_refused_before_it_is_laid_out():
    net = Net([1, 2**26])
    content = net.file(net.unary("LOGISTIC", net.x))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="67,108,864 computed values"):
            netproof.load(content)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()
