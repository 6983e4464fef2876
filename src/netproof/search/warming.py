"""Compiling or loading kernels ahead of time. Otherwise each is, when it is first called."""

import functools
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from netproof.checker.claim import claim_on, obligations
from netproof.checker.fast.check import check_proof
from netproof.checker.fast.claim import FlatClaim
from netproof.claims.problem import Problem
from netproof.formats.models import model_of
from netproof.jit import status
from netproof.model.certificate import Certificate
from netproof.model.maps import Dense
from netproof.model.network import Activation, Layer, Network
from netproof.model.specification import Region, Row, Specification
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options
from netproof.search.session import search

_HIDDEN = Layer((0,), Dense(np.array([[1.0], [1.0]])), np.array([1.0, 0.0]), Activation.RELU)
_LAST = Layer((1,), Dense(np.array([[-1.0, 1.0]])), np.zeros(1))
_SPLIT, _FALSE = (
    Region(
        "warm-up",
        (Fraction(-3),),
        (Fraction(2),),
        ((Row(((0, Fraction(1)),), (), limit, strict=False),),),
    )
    for limit in (Fraction(5, 4), Fraction(1, 2))
)


@functools.cache
def load_common() -> None:
    """Those that nearly every search needs, on a claim that takes a split and on its false twin."""
    status.in_use.set()
    for region in _SPLIT, _FALSE:
        _search(_HIDDEN, region)


@functools.cache
def warm_up() -> None:
    """All of them, for an installer or a worker."""
    load_common()
    _search(
        replace(_HIDDEN, activation="quantise", parameters=np.array([0.125, 0, 99, 0, 0])), _SPLIT
    )
    _compile_batched(Network(1, (_HIDDEN, _LAST)), _SPLIT)


def _search(hidden: Layer, region: Region) -> None:
    problem = Problem.of(model_of(Network(1, (hidden, _LAST))), Specification(1, 1, (region,)))
    if search(problem, [Arithmetic.REAL], Options(), partial(_check, problem)).interrupted:
        raise KeyboardInterrupt


def _check(problem: Problem, certificate: Certificate, deadline: float) -> None:
    """Only to load the fast checker's kernels."""
    by_part = obligations(problem.network, problem.specification, certificate, Fraction(0))
    for claim, proof in by_part[certificate.parts[0]]:
        check_proof(FlatClaim.of(claim), proof, 1, deadline)


def _compile_batched(network: Network, region: Region) -> None:
    from netproof.search.batched.intermediate_bounds import ibp_bounds
    from netproof.search.engine.bounder import Bounder
    from netproof.search.engine.vectors import LANES

    claim = claim_on(network, region, Arithmetic)
    intermediate = ibp_bounds(claim, 0.0)
    bounder = Bounder(claim, intermediate.cell, intermediate.relaxed, 0.0)
    bounder.aim_at_cases([0])
    bounder.optimise()
    bounder.narrow(np.zeros((0, 4), np.int64))
    bounder.ascend()
    bounder.choose_splits(np.zeros((len(bounder.optimised), LANES, 2), np.int8), 0)
