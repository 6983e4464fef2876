"""Real exports with categories, slices, jumps and functions, against their own libraries."""

import json
from fractions import Fraction

import numpy as np
import pytest
from models.wholes import SAMPLES

import netproof
from netproof.model.evidence import Granted
from netproof.model.verdict import Arithmetic

EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_it_gives_what_its_library_does(name):
    model, points = netproof.load(SAMPLES / f"{name}.onnx"), []
    has_softmax = bool(model.ending and model.ending.softmax)
    for row, outputs in zip(*EXPECTED[name], strict=True):
        for arithmetic in "real", "ieee":
            run = netproof.infer(model, row, arithmetic=arithmetic, after_softmax=has_softmax)
            assert list(map(float, run.output)) == pytest.approx(outputs, abs=1e-5)
        points.append(run.input)
    granted = Granted(Fraction(1, 2**20), model.assumptions)
    objections = model.runtime.check_reading(model, np.float32(points), [*Arithmetic], granted)
    assert not (objections.reasons or objections.notes or model.float32_refusal)
