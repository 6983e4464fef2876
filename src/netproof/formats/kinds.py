"""What a file is, by its first bytes, so that a message can name it and say what to do."""

import re
from typing import NamedTuple

_ENOUGH = 2**16  # bytes, which hold the names of an archive's first members
_ZIP = rb"PK\x03\x04"


class Kind(NamedTuple):
    name: str
    start: bytes  # a pattern that neither text nor an ONNX model can match
    to_model: str = "give the model as an ONNX file"
    to_text: str = "check which file was meant"


_FROM_KERAS = 'export it to ONNX, with Keras\'s `model.export(path, format="onnx")` or tf2onnx'
_FROM_TORCH = "load it, and export it with `torch.onnx.export`"
_FROM_GRAPH = "convert it to ONNX with tf2onnx"
_AS_CSV = "save the table as CSV"
_FROM_NUMPY = "save the table with `np.savetxt`, or pass the arrays in Python"
_KINDS = (
    Kind("a TensorFlow Lite model (.tflite)", rb"...\0TFL3", _FROM_GRAPH),
    Kind("an HDF5 file (.h5), as Keras saves", rb"\x89HDF\r\n", _FROM_KERAS, _AS_CSV),
    Kind("a Keras model (.keras)", _ZIP + rb".*keras_version", _FROM_KERAS),
    Kind("a PyTorch file (.pt)", _ZIP + rb".{26}[^/]+/(data\.pkl|data/|\.data/)", _FROM_TORCH),
    Kind("a PyTorch file (.pt)", rb"\x80\x02\x8a\nl\xfc\x9cF", _FROM_TORCH),
    Kind("a NumPy archive (.npz)", _ZIP + rb".{26}[^\0]+\.npy", to_text=_FROM_NUMPY),
    Kind("a NumPy array (.npy)", rb"\x93NUMPY", to_text=_FROM_NUMPY),
    Kind("an Excel workbook (.xlsx)", _ZIP + rb".*xl/(work|_rels|theme|style)", to_text=_AS_CSV),
    Kind("an OpenDocument spreadsheet (.ods)", _ZIP + rb".*document\.spreadsheet", to_text=_AS_CSV),
    Kind("a zip archive", _ZIP, "unpack it", "unpack it"),
    Kind("an old Excel (.xls) or other Office file", rb"\xd0\xcf\x11\xe0", to_text=_AS_CSV),
    Kind("a Parquet file", rb"PAR1\x15", to_text=_AS_CSV),
    Kind("an Arrow or Feather file", rb"ARROW1\0", to_text=_AS_CSV),
    Kind("a MATLAB file (.mat)", rb"MATLAB [0-9.]+ MAT-file", to_text=_AS_CSV),
    Kind("an SQLite database", rb"SQLite format 3\0", to_text=_AS_CSV),
    Kind("a PDF document", rb"%PDF-"),
    Kind("a bzip2 archive", rb"BZh[1-9]1AY&SY", "unpack it", "unpack it"),
    Kind("an xz archive", rb"\xfd7zXZ\0", "unpack it", "unpack it"),
    Kind(
        "a safetensors file, which has weights but no graph",
        rb'....\0\0\0\0\{"',
        "load them into their model, and export that to ONNX",
    ),
    Kind(
        "a Python pickle",
        rb"\x80[\x02-\x05]",
        "load it, and export it with `torch.onnx.export` or skl2onnx",
        _AS_CSV,
    ),
    Kind("a TensorFlow SavedModel (.pb)", rb"\x08\x01\x12[\x80-\xff]+[\x01-\x7f]\n", _FROM_GRAPH),
    Kind("a TensorFlow graph (.pb)", rb"\n.*\x12(\x0bPlaceholder|\x05Const)", _FROM_GRAPH),
)


def kind_of(content: bytes) -> Kind | None:
    start = content[:_ENOUGH]
    return next((kind for kind in _KINDS if re.match(kind.start, start, re.DOTALL)), None)
