"""Compiling or loading all kernels ahead of time. Otherwise each is, when it is first called."""

import functools
from fractions import Fraction
from functools import partial

import numpy as np

from netproof.checker.claim import claim_on, obligations
from netproof.checker.fast.check import check_proof
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.steps import confirm
from netproof.claims.problem import Problem
from netproof.formats.models import model_of
from netproof.jit import status
from netproof.jit.cache import is_cached
from netproof.model.certificate import Certificate
from netproof.model.maps import Dense
from netproof.model.network import Activation, Layer, Network
from netproof.model.specification import Region, Row, Specification
from netproof.model.verdict import Arithmetic
from netproof.search.cellwise.attack import descend
from netproof.search.cellwise.input_splitting import explore
from netproof.search.engine.strong_branching import choose_splits
from netproof.search.options import Options
from netproof.search.session import search


def is_compiled() -> bool:
    """Whether the kernels are in memory or in Numba's cache, so that no compiling is due."""
    return all(map(is_cached, (descend, explore, confirm, choose_splits)))


@functools.cache
def warm_up() -> None:
    """Compile or load the kernels, on a claim that takes a split and on its false twin."""
    hidden = Layer((0,), Dense(np.array([[1.0], [1.0]])), np.array([1.0, 0.0]), Activation.RELU)
    network = Network(1, (hidden, Layer((1,), Dense(np.array([[-1.0, 1.0]])), np.zeros(1))))
    rows = [Row(((0, Fraction(1)),), (), Fraction(limit, 4), strict=False) for limit in (5, 2)]
    regions = [Region("warm-up", (Fraction(-3),), (Fraction(2),), ((row,),)) for row in rows]
    status.in_use.set()
    if not is_compiled():
        _compile_batched(network, regions[0])
    for region in regions:
        problem = Problem.of(model_of(network), Specification(1, 1, (region,)))
        if search(problem, [Arithmetic.REAL], Options(), partial(_check, problem)).interrupted:
            raise KeyboardInterrupt


def _check(problem: Problem, certificate: Certificate, deadline: float) -> None:
    """Only to load the fast checker's kernels."""
    by_part = obligations(problem.network, problem.specification, certificate, Fraction(0))
    for claim, proof in by_part[certificate.parts[0]]:
        check_proof(FlatClaim.of(claim), proof, 1, deadline)


def _compile_batched(network: Network, region: Region) -> None:
    """Most searches never use these kernels, so once cached they are loaded only on demand."""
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
