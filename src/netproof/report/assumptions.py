"""What a result in binary32 takes for granted, in the words that stand beside it."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.logic.orders import DEPTH, GAP, Orders
from netproof.formats.wording.networks import approximated_layers, assumed_errors
from netproof.model.network import Network
from netproof.model.verdict import Assumption
from netproof.runtimes.onnxruntime.sessions import SETTINGS


class AssumedFact(NamedTuple):
    what: str  # to follow "This assumes"
    flag: str | None = None  # its name after `--assume`, if it needs one
    setting: str | None = None  # that makes onnxruntime meet it


def flagged(assumptions: Iterable[Assumption]) -> list[AssumedFact]:
    return [AssumedFact(each, each.flag, SETTINGS.get(each)) for each in sorted(assumptions)]


def stated_in(notes: Iterable[str]) -> Iterator[AssumedFact]:
    """Those without a flag, for a result that has them only among its notes."""
    for note in notes:
        if what := note.partition(" assumes that ")[2]:
            yield AssumedFact(f"that {what.removesuffix('.')}")


def assumed(
    network: Network,
    assumptions: Iterable[Assumption],
    function_error: Fraction | None,
    orders: Orders | None = None,
) -> list[AssumedFact]:
    """The function error is listed only if the network has a function that it is about, and the
    order of a final softmax only for a claim that `orders` its outputs."""
    found = flagged(assumptions)
    if function_error is not None and approximated_layers(network):
        errors = assumed_errors(network, function_error)
        found.append(AssumedFact(f"that the runtime computes {errors}"))
    runs = orders.runs if orders else ()
    for name in dict.fromkeys(r.ending.softmax for r in runs if not r.ending.quantiser):
        if name:
            apart = f"more than {GAP} apart and within {DEPTH} of the highest"
            found.append(
                AssumedFact(f"that the runtime's {name} keeps in order two scores {apart}")
            )
    return found
