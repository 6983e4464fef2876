"""An integer program: exact sums of codes, and the rule by which each runtime rounds them."""

import hashlib
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netproof.model.integer.fixed_point import nearest_away
from netproof.model.integer.rules import FloatSoftmax, Rule
from netproof.model.maps import Floats, Integers, Numbers, Sparse

if TYPE_CHECKING:
    from netproof.model.network import Layer, Network


class Finish(NamedTuple):
    """What becomes of a layer's sums: a rule, and then a clamp."""

    rule: Rule
    least: int
    greatest: int

    def __call__(self, sums: Integers) -> Numbers:
        return self.rule(sums).clip(self.least, self.greatest)


class RuntimeKernels(NamedTuple):
    """One runtime's way of running a program."""

    runtime: str
    finishes: tuple[Finish, ...]  # by layer
    # An input's code is `x / step` in binary32 with ties away from zero or, with this, `x` times
    # the rounded `1 / step` with ties to even.
    multiplies_inputs: bool = False


class Coding(NamedTuple):
    """By place. Counted from its zero point, a code stands for that many steps."""

    step: Floats
    zero: Integers  # as an int8 code
    is_unsigned: Numbers  # in the file, where its codes are then 128 higher

    @property
    def file_zero(self) -> Integers:
        """The zero point as the file has it."""
        return np.asarray(self.zero + 128 * self.is_unsigned)


@dataclass(frozen=True, eq=False)
class IntegerProgram:
    """`network` has whole weights and no activations, and its last layer only picks the outputs.
    A network that bounds the program names it in its own last layer, and is `span` layers long."""

    network: "Network"
    kernels: tuple[RuntimeKernels, ...]  # a verdict covers each
    inputs: Coding
    outputs: Coding
    span: int

    def kernels_of(self, runtime: str | None) -> RuntimeKernels:
        """A program that does not tell this runtime apart has it among its first."""
        return next((own for own in self.kernels if own.runtime == runtime), self.kernels[0])

    @np.errstate(all="ignore")
    def quantise(self, x: Numbers, kernels: RuntimeKernels) -> Integers:
        """The codes of inputs [inputs, n], which are first rounded to binary32. It is monotone."""
        x, step = x.astype(np.float32), self.inputs.step.astype(np.float32)[:, None]
        scaled = np.rint(x * (1 / step)) if kernels.multiplies_inputs else x / step
        zero = self.inputs.zero[:, None]
        return nearest_away(np.nan_to_num(scaled).clip(-128 - zero, 127 - zero))

    def dequantise(self, codes: Numbers) -> Numbers:
        """The outputs in binary32, from their codes [outputs, n]."""
        return np.asarray(codes.astype(np.float32) * self.outputs.step.astype(np.float32)[:, None])

    def run(self, x: Numbers) -> Numbers:
        """The first runtime's outputs [outputs, n], for inputs [inputs, n]."""
        codes = self.quantise(x, self.kernels[0])
        return self.dequantise(self.codes(codes, self.kernels[0], [0])[0][-1])

    def bounds(self, codes: Numbers, kernels: RuntimeKernels) -> tuple[Numbers, Numbers]:
        """On the outputs, for input codes. They are equal, but near a tie of a `FloatSoftmax`."""
        low, high = self.codes(codes, kernels, [-1, 1])
        return self.dequantise(low[-1]), self.dequantise(high[-1])

    def codes(
        self, inputs: Numbers, kernels: RuntimeKernels, sides: list[int]
    ) -> list[list[Numbers]]:
        """For each side, the codes of every source: the least for -1, the greatest for 1, and the
        likeliest for 0."""
        found: list[list[Numbers]] = [[inputs] for _ in sides]
        *layers, last = zip(self.network.layers, kernels.finishes, self._types, strict=True)
        for layer, finish, dtype in layers:
            sums = _sums(layer, found[0], dtype)
            each = [finish(sums)] * 3
            if isinstance(finish.rule, FloatSoftmax):
                each[-1], each[1] = np.clip(finish.rule.bounds(sums), *finish[1:])
            for side, values in zip(sides, found, strict=True):
                values.append(each[side])
        return [[*values, _sums(last[0], values, last[2])] for values in found]

    @cached_property
    def largest_sums(self) -> list[Floats]:
        """By layer and unit: at least the size of any partial sum, on any runtime."""
        sizes, found = [np.full(self.network.inputs, 255.0)], []
        for number, layer in enumerate(self.network.layers):
            read = np.concatenate([sizes[source] for source in layer.sources])[:, None]
            found.append(layer.map.magnitudes.apply(read)[:, 0] + np.abs(layer.bias))
            ends = (end for kernels in self.kernels for end in kernels.finishes[number][1:])
            sizes.append(np.full(layer.units, float(max(map(abs, ends)))))
        return found

    @cached_property
    def _types(self) -> list[type]:
        """Floats add whole numbers exactly while those fit, and BLAS multiplies nothing else."""
        return [np.float32 if sums.max() <= 2**24 else np.float64 for sums in self.largest_sums]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(f"{self.network.digest} {self.span}".encode())
        tables = [*self.inputs, *self.outputs]
        for runtime, finishes, multiplies in self.kernels:
            digest.update(repr([runtime, [type(f.rule).__name__ for f in finishes]]).encode())
            tables += [np.asarray(x) for f in finishes for x in (*astuple(f.rule), *f[1:])]
            tables.append(np.asarray(multiplies))
        for table in tables:
            # Binary32 drops the last bits of the C library's exp, which differ between machines.
            values = table.astype("<f4") if table.dtype.kind == "f" else table.astype("<i8")
            digest.update(np.array(table.size, "<i8").tobytes() + values.tobytes())
        return digest.hexdigest()


def _sums(layer: "Layer", values: list[Numbers], dtype: type) -> Integers:
    if layer.larger_of is not None:
        terms = np.concatenate([values[source] for source in layer.sources[:-1]])
        return np.asarray(np.maximum(*terms[layer.larger_of.T]), np.int64)
    terms = np.concatenate([values[source] for source in layer.sources], dtype=dtype)
    apply = layer.map.apply_in_order if isinstance(layer.map, Sparse) else layer.map.apply
    return np.asarray(apply(terms).astype(np.int64) + layer.bias.astype(np.int64)[:, None])
