"""A whole certificate: whether it is about this claim, and then each region's proof by one of the
two checkers. Only the door calls this."""

from collections.abc import Collection
from contextlib import suppress
from fractions import Fraction
from itertools import chain, islice

import numpy as np

from netproof.checker import walk
from netproof.checker.cell import first_cell, is_in_range, least_value
from netproof.checker.claim import Claim, Rejected, claims, obligations
from netproof.checker.rule import tightening_work
from netproof.jit.status import Thrift
from netproof.model import clock
from netproof.model.binary32 import has_binary32_weights
from netproof.model.certificate import RUN_CODES, Certificate, Malformed, Part, Steps
from netproof.model.clock import notice_time
from netproof.model.evidence import Decidable, Evidence
from netproof.model.maps import Floats, Numbers
from netproof.model.verdict import Arithmetic

_THRIFT = Thrift("netproof.checker.fast.steps", "confirm", is_separable=True)


def check(
    problem: Decidable,
    certificate: Certificate,
    parts: Collection[Part],
    function_error: Fraction,
    jobs: int = 1,
    deadline: float = np.inf,
    reference: bool = False,
) -> None:
    """Raises `Rejected` unless it is about the problem's rows, and these parts prove them."""
    by_part = obligations(problem.network, problem.specification, certificate, function_error)
    if Arithmetic.FLOAT32 in Evidence(certificate).proved:
        if problem.float32_refusal:
            raise Rejected("it claims float32, which this model has no verdict for")
        if not certificate.assumptions >= problem.assumptions:
            raise Rejected("it does not state what this model needs of integer kernels")
    work = 0.0
    for claim, proof in chain(*(by_part[part] for part in parts)):
        try:
            first = list(islice(proof.pieces(), 2))
            runs_codes = any((piece.steps[:, 0] == RUN_CODES).any() for piece in first)
            if reference or runs_codes or not (first and len(first[0].hints)):
                walk.check_proof(claim, proof, deadline, jobs)
                continue
            more = (
                len(first[0].hints) * tightening_work(claim.network) if len(first) == 1 else np.inf
            )
            if _THRIFT.affords(work, more) and _is_accepted(claim, proof, deadline):
                work += more
            else:
                _check_quickly(claim, proof, jobs, deadline)
        except Malformed:
            claim.require(False)


def _is_accepted(claim: Claim, proof: Steps, deadline: float) -> bool:
    """The two checkers round differently, so a short proof that fails here still goes to the other,
    and no verdict depends on which kernels are loaded."""
    with suppress(Rejected):
        walk.check_proof(claim, proof, deadline)
        return True
    return False


def _check_quickly(claim: Claim, proof: Steps, jobs: int, deadline: float) -> None:
    """The fast checker suits proofs that are made of hints, and hands back what it cannot judge."""
    with clock.paused():
        from netproof.checker.fast import check as fast
        from netproof.checker.fast.claim import FlatClaim
        from netproof.checker.fast.tables import fits_tables

    if fits_tables(claim.network):
        with suppress(fast.NotCellwise):
            return fast.check_proof(FlatClaim.of(claim), proof, jobs, deadline)
    walk.check_proof(claim, proof, deadline, jobs)


def accepts_boxes(
    problem: Decidable,
    arithmetics: frozenset[Arithmetic],
    function_error: Fraction,
    lower: Floats,
    upper: Floats,
    hints: Numbers,
    by_range: bool,
) -> Numbers:
    """Whether the cases of the one region are refuted on each box of [inputs, boxes], by the short
    proof that its hints give."""
    from netproof.checker.fast.boxes import accepts_each, suits_boxes

    (claim,) = claims(problem.network, problem.specification, arithmetics, function_error)
    if not (_has_verdict(problem, claim) and suits_boxes(claim)):
        return np.zeros(lower.shape[1], np.bool_)
    return accepts_each(claim, lower.T, upper.T, hints, by_range)


def interval_bounds(
    problem: Decidable, arithmetics: frozenset[Arithmetic], function_error: Fraction
) -> list[list[Fraction]] | None:
    """By region, the least value of each case's last row on the first cell, which interval bound
    propagation (IBP) gives. None if a value may be out of range."""
    found = []
    for claim in claims(problem.network, problem.specification, arithmetics, function_error):
        notice_time()
        if not (_has_verdict(problem, claim) and is_in_range(claim, cell := first_cell(claim))):
            return None
        found.append([least_value(claim, cell, case[-1]) for case in claim.region.cases])
    return found


def _has_verdict(problem: Decidable, claim: Claim) -> bool:
    is_refused = problem.float32_refusal or not has_binary32_weights(problem.network)
    return not (claim.is_rounded and is_refused)
