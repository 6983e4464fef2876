"""One node of a graph, as an operator sees it: checked operands and typed attributes."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from netproof.lowering.ending import Ending
from netproof.lowering.operation import TWICE, Array, AttributeType, Operation
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Numeric, Signal
from netproof.model.errors import InputError


@dataclass(frozen=True)
class Decision:
    """Probabilities or a class, worked out from scores by a head that we cut off."""

    head: str
    scores: Signal
    scores_name: str
    shape: tuple[int, ...] | None  # while it still holds one probability for each score
    ending: Ending = Ending()  # noqa: RUF009  (it is frozen)
    labels: Array | None = None  # what a class is given as, by position, if those are numbers
    maker: Operation | None = None  # a LinearClassifier that has the scores; they may have no name

    @property
    def is_class(self) -> bool:
        return self.ending.gives == "class"


@dataclass(frozen=True)
class Predicate:
    """Whether `larger` is above `smaller`, or may equal it too. It stays so for a Where to read,
    whose branches may meet."""

    node: str  # for messages
    larger: Numeric
    smaller: Numeric
    is_strict: bool
    tests_nan: bool = False  # both are one value, and NaN gives the other answer
    times: Numeric | None = None  # what the answer, as 1 or 0, has been multiplied by
    dtype: np.dtype = field(default=np.dtype(np.bool_))  # that it has been cast to

    @property
    def shape(self) -> tuple[int, ...]:
        parts = self.larger, self.smaller, self.times
        return np.broadcast_shapes(*(x.shape for x in parts if x is not None))

    @property
    def signals(self) -> list[Signal]:
        return [x for x in (self.larger, self.smaller, self.times) if isinstance(x, Signal)]

    @property
    def opposite(self) -> "Predicate":
        sides = self.smaller, self.larger
        return Predicate(self.node, *sides, not self.is_strict, self.tests_nan)


@dataclass(frozen=True)
class Whole(Signal):
    """Integers, truth values or text that depend on the input; see `whole_numbers.py`."""

    dtype: np.dtype = field(kw_only=True)

    @property
    def is_text(self) -> bool:
        return self.dtype.kind == "U"


@dataclass(frozen=True)
class Codes:
    """A computed int8 or uint8 tensor, held as the values `(code - zero)·scale`."""

    values: Signal
    scale: Array  # it and the zero point broadcast
    zero: Array
    names: tuple[str, ...]  # of those two

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def dtype(self) -> np.dtype:
        return self.zero.dtype


@dataclass(frozen=True)
class Unread:
    """One result of a node, which is refused only if something needs it."""

    reason: str


class NotInOpsetError(InputError):
    """The node has an attribute or an operand too many, or one too few, for its opset."""


NodeValue = Numeric | Decision | Predicate | Codes | Unread


class OperatorNode:
    """An operation with the values of its operands. It notes what the operator has read."""

    def __init__(
        self,
        operation: Operation,
        operands: list[NodeValue | None],
        opset: int,
        recorder: Recorder,
        batch: int | None = None,
        dequantised: Container[str] = (),
    ) -> None:
        self.batch = batch  # the true size of the first axis, if one row of it is being read
        self._dequantised = dequantised
        self.operation = operation
        self.operands = operands  # None where an optional one is left out
        self.operands_read = 0
        self.opset = opset
        self.recorder = recorder
        # An attribute that stays unread would change the meaning in an unknown way.
        self.unread = {attribute.name for attribute in operation.attributes}
        if len(self.unread) < len(operation.attributes):
            raise InputError(TWICE)

    def has(self, index: int) -> bool:
        self.operands_read = max(self.operands_read, index + 1)
        return index < len(self.operands) and self.operands[index] is not None

    def is_dequantised(self, index: int) -> bool:
        """Whether an operand is made from stored codes, and not from the input. In the file it is
        float32. We hold it exactly, in binary64 if that is needed."""
        return index < len(self.operands) and self.operation.inputs[index] in self._dequantised

    def tensor(self, index: int) -> Numeric:
        value = self.operands[index] if self.has(index) else None
        if value is None:
            raise NotInOpsetError(f"operand {index + 1} is missing; export the model again")
        if isinstance(value, Decision):
            raise InputError(
                f"it computes with the result of {value.head}, which is supported only at the "
                "end of a classifier; export the model up to its scores"
            )
        if isinstance(value, Predicate):
            raise InputError(f"it cannot take the result of {value.node} as operand {index + 1}")
        if isinstance(value, Unread):
            raise InputError(value.reason)
        if isinstance(value, Codes):
            raise InputError(f"operand {index + 1} is quantised, where a float is needed")
        return value

    def signal(self, index: int) -> Signal:
        return self.recorder.signal(self.tensor(index))

    def constant(self, index: int) -> Array:
        value = self.tensor(index)
        if isinstance(value, Signal):
            raise InputError(
                f"operand {index + 1} is computed, but only a stored constant is supported there; "
                "if it does not depend on the input, export with constant folding"
            )
        return value

    def per_channel(self, index: int, x: Signal) -> Array:
        """A constant with one value for each channel of `x`, shaped to broadcast."""
        return self.constant(index).reshape(x.shape[1], *[1] * (len(x.shape) - 2))

    def indices(self, index: int) -> Array:
        value = self.constant(index)
        if value.dtype.kind != "i":
            raise InputError(f"operand {index + 1} must hold integers, not {value.dtype}")
        return value

    def listed(self, index: int, name: str, operand_since: int) -> list[int] | None:
        """Integers that were an attribute until an opset made them an operand."""
        if self.opset >= operand_since:
            return self.indices(index).ravel().tolist() if self.has(index) else None
        return self.integers(name)

    def integer(self, name: str, default: int | None = None) -> int:
        value: int | None = self._attribute(name, AttributeType.INT, default)
        if value is None:
            raise InputError(f"the attribute {name} is missing; export the model again")
        return value

    def integers(self, name: str) -> list[int] | None:
        values = self._attribute(name, AttributeType.INTS, None)
        return None if values is None else list(values)

    def number(self, name: str, default: float) -> Array:
        return np.array(self._attribute(name, AttributeType.FLOAT, default), np.float32)

    def numbers(self, name: str) -> Array:
        return np.array(self._attribute(name, AttributeType.FLOATS, []), np.float32)

    def text(self, name: str, default: bytes) -> bytes:
        return bytes(self._attribute(name, AttributeType.STRING, default))

    def texts(self, name: str) -> list[str]:
        texts = self._attribute(name, AttributeType.STRINGS, [])
        return [bytes(text).decode(errors="replace") for text in texts]

    def stored(self, name: str, default: Array) -> Array:
        decode = self._attribute(name, AttributeType.TENSOR, None)
        return default if decode is None else np.asarray(decode())

    def ignore(self, *names: str) -> None:
        """Accept attributes that have no bearing on the values."""
        self.unread.difference_update(names)

    def _attribute(self, name: str, kind: AttributeType, default: Any) -> Any:
        value = self.operation.attribute(name, kind, default)
        self.unread.discard(name)
        return value


Operator = Callable[[OperatorNode], NodeValue | list[NodeValue]]
