"""Tiny models, and VNN-LIB 2.0 queries about several of them."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import z3
from cli.cases import saved
from models.graphs import Graph, session
from onnx import helper


class Tiny:
    """Two inputs, a hidden tensor "h" of ReLU units, and two outputs. Weights are quarters."""

    def __init__(self, seed, width=2):
        draw = np.random.default_rng(seed).integers
        shapes = (2, width), (width,), (width, 2), (2,)
        self.weights = [np.float32(draw(-6, 7, shape) / 4) for shape in shapes]
        g, (w, b, v, c) = Graph([1, 2]), self.weights
        g.nodes.append(helper.make_node("Relu", [g.Gemm(g.x, w, b)], ["h"]))
        self.path = saved(f"tiny-{seed}-{width}.onnx", g, y := g.Gemm("h", v, c))
        self.width, self.session = width, lambda: session(g.model(y, "h"))

    def relations(self, name):
        x, h, y = (
            [z3.Real(f"{letter}{name}_{i}") for i in range(size)]
            for letter, size in zip("XHY", (2, self.width, 2), strict=True)
        )
        w, b, v, c = (each.astype(float) for each in self.weights)
        for j, unit in enumerate(h):
            z = z3.Sum([x[i] * w[i, j] for i in range(2)]) + b[j]
            yield unit == z3.If(z > 0, z, 0)
        for j, output in enumerate(y):
            yield output == z3.Sum([unit * v[i, j] for i, unit in enumerate(h)]) + c[j]


def declared(name, relation="", element="real", hidden=0):
    tensor = f'(declare-hidden H{name} {element} [{hidden}] "h")' * bool(hidden)
    return (
        f"(declare-network {name} {relation} (declare-input X{name} {element} [2]) {tensor}"
        f"(declare-output Y{name} {element} [2]))"
    )


def box(name, low=-1, high=1):
    return [f"(and (>= X{name}[{i}] {low}) (<= X{name}[{i}] {high}))" for i in range(2)]


def same(name, other, letter="X"):
    return [f"(== X{name}[{i}] {letter}{other}[{i}])" for i in range(2)]


def write(declarations, *assertions):
    lines = ["(vnnlib-version <2.0>)", *declarations, *(f"(assert {a})" for a in assertions)]
    Path("q.vnnlib").write_text("\n".join(lines))
    return "q.vnnlib"


def assignment_in(text):
    tensors = re.findall(r"(\w+) \w+ \[.*\]\n([-\d.\n]+)", text)
    return {name: list(map(Fraction, values.split())) for name, values in tensors}
