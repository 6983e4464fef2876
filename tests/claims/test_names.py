"""A claim's names go by position, so none may mean another position than in the model or table."""

import json
from pathlib import Path

import pytest
from claims.classifiers import classifier, on

import netproof
from netproof.formats.onnx.labels import CLASSES_KEY, COLUMNS_KEY

COLUMNS, CLASSES = ["Speed", "gap"], ["accelerate", "brake"]


def named(columns=COLUMNS, classes=CLASSES):
    model = classifier(lambda g, x: g.Neg(x))
    for key, names in (COLUMNS_KEY, columns), (CLASSES_KEY, classes):
        model.metadata_props.add(key=key, value=json.dumps(names))
    return model


def claim(**keys):
    return on([0, 1], "y0 <= 1", keys={"inputs": 2, "outputs": 2} | keys)


@pytest.mark.parametrize(
    "keys",
    [{"inputs": ["gap", "speed"]}, {"inputs": ["a", "speed"]}, {"outputs": ["brake", "other"]}],
)
def test_another_order_is_an_error(keys):
    for stated in claim(**keys), netproof.load_specification(claim(**keys)):
        with pytest.raises(netproof.InputError, match="keep their order"):
            netproof.verify(named(), stated)


def test_the_same_order_and_other_names_are_taken():
    assert netproof.verify(named(), claim(inputs=["speed", "gap"], outputs=["up", "down"]))


def test_so_it_is_for_a_state_a_second_model_and_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loop = {"state": ["gap", "speed"], "next": ["gap", "speed"]}
    Path("other.onnx").write_bytes(named(classes=CLASSES[::-1]).SerializeToString())
    Path("rows.csv").write_text("speed,gap,kind\n" + "0.1,0.7,brake\n0.6,0.2,accelerate\n" * 9)
    for job in (
        lambda: netproof.verify(named(), on([0, 1], "y0 <= 1", steps=1, keys={"loop": loop})),
        lambda: netproof.verify(named(), on([0, 1], "y0' <= 1", keys={"other": "other.onnx"})),
        lambda: netproof.train("rows.csv", "kind", specification=claim(inputs=["gap", "speed"])),
        lambda: netproof.train("rows.csv", "kind", specification=claim(outputs=CLASSES[::-1])),
    ):
        with pytest.raises(netproof.InputError, match="keep their order"):
            job()
