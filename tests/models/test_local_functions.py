"""A model's own functions, against onnxruntime's expansion of them."""

import numpy as np
import pytest
from models.graphs import Graph, session
from onnx import AttributeProto, helper

import netproof
from netproof.runtimes.model import Evaluation

OURS = {"domain": "ours"}


def function(name, inputs, outputs, *nodes, opset=18, domain="ours", **more):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ours", 1)]
    return helper.make_function(domain, name, inputs, outputs, nodes, opsets, **more)


def node(operator, inputs, outputs, domain="", **references):
    made = helper.make_node(operator, inputs, outputs, domain=domain)
    for name, reference in references.items():
        made.attribute.add(name=name, ref_attr_name=reference, type=AttributeProto.FLOAT)
    return made


def with_functions(g, outputs, *functions):
    model = g.model(*outputs)
    model.ir_version = 10
    model.opset_import.append(helper.make_opsetid("ours", 1))
    model.functions.extend(functions)
    return model


LEAK = function("Leak", "x", "y", node("LeakyRelu", "x", "y", alpha="a"), attributes=["a"])
BLOCK = function(
    "Block",
    "xwb",
    "yt",
    node("Gemm", "xwb", "t"),
    node("Leak", "t", "u", "ours", a="slope"),
    node("Add", "ux", "y"),
    attribute_protos=[helper.make_attribute("slope", 0.25)],
)


def test_attributes_defaults_nesting_and_operands_that_are_left_out():
    g = Graph([1, 3])
    y, inner = g.Block(g.x, g.random(3, 3), g.random(3), slope=-2.0, outputs=2, **OURS)
    y = g.Leak(g.Block(g.Mul(y, 2.0), g.random(3, 3), outputs=2, **OURS)[0], **OURS)
    proto, points = with_functions(g, [y, inner], BLOCK, LEAK), g.random(20, 3)
    runtime = session(proto)
    expected = np.array([np.hstack(runtime.run(None, {"x": x[None]}))[0] for x in points])
    assert netproof.load(proto).run(points, Evaluation.IEEE) == pytest.approx(expected, abs=1e-5)
    second = netproof.load(proto, tensor=1)
    assert second.run(points, Evaluation.NATIVE) == pytest.approx(expected[:, 3:], abs=1e-5)
    region = {"bounds": [-1, 1], "conditions": ["y0 <= 100"]}
    verified = netproof.verify(proto, {"version": 2, "region": [region]})
    assert verified and not any("not compared" in note for note in verified.notes)


def test_an_overload_is_another_function():
    g = Graph([1, 1])
    y = g.F(g.F(g.x, **OURS), **OURS)
    g.nodes[1].overload = "negated"
    first = function("F", "x", "y", node("Relu", "x", "y"))
    second = function("F", "x", "y", node("Neg", "x", "y"), overload="negated")
    assert netproof.infer(with_functions(g, [y], second, first), [2]).output == (-2,)


def doubling(levels, *last):
    names = ["F", *(f"F{n}" for n in range(levels))]
    calls = (
        function(name, "x", "y", node(inner, "x", "t", "ours"), node(inner, "t", "y", "ours"))
        for name, inner in zip(names, names[1:], strict=False)  # noqa: RUF007
    )
    return *calls, function(names[-1], "x", "y", *last)


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ([function("F", "x", "y", node("F", "x", "y", "ours"))], "calls itself"),
        (doubling(40, node("Relu", "x", "y")), "limit of 10,000 nodes"),
        (doubling(40), "limit of 10,000 nodes"),
        ([function("F", "x", "y", node("Det", "x", "y"))], "node 'F#1/1': the operator 'Det'"),
        ([function("F", "x", "y", node("Softmax", "x", "y"), opset=11)], r"opsets \[11, 18\]"),
        ([function("F", "", "y", node("Relu", "x", "y"))], "does not fit its function"),
        ([function("F", "z", "y", node("Relu", "x", "y"))], "nothing supported before it gives"),
        ([LEAK, LEAK], "defines a function twice"),
        ([function("Relu", "x", "y", node("Neg", "x", "y"), domain="")], "operator of its own"),
    ],
)
def test_refusals(functions, cause):
    g = Graph([1, 2])
    with pytest.raises(netproof.InputError, match=cause):
        netproof.load(with_functions(g, [g.F(g.x, **OURS)], *functions))
