"""What a result in binary32 takes for granted, in the words that stand beside it."""

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from netproof.formats.network_wording import assumed_errors
from netproof.formats.runtime import SETTINGS
from netproof.model.network import Network
from netproof.model.verdict import Assumption


class Assumed(NamedTuple):
    what: str  # to follow "This assumes"
    flag: str | None = None  # its name after `--assume`, if it needs one
    setting: str | None = None  # that makes onnxruntime meet it


def assumed(
    network: Network, assumptions: Iterable[Assumption], function_error: Fraction | None
) -> list[Assumed]:
    """The function error is listed only if the network has a function that it is about."""
    found = [Assumed(each, each.flag, SETTINGS.get(each)) for each in sorted(assumptions)]
    if function_error is not None and network.is_smooth:
        errors = assumed_errors(network, function_error)
        found.append(Assumed(f"that the runtime computes {errors}"))
    return found
