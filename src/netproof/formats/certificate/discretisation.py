"""The discretisation in a certificate's file, as laid out in docs/certificate-file.md."""

import math
import struct
import zlib

import numpy as np

from netproof.formats.certificate.pools import damaged, too_large
from netproof.formats.certificate.sections import unpacked
from netproof.formats.spool import Spool
from netproof.model.discretisation import MAX_SUBSTEPS, Discretisation

# The packed length, the order, the horizon; and how many regions, periods, sub-steps, held terms,
# states and remainders it has.
_COUNTS = struct.Struct("<9I")
_MOST_NUMBERS = 2**24


def section_of(chosen: Discretisation) -> bytes:
    (regions, steps, states, _), boxes = (
        chosen.starts.shape,
        (chosen.held, chosen.starts, chosen.tubes, chosen.remainders),
    )
    if sum(each.size for each in boxes) > _MOST_NUMBERS:
        raise too_large()
    arrays = np.array(chosen.substeps, "<u4"), *(each.astype("<f8") for each in boxes)
    packed = zlib.compress(b"".join(each.tobytes() for each in arrays))
    sizes = (
        regions,
        len(chosen.substeps),
        steps,
        chosen.held.shape[2],
        states,
        chosen.remainders.shape[2],
    )
    return _COUNTS.pack(len(packed), chosen.order, chosen.horizon, *sizes) + packed


def read_section(spool: Spool, start: int) -> tuple[Discretisation, int]:
    """With where it ends."""
    if len(front := spool.read((start, _COUNTS.size))) < _COUNTS.size:
        raise damaged("it ends within its discretisation")
    length, order, horizon, regions, periods, steps, held, states, remainders = _COUNTS.unpack(
        front
    )
    shapes = [
        (regions, periods, held, 2),
        *((regions, steps, n, 2) for n in (states, states, remainders)),
    ]
    ends = np.cumsum([min(math.prod(shape), 2 * _MOST_NUMBERS) for shape in shapes])
    if (
        max(periods, steps) > MAX_SUBSTEPS
        or max(ends[-1], regions, held, states, remainders, length / 16) > _MOST_NUMBERS
    ):
        raise too_large()
    size = 4 * periods + 8 * int(ends[-1])
    content = unpacked(spool, (start + _COUNTS.size, length), size).read((0, size))
    if len(content) != size:
        raise damaged("its discretisation is not as long as it says")
    substeps = tuple(np.frombuffer(content, "<u4", periods).tolist())
    numbers = np.split(np.frombuffer(content[4 * periods :], "<f8"), ends[:-1])
    boxes = (each.reshape(shape) for each, shape in zip(numbers, shapes, strict=True))
    return Discretisation(order, substeps, horizon, *boxes), start + _COUNTS.size + length
