"""A specification in plain words."""

import re
from collections.abc import Sequence
from fractions import Fraction

from netproof.cli.output import say
from netproof.formats.numbers import approximate
from netproof.formats.wording import claim_texts, input_texts
from netproof.model.specification import Specification

_MOST_SHOWN = 12
_LONG_RATIO = re.compile(r"-?\b[0-9]+/[0-9]{5,}")


def print_regions(specification: Specification, everything: bool = False) -> None:
    most = None if everything else _MOST_SHOWN
    for region in specification.regions[:most]:
        say(f"{region.name}:")
        _print_list("wherever", list(input_texts(region)), most)
        _print_list("always", claim_texts(region, specification.outputs), most)
    if most and (hidden := len(specification.regions) - most) > 0:
        say(f"and {hidden:,} more regions")


def _print_list(heading: str, lines: Sequence[str], most: int | None) -> None:
    for number, line in enumerate(lines[:most]):
        say(f"  {'and' if number else heading:>8}  {_LONG_RATIO.sub(_with_decimal, line)}")
    if most and len(lines) > most:
        say(f"  {'and':>8}  {len(lines) - most:,} more")


def _with_decimal(ratio: re.Match[str]) -> str:
    return f"{ratio[0]} (about {approximate(Fraction(ratio[0]), 9)})"
