"""A first axis without a fixed size is one row, if the graph keeps rows apart."""

import numpy as np
import pytest
from models.graphs import Graph, session

import netproof


def rows(g):
    return g.Gather(g.Shape(g.x), [0])


def attention(g):
    """Its heads share the first axis with the batch."""
    x = g.Reshape(g.x, [-1, 2, 1])
    shares = g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])))
    return g.Reshape(g.MatMul(shares, x), g.Concat(rows(g), [4], axis=0))


APART = {
    "dense": lambda g: g.Relu(g.MatMul(g.x, g.random(4, 3))),
    "view": lambda g: g.Neg(g.Reshape(g.x, g.Concat(rows(g), [2, -1], axis=0))),
    "transposed": lambda g: g.Transpose(g.MatMul(g.random(3, 4), g.Transpose(g.x))),
    "einsum": lambda g: g.Einsum(g.x, g.random(4, 3), equation="bi,ij->bj"),
    "flattened": lambda g: g.Reshape(g.Abs(g.x), [-1]),
    "squeezed": lambda g: g.Squeeze(g.MatMul(g.x, g.random(4, 1))),
    "attention": attention,
    "classifier": lambda g: g.Softmax(g.Reshape(g.x, g.Concat(rows(g), [4], axis=0))),
}
MIXING = {
    "centred": lambda g: g.Sub(g.x, g.ReduceMean(g.x, [0])),
    "hidden": lambda g: g.Relu(g.Sub(g.Add(g.x, g.ReduceMax(g.x, [0])), 100.0)),
    "total": lambda g: g.ReduceSum(g.x),
    "running": lambda g: g.CumSum(g.x, np.int64(0)),
    "softmax down": lambda g: g.Neg(g.Softmax(g.x, axis=0)),
    "pairs": lambda g: g.MatMul(g.MatMul(g.x, g.Transpose(g.x)), g.x),
    "reversed": lambda g: g.Slice(g.x, [-1], [-99], [0], [-1]),
    "first row": lambda g: g.Add(g.x, g.Gather(g.x, [0])),
    "by size": lambda g: g.Div(g.x, g.Cast(rows(g), to=1)),
    "norm": lambda g: g.LpNormalization(g.x, axis=0),
    "lag": lambda g: g.Sub(g.x, g.Slice(g.Pad(g.x, [2, 0, 0, 0]), [0], [-2], [0])),
    "far window": lambda g: g.Transpose(
        g.Squeeze(
            g.Conv(
                g.Unsqueeze(g.Transpose(g.x), [1]), g.random(1, 1, 2), dilations=[20], pads=[20, 0]
            ),
            [1],
        )
    ),
    "for 24 rows": lambda g: g.ReduceSum(g.Mul(g.x, g.random(24, 1)), [0]),
    "flat softmax": lambda g: g.Softmax(g.Reshape(g.x, [-1])),
    "flat argmax": lambda g: g.ArgMax(g.Flatten(g.x, axis=0), axis=1),
}


def model_of(build, first="batch"):
    g = Graph([first, 4])
    return g.model(build(g))


def is_row_by_row(model):
    x = np.float32([[100, 99.5, -3, 4], [0.5, 101, 2, -1], [1, 2, 3, 4]] * 8)
    run = session(model).run
    alone = np.concatenate([run(None, {"x": row[None]})[0] for row in x], axis=None)
    together = run(None, {"x": x})[0].ravel()
    return alone.shape == together.shape and np.allclose(alone, together, atol=1e-4)


@pytest.mark.parametrize("name", APART)
def test_rows_that_are_kept_apart_are_read_as_one(name):
    assert is_row_by_row(model_of(APART[name]))
    fixed = netproof.load(model_of(APART[name], 1))
    assert netproof.load(model_of(APART[name])).digest == fixed.digest


@pytest.mark.parametrize("first", ["batch", None])
@pytest.mark.parametrize("name", MIXING)
def test_rows_that_mix_are_refused(name, first):
    assert not is_row_by_row(model_of(MIXING[name]))
    with pytest.raises(netproof.InputError, match="first axis has no fixed size"):
        netproof.load(model_of(MIXING[name], first))
    assert netproof.load(model_of(MIXING[name], 1)).inputs == 4


def test_a_graph_that_takes_only_one_row_is_read():
    model = model_of(lambda g: g.MatMul(g.Reshape(g.x, [1, -1]), g.random(4, 3)))
    assert netproof.load(model).outputs == 3


def test_a_fault_of_the_runtime_that_takes_two_rows_counts():
    def build(g):
        columns = g.MatMul(g.random(3, 4), g.Transpose(g.x))
        return g.MatMul(g.Transpose(columns), g.random(3))

    assert netproof.load(model_of(build, 1)).float32_refusal is None
    assert "fuse a Transpose" in netproof.load(model_of(build)).float32_refusal
