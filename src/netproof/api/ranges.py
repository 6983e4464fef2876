"""How far each output can go."""

from dataclasses import dataclass, replace
from fractions import Fraction

from netproof.api.caveats import assumes_function_error, caveats
from netproof.api.loading import ModelSource, SpecificationSource, Tensor, load_pair
from netproof.api.runtime_guard import Opinion, ask_onnxruntime
from netproof.api.settings import Number, Progress, arithmetics_for, search_options
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic

Ends = tuple[Fraction | None, ...]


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
    progress: Progress | None = None,
) -> Ranges:
    """Prove bounds on each output over the regions, and tighten them while the time lasts.

    The claim's conditions play no part, and may be left out. The settings are those of `verify`.
    """
    options = search_options(timeout, jobs, function_error, progress=progress)
    network, claim = load_pair(model, specification, tensor)
    wanted = _possible(arithmetic, network, claim)

    from netproof.model.specification import Row
    from netproof.verdicts.extents.gauges import Gauge
    from netproof.verdicts.extents.narrowing import Extent, extents
    from netproof.verdicts.warming import warm_up

    warm_up()
    names = tuple(f"y{i}" for i in range(network.outputs))
    rows = tuple(Row(((i, Fraction(1)),), (), Fraction(0), True) for i in range(network.outputs))
    gauges = [Gauge(region, rows) for region in claim.regions]
    objection, remarks = Opinion()
    if Arithmetic.FLOAT32 in wanted:
        objection, remarks = ask_onnxruntime(network, claim, options.function_error)
    if objection:
        options = replace(options, timeout=0)
    found = extents(network, gauges, frozenset(wanted), options)
    if objection:
        withheld = tuple(Extent(None, None, *row[2:]) for row in found.rows)
        found = found._replace(rows=withheld, is_finished=True, obstacle=objection)
    lower, upper, least, greatest = zip(*found.rows, strict=True)
    notes = [
        *caveats(network, replace(claim, after_head=False), wanted, options.function_error),
        *remarks,
    ]
    if None in lower + upper:
        notes.append(f"Some bounds could not be proved: {found.obstacle}.")
    error = options.function_error if assumes_function_error(network, wanted) else None
    ends = lower, upper, least, greatest
    return Ranges(wanted, names, *ends, found.is_finished, found.interrupted, error, tuple(notes))


def _possible(choice: str | None, network: Network, claim: Specification) -> tuple[Arithmetic, ...]:
    wanted = arithmetics_for(choice, network, claim)
    if Arithmetic.FLOAT32 not in wanted or not network.float32_refusal:
        return wanted
    if choice is None and Arithmetic.REAL in wanted:
        return (Arithmetic.REAL,)
    raise InputError(f"there is no float32 range: {network.float32_refusal}")
