"""Stored tensors as arrays, whether their data is in the model or in a side file."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netproof.formats.onnx.schema import DOUBLE, FLOAT, Message
from netproof.formats.reading import naming, refuse_lfs_pointer
from netproof.model.errors import InputError

Array = NDArray[Any]

MAX_SIDE_BYTES = 2**29
UINT8, INT8, _FLOAT16, _STRING = 2, 3, 10, 8
EXTERNAL = 1  # a value of TensorProto.DataLocation
_TYPES = {  # TensorProto.DataType: the NumPy type, and the field used in place of raw_data
    FLOAT: ("<f4", "float_data"),
    UINT8: ("u1", "int32_data"),
    INT8: ("i1", "int32_data"),
    6: ("<i4", "int32_data"),
    7: ("<i8", "int64_data"),
    9: ("?", "int32_data"),
    _FLOAT16: ("<f2", "int32_data"),
    DOUBLE: ("<f8", "double_data"),
}
_OTHER_TYPES = {
    **{4: "uint16", 5: "int16", _STRING: "string", 12: "uint32", 13: "uint64", 16: "bfloat16"},
    **dict.fromkeys((17, 18, 19, 20, 24), "float8"),
    **{21: "uint4", 22: "int4", 23: "float4", 25: "uint2", 26: "int2"},
}


def element_type(code: int) -> np.dtype[Any]:
    if code not in _TYPES:
        raise InputError(
            f"the element type {_OTHER_TYPES.get(code, code)} is not supported; "
            "export the model in float32, or quantise it to int8 or uint8"
        )
    return np.dtype(_TYPES[code][0])


def to_array(tensor: Message, raw_data: memoryview | None = None) -> Array:
    """`raw_data` stands for the tensor's own, if that was left in the file."""
    if tensor.data_type == _STRING:  # class names: nothing computes with them
        return np.array([], dtype=str)
    dtype, shape = element_type(tensor.data_type), tuple(tensor.dims)
    if raw_data is not None or tensor.HasField("raw_data"):
        data = tensor.raw_data if raw_data is None else raw_data
        values = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    elif tensor.data_type == _FLOAT16:
        values = np.array(tensor.int32_data).astype("<u2").view(dtype)
    elif dtype.itemsize == 1:
        values = np.array(tensor.int32_data, np.int32).astype(dtype)
    else:
        values = np.array(getattr(tensor, _TYPES[tensor.data_type][1]), dtype)
    if min(shape, default=0) < 0 or values.size != math.prod(shape):
        raise InputError(
            f"it holds {values.size} numbers but has the shape {list(shape)}; "
            "the file is damaged, so export it again"
        )
    return values.reshape(shape)


class SideFiles:
    """Moves data that is kept beside a model into the model itself."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.bytes_read = 0
        self.paths: dict[Path, None] = {}  # in the order first read

    def embed(self, tensor: Message) -> None:
        if tensor.data_location != EXTERNAL:
            return
        entries = {entry.key: entry.value for entry in tensor.external_data}
        name, offset = entries.get("location", ""), int(entries.get("offset", 0))
        length = math.prod(tensor.dims) * element_type(tensor.data_type).itemsize
        if min(offset, length) < 0 or int(entries.get("length", length)) != length:
            raise InputError(f"its place in {name!r} does not fit its shape; export it again")
        self.bytes_read += length
        if self.bytes_read > MAX_SIDE_BYTES:
            raise InputError(f"the side files hold more than the limit of {MAX_SIDE_BYTES} bytes")
        tensor.raw_data = self._read(name, offset, length)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")

    def _read(self, name: str, offset: int, length: int) -> bytes:
        try:
            path = (self._folder / name).resolve()
            if not path.is_relative_to(self._folder.resolve()):
                raise InputError(
                    f"its side file {name!r} is outside the model's folder; "
                    "save the model again with its weights beside it"
                )
            if not path.is_file():
                raise InputError(f"its side file {name!r} is missing; copy it beside the model")
            self.paths[self._folder / name] = None
            with path.open("rb") as file:
                with naming(f"its side file {name!r}"):
                    refuse_lfs_pointer(file.read(64))
                if path.stat().st_size < offset + length:
                    raise InputError(f"its side file {name!r} is cut short; copy it again")
                file.seek(offset)
                return file.read(length)
        except (OSError, RuntimeError) as error:  # the latter is a loop of links
            raise InputError(f"its side file {name!r} cannot be read: {error}") from error
