"""The `.nnet` text format of sisl/NNet, with its clamping and scaling as layers of their own."""

import re
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np

from netproof.arithmetic.rounding import nearest_binary32
from netproof.formats.reading import naming, quoted
from netproof.model.errors import InputError
from netproof.model.network import Activation, Floats, Layer, Network

MAX_LAYERS = 1000
MAX_ENDS = 4096  # inputs or outputs: scaling them takes a square matrix

_CELL = re.compile(r'[^\s,;"]+')
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf)", re.ASCII | re.I)
_LONGEST_CELL = 200


class _Rows:
    """The lines that hold values, taken one at a time."""

    def __init__(self, text: str) -> None:
        lines = enumerate(text.replace("\N{MINUS SIGN}", "-").split("\n"), start=1)
        rows = ((number, _CELL.findall(line.partition("//")[0])) for number, line in lines if line)
        self._rows = (row for row in rows if row[1])
        self.line = 0

    def cells(self, what: str, count: int | None = None) -> list[str]:
        self.line, cells = next(self._rows, (self.line, []))
        if not cells:
            raise InputError(f"the file ends before {what}; if it was cut short, copy it again")
        for cell in cells:
            if len(cell) > _LONGEST_CELL or not _NUMBER.fullmatch(cell):
                raise self.error(f"{quoted(cell)} is not a number; comments start with //")
        if count not in (None, len(cells)):
            raise self.error(
                f"{what} should have {count} values, not {len(cells)}; "
                "check the layer sizes, and that numbers have a decimal point"
            )
        return cells

    def counts(self, what: str, count: int) -> list[int]:
        values = [float(cell) for cell in self.cells(what, count)]
        if not all(value.is_integer() and value > 0 for value in values):
            raise self.error(f"{what} must be whole numbers above 0")
        return [int(value) for value in values]

    def numbers(self, what: str, count: int, may_be_infinite: bool = False) -> Floats:
        values = _rounded_once(self.cells(what, count))
        if not may_be_infinite and np.isinf(values).any():
            raise self.error(f"a value among {what} is too large for binary32")
        return values

    def finish(self) -> None:
        self.line, cells = next(self._rows, (self.line, []))
        if cells:
            raise self.error("there is more after the last bias; check the layer sizes")

    def error(self, message: str) -> InputError:
        return InputError(f"line {self.line}: {message}")


def _rounded_once(cells: list[str]) -> Floats:
    """The nearest binary32 numbers. Rounding by way of a double can go wrong only at a tie."""
    doubles = np.array([float(cell) for cell in cells])
    with np.errstate(all="ignore"):
        values, above = np.nextafter(doubles, [[-np.inf], [np.inf]]).astype(np.float32)
    values = np.copysign(values, doubles)
    for index in np.flatnonzero(values != above):
        values[index] = nearest_binary32(Fraction(Decimal(cells[index])))
    return np.asarray(values, np.float64)


def read_nnet(text: str) -> Network:
    rows = _Rows(text)
    depth, inputs, outputs, _ = rows.counts("the counts", 4)
    if depth > MAX_LAYERS or max(inputs, outputs) > MAX_ENDS:
        raise rows.error(f"the limits are {MAX_LAYERS} layers and {MAX_ENDS} inputs or outputs")
    sizes = rows.counts("the layer sizes", depth + 1)
    if (sizes[0], sizes[-1]) != (inputs, outputs):
        raise rows.error(f"the layer sizes must run from {inputs} inputs to {outputs} outputs")
    rows.cells("the unused flag")
    lowest = rows.numbers("the minima", inputs, may_be_infinite=True)
    highest = rows.numbers("the maxima", inputs, may_be_infinite=True)
    if not ((lowest <= highest) & (lowest < np.inf) & (highest > -np.inf)).all():
        raise rows.error("an input has no value between its minimum and its maximum")
    means, ranges = rows.numbers("the means", inputs + 1), rows.numbers("the ranges", inputs + 1)
    if not ranges[:-1].all():
        raise rows.error("an input's range is 0, and inputs are divided by it; write 1")

    layers: list[Layer] = []

    def add(weights: Floats, bias: Floats, activation: Activation, *columns: Floats) -> None:
        parameters = np.reshape(columns, (len(columns), len(bias))).T
        layers.append(Layer((len(layers),), weights, bias, activation, parameters))

    add(np.eye(inputs), np.zeros(inputs), Activation.CLIP, lowest, highest)
    if means[:-1].any() or (ranges[:-1] != 1).any():
        add(np.eye(inputs), -means[:-1], Activation.DIVIDE, ranges[:-1])
    for number, (columns, units) in enumerate(pairwise(sizes), start=1):
        with naming(f"layer {number}"):
            weights = [rows.numbers("a row of weights", columns) for _ in range(units)]
            bias = [rows.numbers("a line with a bias", 1) for _ in range(units)]
        activation = Activation.RELU if number < depth else Activation.IDENTITY
        add(np.array(weights), np.concatenate(bias), activation)
    rows.finish()
    if means[-1] or ranges[-1] != 1:
        add(np.eye(outputs) * ranges[-1], np.full(outputs, means[-1]), Activation.IDENTITY)
    return Network(inputs, tuple(layers))
