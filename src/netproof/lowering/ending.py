"""What a classifier does with its scores: a softmax, then a quantiser, then an argmax."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np


class Quantiser(NamedTuple):
    step: float
    least: int  # codes count from the zero point
    greatest: int
    is_signed: bool

    @property
    def kernel_factor(self) -> int:
        """onnxruntime's QLinearSoftmax multiplies by this, where ONNX divides by the step."""
        return int(np.float32(1) / np.float32(self.step))


@dataclass(frozen=True)
class Ending:
    softmax: str | None = None  # "Softmax", "LogSoftmax", or "Sigmoid" for two opposite scores
    quantiser: Quantiser | None = None  # of a Softmax
    gives: Literal["values", "codes", "class"] = "values"  # the most that any output tells
    last_wins: bool = False  # of equal values, if it gives only the class

    @property
    def name(self) -> str:
        softmax = self.softmax and "quantised " * bool(self.quantiser) + self.softmax
        argmax = "ArgMax" if self.gives == "class" or not softmax else None
        return " and ".join(filter(None, [softmax, argmax]))

    @property
    def has_values(self) -> bool:
        """Whether the model's own outputs are one real number for each score."""
        return self.softmax is not None and self.gives == "values"
