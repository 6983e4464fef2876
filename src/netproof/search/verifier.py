"""From a network and a specification to checked verdicts."""

import dataclasses
import functools
import math
import time
from collections.abc import Collection
from fractions import Fraction

import numpy as np

from netproof.arithmetic.compiled import is_cached
from netproof.arithmetic.rounding import nearest_binary32
from netproof.checker.check import Rejected, check
from netproof.checker.steps import confirm
from netproof.model.certificate import Certificate, Part
from netproof.model.errors import InputError
from netproof.model.network import Activation, Layer, Network
from netproof.model.specification import Region, Row, Specification
from netproof.model.verdict import Arithmetic, Counterexample, Result, Verdict
from netproof.model.verification import Verification
from netproof.search.attack import descend
from netproof.search.goals import Findings
from netproof.search.input_splitting import explore
from netproof.search.options import Options
from netproof.search.prover import TIME_RAN_OUT, Impasse, Prover

_REAL, _FLOAT32 = Arithmetic.REAL, Arithmetic.FLOAT32


def verify(
    network: Network,
    specification: Specification,
    arithmetics: Collection[Arithmetic],
    options: Options = Options(),  # noqa: B008  (it is frozen)
) -> Verification:
    """`holds` is given only after the checker has accepted the certificate."""
    began = time.monotonic()
    session = _Session(network, specification, options, began)
    wanted, interrupted = [a for a in Arithmetic if a in arithmetics], False
    try:
        session.decide(frozenset(wanted))
    except TimeoutError:
        session.give_up(wanted, TIME_RAN_OUT)
    except BaseException as error:
        if not _is_interrupt(error):
            raise
        session.give_up(wanted, "interrupted")
        interrupted = True
    return Verification(
        {arithmetic: session.results[arithmetic] for arithmetic in wanted},
        session.certificate(session.parts) if session.parts else None,
        sum(prover.cells for prover in session.provers),
        time.monotonic() - began - session.check_seconds,
        session.check_seconds,
        interrupted,
        session.empty_regions,
    )


def _is_interrupt(error: BaseException | None) -> bool:
    """Native code that Ctrl-C catches midway, such as the import of HiGHS, wraps it in an error."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


class _Session:
    def __init__(
        self, network: Network, specification: Specification, options: Options, began: float
    ) -> None:
        self._network, self._specification, self._options = network, specification, options
        self._deadline = math.inf if options.timeout is None else began + options.timeout
        self._shares: dict[Arithmetic, Prover] = {}
        self.results: dict[Arithmetic, Result] = {}
        self.parts: list[Part] = []
        self.provers: list[Prover] = []
        self.check_seconds = 0.0
        self.empty_regions: tuple[int, ...] = ()

    def decide(self, wanted: frozenset[Arithmetic]) -> None:
        self.empty_regions = find_empty_regions(self._specification, self._deadline)
        if self._network.float32_refusal:
            self.results[_FLOAT32] = Result(Verdict.UNKNOWN, reason=self._network.float32_refusal)
        # One proof usually serves both arithmetics; what it leaves open is tried alone.
        if len(wanted - self.results.keys()) == 2:
            self._attempt(wanted)
        if _REAL in wanted - self.results.keys():
            self.give_up([_REAL], self._attempt(frozenset([_REAL])))
        if _FLOAT32 in wanted - self.results.keys():
            reason = self._attempt(frozenset([_FLOAT32]))
            if not self.results.keys() & {_REAL, _FLOAT32}:
                # Rounding blocked the proof here, but the claim may plainly fail elsewhere.
                self._attempt(frozenset([_REAL]), wants_proof=False)
            self.give_up([_FLOAT32], reason)

    def give_up(self, arithmetics: Collection[Arithmetic], reason: str) -> None:
        for arithmetic in set(arithmetics) - self.results.keys():
            share = self._shares[arithmetic].proved_share if arithmetic in self._shares else 0.0
            self.results[arithmetic] = Result(Verdict.UNKNOWN, reason=reason, proved_share=share)

    def certificate(self, parts: list[Part]) -> Certificate:
        digests = self._network.digest, self._specification.digest
        return Certificate(*digests, tuple(parts), self._options.function_error)

    def _attempt(self, arithmetics: frozenset[Arithmetic], wants_proof: bool = True) -> str:
        """Record what can be decided. Returns the reason for what cannot."""
        prover = Prover(
            self._network, self._specification, arithmetics, self._options, self._deadline
        )
        self.provers.append(prover)
        self._shares |= dict.fromkeys(arithmetics, prover)
        outcome = prover.run()
        if outcome.proofs is not None:
            return self._check(Part(arithmetics, outcome.proofs)) if wants_proof else ""
        self._accept(outcome.findings)
        if outcome.impasse and arithmetics == {_FLOAT32}:
            self._hunt(outcome.impasse)
        if outcome.reason == TIME_RAN_OUT and wants_proof:
            raise TimeoutError
        return outcome.reason

    def _accept(self, findings: Findings) -> None:
        for arithmetic, found in findings.items():
            is_query = arithmetic is _FLOAT32 and self._specification.float32_query
            counterexample = self._at_rounded_point(found) if is_query else found
            if counterexample is None:
                continue
            earlier = self.results.get(arithmetic)
            if earlier and earlier.verdict is Verdict.HOLDS:
                raise AssertionError(f"a counterexample contradicts a {arithmetic} certificate")
            self.results[arithmetic] = Result(Verdict.VIOLATED, counterexample)

    def _at_rounded_point(self, found: Counterexample) -> Counterexample | None:
        """A float32 query is about binary32 inputs, so its rows must be met by the rounding."""
        region = self._specification.regions[found.region]
        rounded = list(map(nearest_binary32, found.input))
        if not all(map(math.isfinite, rounded)):
            return None
        x = tuple(map(Fraction, rounded))
        y = [value for value in found.output if isinstance(value, Fraction)]
        is_unsafe = len(y) < len(found.output) or region.is_unsafe(x, y)
        return dataclasses.replace(found, input=x) if region.contains(x) and is_unsafe else None

    def _hunt(self, impasse: Impasse) -> None:
        from netproof.search.rounding_hunt import hunt

        if found := hunt(impasse.claim, impasse.box, impasse.point, self._deadline):
            self._accept({_FLOAT32: dataclasses.replace(found, region=impasse.region)})

    def _check(self, part: Part) -> str:
        began, certificate = time.monotonic(), self.certificate([part])
        try:
            settings = self._options.jobs, self._options.function_error, self._deadline
            proved = check(self._network, self._specification, certificate, *settings)
        except Rejected as rejection:
            return f"the checker rejected the search's proof: {rejection}"
        finally:
            self.check_seconds += time.monotonic() - began
        self.parts.append(part)
        self.results |= dict.fromkeys(proved, Result(Verdict.HOLDS))
        return ""


def find_empty_regions(specification: Specification, deadline: float) -> tuple[int, ...]:
    """Any claim holds on an empty region. Only a disjunct among others can be meant that way."""
    regions = specification.regions
    if not any(region.constraints for region in regions):
        return ()
    from netproof.search.exact_programme import point_within

    empty = tuple(
        n for n, r in enumerate(regions) if not point_within(r, r.lower, r.upper, deadline)
    )
    if empty and (len(empty) == len(regions) or not specification.disjuncts):
        raise InputError(f"'{regions[empty[0]].name}' is empty: no point meets its constraints")
    return empty


def is_compiled() -> bool:
    """Whether the kernels are in memory or in Numba's cache, so that no compiling is due."""
    return all(map(is_cached, (descend, explore, confirm)))


@functools.cache
def warm_up() -> None:
    """Compile or load the kernels, on a claim that takes a split and on its false twin."""
    hidden = Layer((0,), np.array([[1.0], [1.0]]), np.array([1.0, 0.0]), Activation.RELU)
    network = Network(1, (hidden, Layer((1,), np.array([[-1.0, 1.0]]), np.zeros(1))))
    for limit in (Fraction(5, 4), Fraction(1, 2)):
        row = Row(((0, Fraction(1)),), (), limit, strict=False)
        region = Region("warm-up", (Fraction(-3),), (Fraction(2),), ((row,),))
        if verify(network, Specification(1, 1, (region,)), [_REAL]).interrupted:
            raise KeyboardInterrupt
