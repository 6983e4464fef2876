"""The checker's front door."""

import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import numpy as np

from netproof.arithmetic.binary32 import has_binary32_weights
from netproof.arithmetic.rounding import DEFAULT_FUNCTION_ERROR
from netproof.checker import tables as t
from netproof.checker.claim import Claim, claims
from netproof.checker.rule import new_work
from netproof.checker.steps import Tree, confirm, link_steps
from netproof.model import certificate as c
from netproof.model.network import Floats, Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic

MAX_DEPTH = 2000
_WEIGHTS_PER_SLICE = 2**27  # a slice of steps ends within a second or so, to notice Ctrl-C


class Rejected(Exception):
    """The certificate does not prove the claim."""


def check(
    network: Network,
    specification: Specification,
    certificate: c.Certificate,
    jobs: int = 1,
    function_error: Fraction = DEFAULT_FUNCTION_ERROR,
    deadline: float = np.inf,
) -> frozenset[Arithmetic]:
    """The arithmetics in which the certificate proves the claim.

    Raises `Rejected`, or `TimeoutError` once `time.monotonic()` passes the deadline.
    """
    if certificate.network_digest != network.digest:
        raise Rejected("it was made for another network")
    if certificate.specification_digest != specification.digest:
        raise Rejected("it was made for another specification")
    if (specification.inputs, specification.outputs) != (network.inputs, network.outputs):
        raise Rejected("the specification's sizes do not fit the network")
    proved = frozenset[Arithmetic]()
    for part in certificate.parts:
        arithmetics = frozenset(map(Arithmetic, part.arithmetics))
        if not arithmetics or len(part.proofs) != len(specification.regions):
            raise Rejected("it does not have one proof for each region")
        if Arithmetic.FLOAT32 in arithmetics:
            if network.float32_refusal or not has_binary32_weights(network):
                raise Rejected("it claims float32, which this model has no verdict for")
            if network.is_smooth and certificate.function_error < function_error:
                raise Rejected("it assumes a more accurate sigmoid or tanh than --function-error")
        regions = claims(network, specification, arithmetics, abs(certificate.function_error))
        for claim, proof in zip(regions, part.proofs, strict=True):
            _check_region(claim, proof, jobs, deadline)
        proved |= arithmetics
    if not proved:
        raise Rejected("it claims nothing")
    return proved


def _check_region(claim: Claim, proof: c.Proof, jobs: int, deadline: float) -> None:
    first = claim.first_cell()
    if not claim.stays_in_range(first):
        raise Rejected(f"values may overflow in region {claim.region.name}")
    tree, depth = lay_out(claim, proof)
    size = max(_WEIGHTS_PER_SLICE // (len(claim.net.weights) + 10_000), 16)
    slices = [range(len(tree.steps))[n : n + size] for n in range(0, len(tree.steps), size)]
    check_slice = partial(_check_slice, claim, proof, tree, first, depth, deadline)
    if jobs == 1 or len(slices) < 2:
        for steps in slices:
            check_slice(steps)
    else:
        with ThreadPoolExecutor(jobs) as threads:
            list(threads.map(check_slice, slices))


def _check_slice(
    claim: Claim, proof: c.Proof, tree: Tree, first: Floats, depth: int, end: float, steps: range
) -> None:
    cells, work = np.empty((depth + 1, *first.shape)), new_work(claim.net)
    start = steps.start
    while start < steps.stop:
        if time.monotonic() > end:
            raise TimeoutError
        cells[0] = first
        n, level = confirm(claim.net, claim.rows, tree, cells, work, start, steps.stop)
        if n == steps.stop:
            return
        from netproof.checker.exact import refutes_exactly  # gmpy2 is slow to import

        kind, case, _ = tree.steps[n].tolist()
        if kind != c.REFUTE_EXACTLY or not refutes_exactly(
            claim, cells[level], case, dict(proof.exact[tree.data[n]])
        ):
            raise Rejected(f"step {n} does not refute its case in region {claim.region.name}")
        start = n + 1


def lay_out(claim: Claim, proof: c.Proof) -> tuple[Tree, int]:
    """The tree and its depth. Kernels do not check indices, so every one is checked here."""

    def require(condition: object) -> None:
        if not np.all(np.asarray(condition)):
            raise Rejected(f"the proof for region {claim.region.name} is malformed")

    steps, indices = np.array(proof.steps, np.int32, order="C"), np.array(proof.indices, np.int32)
    numbers, hints = np.array(proof.numbers, np.float64), np.array(proof.hints, np.uint8, order="C")
    variables, cases = len(claim.net.units), len(claim.region.cases)
    require(steps.ndim == 2 and steps.shape[1] == 3)
    kind, target, entries = steps.T
    is_tighten, is_exact, is_float = kind == c.TIGHTEN, kind == c.REFUTE_EXACTLY, kind == c.REFUTE
    is_split = (kind == c.SPLIT_BELOW_FIRST) | (kind == c.SPLIT_ABOVE_FIRST)
    require(is_tighten | is_split | is_float | is_exact | (kind == c.FOCUS))
    lowest = np.where(kind == c.FOCUS, 0, c.EVERY_CASE)
    require(np.where(is_tighten | is_split, target == 0, (lowest <= target) & (target < cases)))
    rows = np.diff(claim.rows.case_starts).astype(np.int32)[target]
    require(np.where(is_float, (entries >= 0) & (entries <= variables + rows), entries == is_split))
    require(indices.shape == numbers.shape == (entries.sum(),))
    require(hints.shape == (is_tighten.sum(), c.hint_bytes(variables)))
    require(len(proof.exact) == is_exact.sum())
    require(indices >= np.repeat(np.int32(claim.network.inputs) * is_float, entries))
    require(indices < np.repeat(variables + rows * is_float, entries))
    require((np.abs(numbers) <= t.LARGEST) & ((indices < variables) | (numbers >= 0)))

    data = np.cumsum(entries, dtype=np.int64) - entries
    data[is_tighten], data[is_exact] = np.arange(len(hints)), np.arange(len(proof.exact))
    links, closed_at = np.zeros(len(steps), np.int64), np.full((cases, 2), -1, np.int64)
    depth = link_steps(steps, cases, links, closed_at, np.zeros((MAX_DEPTH, 3), np.int64))
    require(depth >= 0)
    return Tree(steps, indices, numbers, hints, data, links), depth
