"""An ONNX file, parsed, with its weights left where they lie.

Protobuf spends 100 bytes on a message that is stored in two, and copies every weight.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from netproof.formats.onnx.schema import MESSAGES, Message, ModelProto
from netproof.formats.onnx.tensors import EXTERNAL, SideFiles
from netproof.formats.reading import kind_of
from netproof.lowering.walk import blaming
from netproof.model.errors import InputError

MAX_NODES = 10_000
MAX_FIELDS = 2**20  # names, attributes, sizes and so on; a tensor's data is one
MAX_INTEGER_BYTES = 2**23  # of packed 64-bit integers, each stored in as little as one byte

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type
_LONGEST_HEAD = 20  # bytes in a tag and a length
_KINDS = {
    message: {number: kind.removeprefix("*") for number, kind in fields.values()}
    for message, fields in MESSAGES.items()
}
_PATH_TO_WEIGHTS = [
    MESSAGES[message][field][0]
    for message, field in (("Model", "graph"), ("Graph", "initializer"), ("Tensor", "raw_data"))
]
_NOT_ONNX = (
    "this is not a whole ONNX model; if it was cut short, copy it again, "
    "and if it is a checkpoint, export it to ONNX"
)


class _Field(NamedTuple):
    number: int
    whole: memoryview
    payload: memoryview | None  # of a message, a string or a packed list


def check_size(content: bytes, is_whole: bool = True) -> None:
    """Refuse a model with too many parts, before any is made. Damage raises `DecodeError`."""
    fields = nodes = integer_bytes = 0
    pending = [("Model", _fields(memoryview(content), is_whole))]
    while pending:
        message, rest = pending[-1]
        if (field := next(rest, None)) is None:
            pending.pop()
            continue
        fields, kind = fields + 1, _KINDS[message].get(field.number)
        if field.payload is not None:
            nodes += kind == "Node"
            integer_bytes += len(field.payload) * (kind == "int64")
            if kind in MESSAGES:
                pending.append((kind, _fields(field.payload, is_whole)))
        if nodes > MAX_NODES:
            raise InputError(f"the graph has more than the limit of {MAX_NODES:,} nodes")
        if fields > MAX_FIELDS or integer_bytes > MAX_INTEGER_BYTES:
            raise InputError(
                f"it has more than the limit of {MAX_FIELDS:,} fields, or of "
                f"{MAX_INTEGER_BYTES:,} bytes of listed integers; store tensors as raw data"
            )


def without_weights(content: bytes) -> tuple[bytes, list[memoryview | None]]:
    """The model without its initializers' raw data, and a view of that for each initializer."""
    weights: list[memoryview | None] = []

    def strip(message: memoryview, number: int, *deeper: int) -> bytes:
        kept = bytearray()
        if not deeper:
            weights.append(None)
        for field in _fields(message):
            if field.number != number or field.payload is None:
                kept += field.whole
            elif deeper:
                inner = strip(field.payload, *deeper)
                kept += _encoded(number << 3 | _SIZED) + _encoded(len(inner)) + inner
            else:
                weights[-1] = field.payload
        return bytes(kept)

    return strip(memoryview(content), *_PATH_TO_WEIGHTS), weights


def _fields(message: memoryview, is_whole: bool = True) -> Iterator[_Field]:
    end = 0
    while (start := end) < len(message) - (0 if is_whole else _LONGEST_HEAD):
        tag, end = _varint(message, start)
        payload = None
        if tag & 7 == _VARINT:
            end = _varint(message, end)[1]
        elif tag & 7 == _SIZED:
            size, end = _varint(message, end)
            payload, end = message[end : end + size], end + size
        elif tag & 7 in _FIXED_SIZES:
            end += _FIXED_SIZES[tag & 7]
        else:
            raise DecodeError
        if (is_whole and end > len(message)) or not 8 <= tag < 2**32:
            raise DecodeError
        yield _Field(tag >> 3, message[start:end], payload)


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    """The number that starts here, and where it ends."""
    value = 0
    for count, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise DecodeError


def _encoded(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encoded(number >> 7)
    )


def check_start(start: bytes) -> None:
    """Refuse a file whose start shows that it is no model, or has too many parts."""
    _refuse_other_formats(start)
    try:
        check_size(start, is_whole=False)
    except DecodeError as error:
        raise InputError(_NOT_ONNX) from error


def _refuse_other_formats(content: bytes) -> None:
    if kind := kind_of(content):
        raise InputError(f"this is {kind.name}, not an ONNX model; {kind.to_model}")


class ModelFile:
    """`weights` has the raw data of each initializer, which `model` lacks."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        _refuse_other_formats(content)
        try:
            check_size(content)
            structure, self.weights = without_weights(content)
            self.model = ModelProto.FromString(structure)
        except DecodeError:
            self.model = ModelProto()
        if not self.model.graph.output or not self.model.opset_import:
            raise InputError(_NOT_ONNX)

    def with_side_files(self, folder: Path | None) -> tuple["ModelFile", tuple[Path, ...]]:
        """The model with all its data inside, and the files that this came from."""
        if all(tensor.data_location != EXTERNAL for tensor in _tensors(self.model)):
            return self, ()
        if folder is None:
            raise InputError("its weights are in side files, so give the path of its own file")
        model, side_files = ModelProto.FromString(self.content), SideFiles(folder)
        for tensor in _tensors(model):
            with blaming(f"tensor {tensor.name!r}"):
                side_files.embed(tensor)
        return ModelFile(model.SerializeToString()), tuple(side_files.paths)


def _tensors(model: Message) -> Iterator[Message]:
    yield from model.graph.initializer
    for owner in model.graph, *model.functions:
        yield from (attribute.t for node in owner.node for attribute in node.attribute)
    yield from (attribute.t for owner in model.functions for attribute in owner.attribute_proto)
