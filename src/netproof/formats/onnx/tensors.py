"""Stored tensors as arrays, whether their data is in the model or in a side file."""

import math
from pathlib import Path

import numpy as np

from netproof.formats.onnx.schema import Message
from netproof.formats.reading import refuse_lfs_pointer
from netproof.lowering.operation import (
    DOUBLE,
    FLOAT,
    FLOAT16,
    FOUR_BITS,
    INT64,
    STRING,
    Array,
    element_type,
)
from netproof.model.errors import InputError, naming

MAX_SIDE_BYTES = 2**29
EXTERNAL = 1  # a value of TensorProto.DataLocation
# The field that holds the values if `raw_data` does not. Other types are in `int32_data`.
_FIELDS = {FLOAT: "float_data", INT64: "int64_data", DOUBLE: "double_data"}


def to_array(tensor: Message, raw_data: memoryview | None = None) -> Array:
    """`raw_data` stands for the tensor's own, if that was left in the file."""
    if tensor.data_type == STRING:  # class names: nothing computes with them
        return np.array([], dtype=str)
    if tensor.data_type in FOUR_BITS:
        return _unpacked(tensor, raw_data or tensor.raw_data or list(tensor.int32_data))
    dtype, shape = element_type(tensor.data_type), tuple(tensor.dims)
    if raw_data is not None or tensor.HasField("raw_data"):
        data = tensor.raw_data if raw_data is None else raw_data
        values = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    elif tensor.data_type == FLOAT16:
        values = np.array(tensor.int32_data).astype("<u2").view(dtype)
    elif dtype.itemsize == 1:
        values = np.array(tensor.int32_data, np.int32).astype(dtype)
    else:
        values = np.array(getattr(tensor, _FIELDS.get(tensor.data_type, "int32_data")), dtype)
    if min(shape, default=0) < 0 or values.size != math.prod(shape):
        raise InputError(
            f"it holds {values.size} numbers but has the shape {list(shape)}; "
            "the file is damaged, so export it again"
        )
    return values.reshape(shape)


def _unpacked(tensor: Message, data: memoryview | bytes | list[int]) -> Array:
    """Two codes share a byte, with the first in its low half."""
    dtype, packed = FOUR_BITS[tensor.data_type], np.frombuffer(bytes(data), np.uint8)
    if min(tensor.dims, default=0) < 0 or len(packed) != _bytes_in(tensor):
        raise ValueError(f"{len(packed)} bytes do not fit the shape {list(tensor.dims)}")
    codes = np.column_stack([packed << 4, packed]).view(dtype).ravel() >> 4
    return codes[: math.prod(tensor.dims)].view(dtype).reshape(tuple(tensor.dims))


def _bytes_in(tensor: Message) -> int:
    count: int = math.prod(tensor.dims)
    if tensor.data_type in FOUR_BITS:
        return (count + 1) // 2
    return count * element_type(tensor.data_type).itemsize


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
        length = _bytes_in(tensor)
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
