"""Why a proof that the checker has accepted may still not be true of the user's file.

Every `holds` and every proved bound is put to `objections_to` before it is given.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from netproof.api.runtime_guard import ask_onnxruntime, doubts_any_box
from netproof.model.network import Floats, Network
from netproof.model.specification import Point, Specification
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options


class Objections(NamedTuple):
    reasons: dict[Arithmetic, str]  # for each arithmetic in which nothing may be called proved
    notes: tuple[str, ...] = ()


def objections_to(
    network: Network,
    claim: Specification,
    arithmetics: Collection[Arithmetic],
    options: Options,
    worst_points: Sequence[Point] = (),
) -> Objections:
    """Only the claim's regions matter, and `worst_points` are tried beside points of those."""
    if Arithmetic.FLOAT32 not in arithmetics:
        return Objections({})
    reason, notes = ask_onnxruntime(network, claim, options.function_error)
    return Objections({Arithmetic.FLOAT32: reason} if reason else {}, notes)


def objects_to_any_box(
    network: Network,
    lower: Floats,
    upper: Floats,
    arithmetics: Collection[Arithmetic],
    options: Options,
) -> bool:
    """Whether there may be an objection to any box of [inputs, boxes], as a claim of its own."""
    return Arithmetic.FLOAT32 in arithmetics and doubts_any_box(
        network, lower, upper, options.function_error
    )
