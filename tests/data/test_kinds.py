"""A file of another format is named, whatever it is called."""

import io
import pickle
import zipfile

import numpy as np
import pytest

import netproof
from netproof.formats.data.reader import DataFile


def archive(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
        for name, text in members.items():
            file.writestr(name, text)
    return content.getvalue()


def saved(save):
    save(content := io.BytesIO(), np.eye(2))
    return content.getvalue()


NODE = b"\n\x10\n\x01x\x12\x0bPlaceholder"
FILES = {
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "Keras model": archive({"metadata.json": '{"keras_version": "3.0"}', "config.json": "{}"}),
    "PyTorch": archive({"model/data.pkl": "", "model/version": "3"}),
    "TensorFlow graph": NODE,
    "SavedModel": b"\x08\x01\x12\x90\x01" + NODE * 8,
    "safetensors": (9).to_bytes(8, "little") + b'{"w": {}}',
    "pickle": pickle.dumps({"w": [1.0]}),
    "zip archive": archive({"model.onnx": ""}),
    "NumPy archive": saved(np.savez_compressed),
    "NumPy array": saved(np.save),
    "Excel workbook": archive({"[Content_Types].xml": "", "xl/workbook.xml": ""}),
    "OpenDocument": archive({"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}),
    "Parquet": b"PAR1\x15\x04",
}


@pytest.mark.parametrize("name", FILES)
def test_the_format_is_named_for_a_model_and_for_a_table(tmp_path, name):
    (path := tmp_path / "file").write_bytes(FILES[name])
    with pytest.raises(netproof.InputError, match=f"file: this is .*{name}.*not an ONNX model"):
        netproof.load(path)
    with pytest.raises(netproof.InputError, match=f"file: this is .*{name}.*not text"):
        DataFile(path, "kind")


def test_a_tflite_model_is_named_where_a_table_is_meant(tmp_path):
    (path := tmp_path / "file").write_bytes(b"\x1c\0\0\0TFL3" + bytes(40))
    with pytest.raises(netproof.InputError, match=r"TensorFlow Lite.*not text"):
        DataFile(path, "kind")
