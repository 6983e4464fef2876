"""What ties a network's variables to the file that it was read from."""

from typing import NamedTuple

from netproof.model.maps import Floats, Integers


class TensorRead(NamedTuple):
    """A computed tensor of the file, and where the network holds each of its elements."""

    name: str
    node: str  # that gives it, for messages
    # In the tensor's shape: 2·i for the value of variable i, 2·i + 1 for its sum before the
    # activation, and `NOTHING` for an element that no variable holds.
    places: Integers
    # If it holds codes, the network holds `(code - zero)·scale`. Both broadcast.
    scale: Floats | float | None = None
    zero: Floats | float = 0.0
    may_be_quantised: bool = False  # by an optimiser, since only quantisers read it


class PairedProducts(NamedTuple):
    """The products of an integer kernel with int8 weights. Terms 2·k and 2·k + 1 form a pair."""

    weights: Integers  # [groups, sums, terms], the stored codes, by offset and then by channel
    # [batch, groups, channels, spots]: each variable that holds a `(code - zero)·scale`, or
    # `NOTHING` if none does.
    operands: Integers
    windows: Integers  # [offsets, places]: the spot that is read, or `NOTHING` for the zero point
    scale: float
    zero: int  # as a uint8 code
