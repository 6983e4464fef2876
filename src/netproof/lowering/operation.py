"""What a file's reader hands to the lowering: operations, in ONNX's vocabulary, as plain data."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.model.errors import InputError

Array = NDArray[Any]

# Element types, numbered as attributes such as Cast's `to` give them.
FLOAT, UINT8, INT8, INT32, INT64, STRING, BOOL, FLOAT16, DOUBLE = 1, 2, 3, 6, 7, 8, 9, 10, 11
UINT4, INT4 = 21, 22
# Held in bytes. Only quantisers and a few moves may take them, since other results lose the mark.
FOUR_BITS = {
    UINT4: np.dtype("u1", metadata={"bits": 4}),
    INT4: np.dtype("i1", metadata={"bits": 4}),
}
_DTYPES = {
    FLOAT: "<f4",
    UINT8: "u1",
    INT8: "i1",
    INT32: "<i4",
    INT64: "<i8",
    BOOL: "?",
    FLOAT16: "<f2",
    DOUBLE: "<f8",
}
_OTHER_TYPES = {
    **{4: "uint16", 5: "int16", STRING: "string", 12: "uint32", 13: "uint64", 16: "bfloat16"},
    **dict.fromkeys((17, 18, 19, 20, 24), "float8"),
    **{UINT4: "uint4", INT4: "int4", 23: "float4", 25: "uint2", 26: "int2"},
}
TWICE = "it has an attribute twice; the file is damaged, so export it again"


def element_type(code: int) -> np.dtype[Any]:
    if code not in _DTYPES:
        raise InputError(
            f"the element type {_OTHER_TYPES.get(code, code)} is not supported; "
            "export the model in float32, or quantise it to int8 or uint8"
        )
    return np.dtype(_DTYPES[code])


def has_four_bits(dtype: np.dtype[Any]) -> bool:
    return bool(dtype.metadata)


def code_limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    limits, shift = np.iinfo(dtype), 4 * has_four_bits(dtype)
    return limits.min >> shift, limits.max >> shift


class AttributeType(IntEnum):
    FLOAT = 1
    INT = 2
    STRING = 3  # as bytes
    TENSOR = 4  # as a function that gives the array, so that only one which is read is decoded
    FLOATS = 6  # as any sequence
    INTS = 7
    STRINGS = 8  # as a sequence of bytes


class Attribute(NamedTuple):
    name: str
    kind: int  # no operator reads one that is not an `AttributeType`
    value: Any


@dataclass(frozen=True)
class Operation:
    """One use of an operator, on tensors that are known by name."""

    name: str  # of the operator
    inputs: tuple[str, ...]  # "" where an optional one is left out
    outputs: tuple[str, ...]
    attributes: tuple[Attribute, ...] = ()
    domain: str = ""  # empty for ONNX's own operators
    place: str = ""  # for messages, such as "node 3"

    @property
    def full_name(self) -> str:
        return f"{self.domain}.{self.name}" if self.domain else self.name

    @property
    def description(self) -> str:
        return f"{self.place} ({self.full_name})"

    def attribute(self, name: str, kind: AttributeType, default: Any) -> Any:
        found = [attribute for attribute in self.attributes if attribute.name == name]
        if len(found) > 1:
            raise InputError(TWICE)
        if found and found[0].kind != kind:
            raise InputError(f"the attribute {name} has the wrong type; export the model again")
        return found[0].value if found else default
