"""A user's model: the network that it was read as, and all else that is known of its file."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from netproof.lowering.ending import Ending
from netproof.model.binary32 import Singles, run_reference
from netproof.model.errors import InputError, quoted
from netproof.model.evidence import Granted, Objections
from netproof.model.maps import Floats, Numbers
from netproof.model.network import Network
from netproof.model.specification import Ends, Shape
from netproof.model.verdict import Arithmetic, Assumption

FLOAT64_REFUSAL = (
    "the model computes in float64, whose rounding no verdict covers; export it in float32, or ask "
    "for the reals alone with --arithmetic real"
)
UNCHECKED = "Our reading of the model was not compared with a runtime"  # how such a note begins
_MOST_LISTED = 12
Points = TypeVar("Points", bound=Numbers)


class Evaluation(StrEnum):
    """A way to run a model, by its name in `infer --arithmetic`."""

    REAL = "real"
    IEEE = "ieee"  # binary32, in the reference order
    NATIVE = "native"  # on its runtime


class WholeInput(NamedTuple):
    """An input that a model takes as a whole number. Its network is right only from the least to
    the most. For a column of text, the number is the position of a category."""

    least: int
    most: int
    categories: tuple[str, ...] = ()
    # If its categories are integers with gaps, all of them. The network reads a number in a gap as
    # the category below, which the model does not.
    values: tuple[int, ...] = ()
    is_category: bool = False  # it picks from a table, so its neighbours need not be like it
    is_cast: bool = False  # from a float, so that the model cuts off any fraction
    # Whether the model goes on below the least, and above the most, where it is not read. Any other
    # end is that of a type or a table.
    goes_on: tuple[bool, bool] = (False, False)

    def stopped(self, low: Fraction, high: Fraction) -> tuple[Fraction, Fraction]:
        """A move may stop at the end of a type or a table, but not where only the reading does."""
        return (
            low if self.goes_on[0] else max(low, Fraction(self.least)),
            high if self.goes_on[1] else min(high, Fraction(self.most)),
        )

    @property
    def is_listed(self) -> bool:
        """Whether it has only the categories of a list, by name or by number."""
        return bool(self.categories or self.values)

    def takes(self, value: Fraction | int) -> bool:
        is_in_gap = bool(self.values) and value not in self.values
        return value.denominator == 1 and self.least <= value <= self.most and not is_in_gap

    @property
    def wording(self) -> str:
        """To follow "is" or "must be"."""
        listed = [*map(quoted, self.categories), *map(str, self.values)]
        more = len(listed) - _MOST_LISTED
        if listed:
            return f"one of {', '.join(listed[:_MOST_LISTED])}" + f" and {more} more" * (more > 0)
        return f"a whole number from {self.least} to {self.most}"


def move_past_gaps(points: Numbers, listed: Mapping[int, tuple[int, ...]]) -> None:
    """In place, each input of the points [n, inputs] that is in a gap goes to the value below."""
    for i, values in listed.items():
        points[:, i] = np.take(values, np.searchsorted(values, points[:, i], "right") - 1)


class Runtime(ABC):
    """The program that users run a model with, loaded with that model."""

    name: str
    reads_file = True  # if not, it runs our own layers, so it cannot tell us of a misreading
    has_own_softmax = False  # if not, onnxruntime's stands in for that of the reference order

    @abstractmethod
    def run(self, row: Numbers, assumed: frozenset[Assumption]) -> tuple[Numbers, Numbers]:
        """One input as the model takes it, in float32 or float64, and its outputs before any head.
        The runtime gets the settings that meet the assumptions, and no others."""

    @abstractmethod
    def check_reading(
        self, model: "Model", points: Singles, arithmetics: Collection[Arithmetic], granted: Granted
    ) -> Objections:
        """Compare its tensors with the model's network at the points [n, inputs]."""

    def assumptions_on(
        self, model: "Model", boxes: tuple[Ends, ...] | None, function_error: Fraction
    ) -> frozenset[Assumption]:
        """Those of the model that it may break on these boxes, or with None on any input."""
        return model.assumptions

    def with_softmax(self, model: "Model") -> "Model":
        """For a model whose ending has a softmax. It keeps its `ending`, but has no `head`."""
        raise NotImplementedError

    def softmax_of_scores(self, model: "Model") -> "Model":
        """The final softmax as a model of its own, whose inputs are this one's outputs."""
        raise NotImplementedError

    def ending_doubt(self, model: "Model") -> str | None:
        """Why it may not follow the model's ending, if it may not."""
        return None


@dataclass(frozen=True, eq=False)
class Model:
    network: Network
    runtime: Runtime = field(repr=False)
    head: str | None = None  # a final Softmax or ArgMax that was cut off, leaving the scores
    ending: Ending | None = None  # what that head does; it stays if its layers are put back
    float32_refusal: str | None = None  # why no binary32 claim can be made, if none can
    assumptions: frozenset[Assumption] = frozenset()  # of the runtime, for a float32 verdict
    input_shapes: tuple[Shape, ...] = ()  # of each input tensor, if the file says
    output_shapes: tuple[Shape, ...] = ()
    tensors: tuple[str, ...] = ()  # the names of the file's outputs
    tensor: int | None = None  # the position among them of the one that was chosen
    side_files: tuple[Path, ...] = ()  # where weights outside the model's own file were read
    notes: tuple[str, ...] = ()  # what the reader wants users to know with every verdict
    whole_inputs: Mapping[int, WholeInput] = field(default_factory=dict)
    one_hot: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # as its file declares

    @property
    def inputs(self) -> int:
        return self.network.inputs

    @property
    def outputs(self) -> int:
        return self.network.outputs

    @property
    def digest(self) -> str:
        return self.network.digest

    @property
    def is_integer(self) -> bool:
        """Whether it is an integer program, so that each input has one answer on each runtime."""
        return self.network.program is not None

    @property
    def cut_ending(self) -> Ending | None:
        """What stands between the network's outputs and the model's own."""
        return self.ending if self.head else None

    @property
    def with_softmax(self) -> "Model":
        return self.runtime.with_softmax(self)

    @property
    def softmax_of_scores(self) -> "Model":
        return self.runtime.softmax_of_scores(self)

    @property
    def has_choice(self) -> bool:
        """Whether it has several output tensors, of which none was chosen."""
        return len(self.tensors) > 1 and self.tensor is None and not self.head

    @cached_property
    def _whole_ranges(self) -> tuple[list[int], Floats]:
        ends = [(whole.least, whole.most) for whole in self.whole_inputs.values()]
        return list(self.whole_inputs), np.array(ends, np.float64).reshape(-1, 2).T

    @cached_property
    def listed_values(self) -> dict[int, tuple[int, ...]]:
        """Of each input whose categories have gaps."""
        return {i: whole.values for i, whole in self.whole_inputs.items() if whole.values}

    def nearest_taken(self, points: Points) -> Points:
        """The points [n, inputs], moved to where each whole input has a value that it takes. A
        number in a gap moves down, where the network gives the same."""
        if not self.whole_inputs:
            return points
        (places, ends), moved = self._whole_ranges, points.copy()
        moved[:, places] = np.rint(np.nan_to_num(moved[:, places])).clip(*ends)
        move_past_gaps(moved, self.listed_values)
        return moved

    def run(self, inputs: Singles, how: Evaluation) -> Singles:
        """The outputs [n, outputs] in binary32, for inputs [n, inputs].

        On the runtime, rows run one at a time: a batch of one is what was proved, and a larger
        batch can take another kernel, whose bits differ.
        """
        if how is Evaluation.IEEE:
            return run_reference(self.network, inputs)
        if self.float32_refusal == FLOAT64_REFUSAL:
            raise InputError(
                "the model computes in float64; export it in float32 to run it natively"
            )
        outputs = np.empty((len(inputs), self.outputs), np.float32)
        for row, result in zip(np.asarray(inputs, np.float32), outputs, strict=True):
            result[:] = self.run_as_stored(row)[1]
        return outputs

    def run_by_default(self, inputs: Singles) -> Singles:
        """On the runtime, without the settings that a verdict assumes."""
        return replace(self, assumptions=frozenset()).run(inputs, Evaluation.NATIVE)

    def run_as_stored(self, row: Numbers) -> tuple[Numbers, Numbers]:
        """`Runtime.run`, with the settings that a verdict assumes."""
        if self.whole_inputs:
            single = np.asarray(row, np.float32)
            places, moved = self._whole_ranges[0], self.nearest_taken(single[None])[0]
            for i in np.array(places)[single[places] != moved[places]].tolist():
                raise InputError(f"x{i} is {row[i]:g}, but must be {self.whole_inputs[i].wording}")
        taken, y = self.runtime.run(row, self.assumptions)
        if len(y) != self.outputs:
            raise InputError(f"{self.runtime.name} gives {len(y)} outputs, not {self.outputs}")
        return taken, y

    @property
    def can_run(self) -> bool:
        try:
            self.run(self.nearest_taken(np.zeros((1, self.inputs), np.float32)), Evaluation.NATIVE)
        except InputError:
            return False
        return True
