"""What the comment at the top of exported C says: where it is from, and what has been proved."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path

from netproof.analyses.verify import Verified
from netproof.claims.graph import ClaimGraph
from netproof.formats.reading import sha256_of
from netproof.formats.wording.networks import whole_input_notes
from netproof.formats.wording.rows import input_texts, requirement_text
from netproof.formats.wording.statements import meaning_of_primes, sections_of
from netproof.model.specification import NUMBERED, Specification
from netproof.runtimes.model import Model

_MOST_CLAIM_LINES = 1000
_WIDTH = 92
SIGNATURE = "Written by netproof."


def origin_of(source: object) -> list[str]:
    """Lines that name a file; none for an object in memory."""
    if not (isinstance(source, str | PathLike) and (path := Path(source)).is_file()):
        return []
    return [f"  from {path.name}", f"  whose SHA-256 is {sha256_of(path)}"]


def remarks_on(
    model: Model, verified: Verified | None, of_model: Sequence[str], of_claim: Sequence[str]
) -> Iterator[str]:
    """The last two are the origins of the model and of the claim."""
    if model.is_integer:
        yield f"{SIGNATURE} Its codes are those of TFLite Micro, for all input codes."
        yield from ["Each call starts from the reset state."] * bool(model.assumptions)
    elif model.network.is_quantised:
        yield f"{SIGNATURE} Its outputs are among those that a float32 verdict covers. Near a tie"
        yield "its integers may give the code beside that of `netproof infer`. They never saturate."
    else:
        yield f"{SIGNATURE} With contraction off (-ffp-contract=off), the outputs have the bits"
        yield "of `netproof infer --arithmetic ieee`. Subnormals must not be flushed to zero."
    if model.head:
        yield f"The outputs are the scores before the model's final {model.head}."
    yield from _whole_input_lines(model)
    yield from ("", f"Network digest: {model.digest}", *of_model, "")
    if verified is None:
        yield "No claim was verified for this file: see `netproof export --spec`."
        return
    problem, claim = verified.problem, verified.specification
    yield from (f"Specification digest: {claim.digest}", *of_claim, "")
    if model.is_integer:
        yield "This claim holds in these integers. The checker accepted its certificate."
    else:
        yield "This claim holds in binary32, for any order of the sums, with or without fused"
        yield "multiply-add, and every value stays finite. The checker accepted its certificate."
    numbered = "Inputs are x0, x1, ... and outputs y0, y1, ... " * (problem.names == NUMBERED)
    yield f"{numbered}Nothing is claimed outside the regions."
    for note in verified.notes:
        yield from textwrap.wrap(f"Note: {note}", _WIDTH)
    if problem.graph:
        lines = _statement_lines(problem.graph)
    else:  # the C gives the scores, and may give a tie that the model's argmax settles
        lines = _claim_lines(problem.orders.with_ties_won(claim) if problem.orders else claim)
    yield from islice(lines, _MOST_CLAIM_LINES)
    if next(lines, None) is not None:
        yield "... `netproof show` prints the rest."


def _whole_input_lines(model: Model) -> Iterator[str]:
    """The C takes floats, and a caller needs the number of every category."""
    for note in whole_input_notes(model):
        yield from textwrap.wrap(note, _WIDTH)
    if model.whole_inputs:
        yield "They are given as floats. At other values the outputs are not the model's."
    for place, whole in model.whole_inputs.items():
        yield from (f"  x{place} = {n} for {name}" for n, name in enumerate(whole.categories))


def _statement_lines(graph: ClaimGraph) -> Iterator[str]:
    yield from meaning_of_primes(graph.statement)
    for title, lists in sections_of(graph.statement):
        yield from ("", f"{title}:")
        for heading, lines in lists:
            yield from (f"  {heading}", *(f"    {line}" for line in lines))


def _claim_lines(claim: Specification) -> Iterator[str]:
    for region in claim.regions:
        yield ""
        yield f"In {region.name}, where"
        yield from (f"    {text}" for text in input_texts(region, claim.naming))
        yield "it is true that"
        yield from (f"    {requirement_text(case, claim.naming)}" for case in region.cases)
