"""A certificate names the layers that its model was read as, so no reading may change."""

import json
from pathlib import Path

import numpy as np
import pytest
from models.recurrent import layer
from models.spellings import SPELLINGS, spelled

DIGESTS = json.loads((Path(__file__).parent / "digests.json").read_text())
SCALES = np.float32([1, 2, 3, 4, 5, 6])
BUILDS = {
    **{name: spelling.build for name, spelling in SPELLINGS.items()},
    "Mul": lambda g, x: g.Mul(x, g.Relu(x)),
    "Div": lambda g, x: g.Div(x, g.Exp(x)),
    "Pow": lambda g, x: g.Pow(x, SCALES),
    "MatMul": lambda g, x: g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])),
    "Softmax of 2": lambda g, x: g.Neg(g.Softmax(x, axis=1)),
    "Softmax of 6": lambda g, x: g.Neg(g.Softmax(x)),
    "Softmax of 12": lambda g, x: g.Neg(g.Softmax(g.Flatten(x))),
    "LogSoftmax": lambda g, x: g.Neg(g.LogSoftmax(x)),
    "LayerNormalization": lambda g, x: g.LayerNormalization(x, SCALES, -SCALES),
    "InstanceNormalization": lambda g, x: g.InstanceNormalization(x, SCALES[:2], SCALES[4:]),
    "LpNormalization": lambda g, x: g.LpNormalization(x),
    "ReduceL2": lambda g, x: g.ReduceL2(x),
    "LSTM": lambda g, x: layer(g, "LSTM", g.Tile(x, [10, 1, 1]), 6)[0],
    "GRU": lambda g, x: layer(g, "GRU", g.Tile(x, [2, 1, 1]), 6, linear_before_reset=1)[0],
    "RNN": lambda g, x: layer(g, "RNN", g.Tile(x, [2, 1, 1]), 6)[0],
}


@pytest.mark.parametrize("name", BUILDS)
def test_the_digest_is_the_released_one(name):
    g, output = spelled(BUILDS[name])
    assert g.read(output).digest == DIGESTS[name]
