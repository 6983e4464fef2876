"""Real values to and from the codes, integers and text that a model takes or gives.

This happens outside onnxruntime. Quantisers added to the graph would change what its optimiser
fuses, so that it ran other kernels than it does for the user.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from netproof.lowering.operation import Array
from netproof.lowering.whole_numbers import limits_of


class TensorCoding(NamedTuple):
    """A code stands for `scale·(code - zero)`. Both broadcast over the tensor."""

    scale: Array  # float32
    zero: Array  # of the codes' type

    def encode(self, values: Array) -> Array:
        """As QuantizeLinear does in binary32. NaN gets the least code, as on onnxruntime."""
        limits = np.iinfo(self.zero.dtype)
        codes = np.rint(values / self.scale) + self.zero
        return np.asarray(np.fmin(np.fmax(codes, limits.min), limits.max), self.zero.dtype)

    def dequantise(self, codes: Array) -> Array:
        return np.asarray((codes.astype(np.float32) - self.zero) * self.scale)


class WholeCoding(NamedTuple):
    """For an input tensor of integers, truth values or text."""

    dtype: np.dtype
    categories: tuple[tuple[str, ...], ...]  # of each element, if it is text

    def encode(self, values: Array) -> Array:
        if self.dtype.kind == "U":
            names = [own[int(k)] for own, k in zip(self.categories, values.flat, strict=True)]
            return np.array(names, object).reshape(values.shape)
        # The largest int32 has been rounded up, and a cast in the model does that again.
        return np.asarray(np.clip(values.astype(np.float64), *limits_of(self.dtype)), self.dtype)


class CodedEnds(NamedTuple):
    """For the tensors in turn; None or nothing for floats."""

    inputs: tuple[TensorCoding | WholeCoding | None, ...] = ()
    outputs: tuple[TensorCoding | None, ...] = ()

    def given(self, values: Sequence[Array]) -> list[Array]:
        """The input tensors as the model takes them."""
        return [c.encode(x) if c else x for x, c in zip_longest(values, self.inputs)]

    def meant(self, results: Sequence[Array]) -> list[Array]:
        """The output tensors in real units."""
        return [c.dequantise(y) if c else y for y, c in zip_longest(results, self.outputs)]


FLOAT_ENDS = CodedEnds()
