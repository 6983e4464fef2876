"""How far each output can go."""

from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction

from netproof.api.caveats import assumes_function_error, caveats
from netproof.api.claims import stated
from netproof.api.loading import (
    ModelSource,
    SpecificationSource,
    Tensor,
    load_for,
    load_problem,
    read_claim,
)
from netproof.api.objections import objections_to
from netproof.api.settings import Assumed, Number, Progress, arithmetics_for, search_options
from netproof.formats.claims.compiler import linear_specification
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options
from netproof.verdicts.extents.gaps import PRECISION, Aim
from netproof.verdicts.extents.gauges import Gauge
from netproof.verdicts.extents.narrowing import Extent, Extents, extents
from netproof.verdicts.extents.watches import Watch, watch, watch_outputs, watching
from netproof.verdicts.warming import warm_up

Ends = tuple[Fraction | None, ...]
_OVER_STEPS = 2.0**-10  # of a value's width


@dataclass(frozen=True)
class Ranges:
    """An entry for each name. The bounds hold on every region, in each of the arithmetics."""

    arithmetics: tuple[Arithmetic, ...]
    names: tuple[str, ...]
    lower: Ends  # proved; None where no bound could be
    upper: Ends
    least_seen: Ends  # at some point of the regions; None if there was no finite value
    greatest_seen: Ends
    finished: bool  # whether more time would be of no use
    interrupted: bool
    function_error: Fraction | None  # None if no bound depends on it
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        """Whether every bound was proved."""
        return None not in self.lower + self.upper


def ranges(
    model: ModelSource,
    specification: SpecificationSource,
    *,
    tensor: Tensor = None,
    arithmetic: str | None = None,
    timeout: float | None = 60,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    progress: Progress | None = None,
) -> Ranges:
    """Prove bounds on each output over the regions, and tighten them while the time lasts.

    The claim's conditions play no part, and may be left out. A loop also has bounds on its state,
    over all its steps, and a pair on the change of each output. The settings are those of `verify`.
    """
    options = search_options(timeout, jobs, function_error, progress=progress, assume=assume)
    watches = _watches(model, specification, tensor)
    network, regions = watches[0].graph, tuple(gauge.region for gauge in watches[0].gauges)
    claim = Specification(network.inputs, network.outputs, regions)
    wanted = _possible(arithmetic, network, claim)
    warm_up()
    objections, remarks = objections_to(network, claim, wanted, options)
    objection = next(iter(objections.values()), None)
    if objection or options.timeout:
        options = replace(
            options, timeout=0 if objection else (options.timeout or 0) / len(watches)
        )
    by_name, outcomes = defaultdict[str, list[Extent]](list), list[Extents]()
    for graph, gauges, labels in watches:
        is_stopped = any(found.interrupted for found in outcomes)
        own = replace(options, timeout=0) if is_stopped else options
        outcomes.append(_extents(graph, gauges, labels, wanted, own))
        for (name, _), row in zip(labels, outcomes[-1].rows, strict=True):
            by_name[name].append(Extent(None, None, *row[2:]) if objection else row)
    lower, upper, least, greatest = zip(*map(_hull, by_name.values()), strict=True)
    notes = [*caveats(network, claim, wanted, options.function_error), *remarks]
    if None in lower + upper:
        notes.append(f"Some bounds could not be proved: {objection or outcomes[0].obstacle}.")
    return Ranges(
        wanted,
        tuple(by_name),
        *(lower, upper, least, greatest),
        bool(objection) or all(found.is_finished for found in outcomes),
        any(found.interrupted for found in outcomes),
        options.function_error if assumes_function_error(network, wanted) else None,
        tuple(notes),
    )


def _watches(model: ModelSource, specification: SpecificationSource, tensor: Tensor) -> list[Watch]:
    """One for all the regions of a linear claim, and otherwise one for each."""
    claim = read_claim(specification, needs_claim=False)
    if isinstance(claim, Specification):
        bare = replace(claim, regions=tuple(replace(r, cases=()) for r in claim.regions))
        return [watch_outputs(load_problem(model, bare, tensor)[0], claim)]
    statement, models = stated(claim, load_for(claim, model, tensor))
    with claim.naming():
        if statement.is_forever:
            raise InputError('steps: a range needs a number of steps, not "forever"')
        if linear := linear_specification(watching(statement)):
            return [watch_outputs(models[0], linear)]
        return [watch(statement, part, models) for part in statement.parts]


def _extents(
    network: Network,
    gauges: list[Gauge],
    labels: list[tuple[str, int]],
    wanted: tuple[Arithmetic, ...],
    options: Options,
) -> Extents:
    """Only the extremes over all steps are asked for, so a loop's steps need less precision."""
    names = {name: kind for kind, name in enumerate(dict(labels))}
    precision = PRECISION if len(names) == len(labels) else _OVER_STEPS
    aim = Aim(precision, [names[name] for name, _ in labels], is_joint=True)
    return extents(network, gauges, frozenset(wanted), options, aim)


def _hull(rows: list[Extent]) -> Extent:
    lower, upper, least, greatest = (
        [x for x in c if x is not None] for c in zip(*rows, strict=True)
    )
    return Extent(
        min(lower) if len(lower) == len(rows) else None,
        max(upper) if len(upper) == len(rows) else None,
        min(least, default=None),
        max(greatest, default=None),
    )


def _possible(choice: str | None, network: Network, claim: Specification) -> tuple[Arithmetic, ...]:
    wanted = arithmetics_for(choice, network, claim)
    if Arithmetic.FLOAT32 not in wanted or not network.float32_refusal:
        return wanted
    if choice is None and Arithmetic.REAL in wanted:
        return (Arithmetic.REAL,)
    raise InputError(f"there is no float32 range: {network.float32_refusal}")
