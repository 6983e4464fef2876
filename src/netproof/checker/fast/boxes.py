"""The fast checker, on one box after another with the same cases and the same short proof.

This adds no arithmetic to the checker's, and so no error analysis. It saves reading the claim and
laying out the proof again for each box. Only the hints come from the search, and any are sound.
"""

from dataclasses import replace

import numpy as np

from netproof.checker.claim import Claim
from netproof.checker.fast import units as u
from netproof.checker.fast.check import lay_out
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.rule import new_work
from netproof.checker.fast.steps import confirm
from netproof.checker.fast.tables import fits_tables
from netproof.model import certificate as c
from netproof.model.maps import Floats, Numbers


def suits_boxes(claim: Claim) -> bool:
    """Each case must be one row of outputs, since a row with inputs depends on the box."""
    network, region = claim.network, claim.region
    return (
        fits_tables(network)
        and not (region.constraints or region.has_sets)
        and len(region.cases) > 0
        and all(len(case) == 1 and not case[0].inputs for case in region.cases)
        and FlatClaim.of(claim).has_modest_rows
    )


def short_proof(claim: Claim, hints: Numbers, by_range: bool) -> c.Proof:
    """`TIGHTEN`, then a refutation of each case: by the rule's own multipliers or, with
    `by_range`, by the outputs' ranges."""
    variables = claim.network.starts[-1]
    kind, number = (c.REFUTE_BY_RANGE, len(claim.network.widths)) if by_range else (c.REFUTE, 1)
    tighten = replace(c.one_step(variables, c.TIGHTEN), hints=np.array(hints, np.uint8, ndmin=2))
    cases = range(len(claim.region.cases))
    return c.join([tighten, *(c.one_step(variables, kind, n, [variables], number) for n in cases)])


@np.errstate(over="ignore")
def accepts_each(
    cases: Claim, lower: Floats, upper: Floats, hints: Numbers, by_range: bool
) -> Numbers:
    """Whether the short proof refutes every case on each box, for a claim that `suits_boxes`. The
    arrays have a row for each box, and the claim's own box plays no part."""
    claim, inputs = FlatClaim.of(cases), cases.network.inputs
    proof = short_proof(claim, np.zeros(c.hint_bytes(claim.network.starts[-1])), by_range)
    is_accepted = np.asarray((lower <= upper).all(axis=1))  # never true of NaN
    if claim.rounds_inputs:  # rounding is monotone
        lower = np.minimum(lower, lower.astype(np.float32))
        upper = np.maximum(upper, upper.astype(np.float32))
    net, rows, tree = claim.net, claim.wary_table, lay_out(claim, proof)[0]
    blank, work, steps = np.zeros((len(net.units), u.COLUMNS)), new_work(net), len(tree.steps)
    blank[inputs:, [u.LOWER, u.UPPER, u.ERROR]] = -np.inf, np.inf, np.inf
    for box in np.flatnonzero(is_accepted).tolist():
        cells, tree.hints[0] = blank[None].copy(), hints[box]
        cells[0, :inputs, u.LOWER], cells[0, :inputs, u.UPPER] = lower[box], upper[box]
        is_accepted[box] = confirm(net, rows, tree, cells, work, 0, steps)[0] == steps
    return is_accepted
