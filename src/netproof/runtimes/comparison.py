"""Testing our reading of a model against its runtime, tensor by tensor.

Interval arithmetic with the checker's rounding budget runs through the layers at some points. Each
tensor of the runtime must lie within its intervals, and then takes their place. So every layer is
held to its own budget, which does not grow with depth, and no later ReLU can hide a difference.
This is testing and not proof: it can withhold a verdict, but never give one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.checker.budget import claim_on_box
from netproof.checker.cell import enclose_sums, largest_argument, limit_of, span, units_of
from netproof.lowering.places import TensorRead
from netproof.model.maps import NOTHING, Floats, Integers, Numbers
from netproof.model.network import Network

# One variable may stand for tensors that are a few roundings apart, such as codes and their
# dequantised values, or both sides of a cast.
_RELATIVE_ROOM, _ABSOLUTE_ROOM = 2.0**-22, 2.0**-149


class Computed(NamedTuple):
    """What a runtime's graph computed. Each tensor has an entry for each point."""

    outputs: tuple[str, ...]  # the names of the file's own
    tensors: dict[str, Numbers]
    operators: frozenset[str]

    def repeats(self, other: "Computed") -> bool:
        """Whether the other has each of its tensors, with the same values."""
        return all(
            np.array_equal(x, other.tensors.get(name, ())) for name, x in self.tensors.items()
        )


@np.errstate(all="ignore")
def first_difference(
    network: Network,
    read: Sequence[TensorRead],
    trace: Computed,
    points: Numbers,
    function_error: Fraction,
    is_one_row: bool = False,
) -> str | None:
    """What the runtime gives at the first tensor that rounding cannot explain, if there is one."""
    due = defaultdict(list)  # by source: the parts of tensors that it holds
    for tensor in read:
        if tensor.name in trace.tensors:
            given = trace.tensors[tensor.name]
            for source, part in _parts(network, tensor, given, is_one_row):
                due[source].append(part)
    if trace.outputs:
        outputs = TensorRead("y", "the outputs", 2 * np.arange(*network.starts[-2:]))
        flat = np.hstack([trace.tensors[name].reshape(len(points), -1) for name in trace.outputs])
        for source, part in _parts(network, outputs, flat, is_one_row):
            due[source].append(part)
    intervals = _Intervals(network, points, function_error)
    for source in range(len(network.widths)):
        if source:
            intervals.enclose(source)
        for part in due[source]:
            if fault := part if isinstance(part, str) else intervals.compare(part):
                return fault
    return None


class _Part(NamedTuple):
    """Some elements of a runtime's tensor."""

    tensor: TensorRead
    given: Numbers  # [points, all elements]
    elements: Integers


def _parts(
    network: Network, tensor: TensorRead, given: Numbers, is_one_row: bool
) -> Iterator[tuple[int, _Part | str]]:
    """The elements that each source holds, or what is wrong with the shape. So each time of a
    sequence is computed from the runtime's values at the time before."""
    shape, ours, places = given.shape[1:], tensor.places.shape, tensor.places.ravel()
    elements = np.flatnonzero(places != NOTHING)
    sources = np.searchsorted(network.starts, places[elements] // 2, "right") - 1
    if ours[:1] == (1,) and shape[1:] == ours[1:] and is_one_row:
        given = given[:, -1:]  # of a fixed batch, filled with copies
    elif shape != ours:
        fault = f"the shape {list(shape)} at {tensor.node}, where our reading has {list(ours)}"
        yield int(sources.max(initial=0)), fault
        return
    if tensor.scale is not None:
        given = (given.astype(np.float64) - tensor.zero) * tensor.scale
    given, order = given.reshape(len(given), -1), np.argsort(sources, kind="stable")
    owners, firsts = np.unique(sources[order], return_index=True)
    for source, own in zip(owners.tolist(), np.split(elements[order], firsts)[1:], strict=True):
        yield source, _Part(tensor, given, own)


class _Intervals:
    """For each place, as in `TensorRead`, and each point. NaN stands for no bound."""

    def __init__(self, network: Network, points: Numbers, function_error: Fraction) -> None:
        origin = (Fraction(0),) * network.inputs
        self._claim = claim_on_box(network, origin, origin, function_error)  # for its settings
        self._low, self._high = np.empty((2, 2 * network.starts[-1], len(points)))
        inputs = slice(0, 2 * network.inputs, 2)
        self._low[inputs] = self._high[inputs] = points.T

    def enclose(self, source: int) -> None:
        claim, network = self._claim, self._claim.network
        layer, own = network.layers[source - 1], np.arange(*network.starts[source : source + 2])
        read = 2 * network.columns(layer)
        low, high = enclose_sums(claim, source, self._low[read], self._high[read])
        self._low[2 * own + 1], self._high[2 * own + 1] = low, high
        lowest, highest = span(units_of(claim, source, own), low, high)
        is_known = np.maximum(-low, high) <= largest_argument(claim, layer)
        is_known &= np.maximum(-lowest, highest) <= limit_of(claim, layer)
        self._low[2 * own], self._high[2 * own] = np.where(is_known, [lowest, highest], np.nan)

    def compare(self, part: _Part) -> str | None:
        """Values that fit become the intervals."""
        tensor, given, elements = part
        places = tensor.places.flat[elements]
        values: Floats = given.T[elements].astype(np.float64)
        room = _RELATIVE_ROOM * np.abs(values) + _ABSOLUTE_ROOM
        low, high = self._low[places], self._high[places]
        fits = (low <= values + room) & (values - room <= high)  # never true of NaN or infinity
        if (wrong := ~fits & ~np.isnan(low + high)).any():
            at = np.unravel_index(wrong.argmax(), wrong.shape)
            return (
                f"{values[at]:.9g} for element {elements[at[0]]} of {tensor.node}, where our "
                f"reading gives {(low[at] + high[at]) / 2:.9g}, which is more than rounding can "
                "explain"
            )
        self._low[places], self._high[places] = values - room, values + room
        return None
