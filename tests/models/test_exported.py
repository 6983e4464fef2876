"""Files as PyTorch and scikit-learn write them, against those frameworks' own outputs."""

import gzip
import shutil
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import onnx
import pytest
from models.graphs import EXPECTED, EXPORTED, every_activation

from netproof.formats.models import load_model, save_network
from netproof.formats.onnx import schema
from netproof.formats.wording.networks import describe_layers, model_notes
from netproof.model.binary32 import run_reference
from netproof.model.exact import enclose
from netproof.model.maps import Dense, Sparse
from netproof.model.network import Activation, Layer, Network
from netproof.runtimes.model import FLOAT64_REFUSAL, Evaluation

POINTS = np.float32(EXPECTED["inputs"])


def through_head(head, scores):
    if head == "Softmax":
        return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    return scores


@pytest.mark.parametrize("name", EXPECTED["outputs"])
def test_outputs_are_the_frameworks(name):
    loaded, expected = load_model(EXPORTED / name), np.array(EXPECTED["outputs"][name])
    exact = [enclose(loaded.network, list(map(Fraction, x))) for x in POINTS.tolist()]
    results = [np.array(exact, float)[:, :, 0]]
    assert loaded.float32_refusal == (FLOAT64_REFUSAL if "float64" in name else None)
    if not loaded.float32_refusal:
        results += [run_reference(loaded.network, POINTS), loaded.run(POINTS, Evaluation.NATIVE)]
    for scores in results:
        if "argmax" in name:
            assert loaded.head == "ArgMax"
            assert scores.argmax(axis=1).tolist() == expected.ravel().tolist()
        else:
            assert through_head(loaded.head, scores) == pytest.approx(expected, abs=2e-6)


def test_gzip_and_side_files_together(tmp_path):
    name = "torch_dynamo_plain.onnx"
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress((EXPORTED / name).read_bytes()))
    side_file = shutil.copy(EXPORTED / f"{name}.data", tmp_path)
    loaded = load_model(tmp_path / f"{name}.gz")
    (tmp_path / side_file).unlink()  # what onnxruntime runs must need it no longer
    assert loaded.digest == load_model(EXPORTED / "torch_legacy_plain.onnx").digest
    assert loaded.run(POINTS, Evaluation.NATIVE) == pytest.approx(
        run_reference(loaded.network, POINTS), abs=1e-6
    )


def test_saving_keeps_the_digest(tmp_path):
    first = Layer(
        (0,), Dense(np.array([[1.5, -0.0], [2.0**-149, 3]])), np.array([-0.0, 0]), Activation.ABS
    )
    leaky = Layer((1,), Dense(np.ones((1, 2))), np.ones(1), Activation.LEAKY_RELU, np.array([0.25]))
    last = Layer((2, 0), Dense(np.array([[1.0, 0, 2]])), np.zeros(1), Activation.SIGMOID)
    for weights in (last.map.dense(), last.map.dense() / 10):  # the second need float64
        network = Network(2, (first, leaky, replace(last, map=Dense(weights))))
        save_network(network, tmp_path / "saved.onnx")
        onnx.checker.check_model(tmp_path / "saved.onnx", full_check=True)
        assert load_model(tmp_path / "saved.onnx").digest == network.digest


def test_a_sparse_layer_stays_sparse_when_another_field_is_replaced():
    gathering = Sparse.gathering(np.array([[0, 4], [2, 3]]), np.array([0.5, -2.0]), 6)
    layer = replace(Layer((0,), gathering, np.zeros(2)), activation=Activation.RELU)
    assert layer.map is gathering
    built = Layer((0,), gathering, np.zeros(2), Activation.RELU)
    assert Network(6, (layer,)).digest == Network(6, (built,)).digest


def test_every_activation_is_saved_with_its_meaning(tmp_path):
    network, points = every_activation(), POINTS[:, :3]
    save_network(network, tmp_path / "saved.onnx")
    onnx.checker.check_model(tmp_path / "saved.onnx", full_check=True)
    loaded, expected = load_model(tmp_path / "saved.onnx"), run_reference(network, points)
    assert np.array_equal(run_reference(loaded.network, points), expected)
    assert loaded.run(points, Evaluation.NATIVE) == pytest.approx(expected, abs=1e-5)


def test_the_schema_is_a_part_of_the_standard_one():
    def compare(ours, theirs):
        for field in ours.fields:
            standard = theirs.fields_by_name[field.name]
            kind = standard.TYPE_INT32 if standard.type == standard.TYPE_ENUM else standard.type
            assert (field.number, field.type) == (standard.number, kind)
            assert field.is_repeated == standard.is_repeated
            if field.message_type:
                compare(field.message_type, standard.message_type)

    compare(schema.ModelProto.DESCRIPTOR, onnx.ModelProto.DESCRIPTOR)


def test_loading_imports_no_heavy_library():
    script = (
        "import sys, netproof; netproof.load(sys.argv[1]);"
        "print(sorted({'onnx', 'onnxruntime', 'numba', 'gmpy2'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, EXPORTED / "torch_dynamo_plain.onnx"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[]\n"


def test_layers_in_plain_words():
    loaded = load_model(EXPORTED / "torch_legacy_residual.onnx")
    assert describe_layers(loaded.network) == [
        ("the input", 6, "weighted sum, add a bias, ReLU"),
        ("layer 1", 6, "weighted sum, add a bias"),
        ("layer 1 and layer 2", 6, "add them, ReLU"),
        ("layer 3", 3, "weighted sum, add a bias"),
    ]
    assert "layers 2, 3" in model_notes(loaded)[0]
    last = describe_layers(load_model(EXPORTED / "torch_legacy_controller.onnx").network)[-1]
    assert last.does == "multiply by 2.5, clip to [-0.5, 0.5]"
