"""netproof radius"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from netproof.claims.numbers import number_text
from netproof.cli.options import (
    Arithmetics,
    Assume,
    FunctionError,
    Jobs,
    Json,
    Model,
    Runtime,
    Tensor,
)
from netproof.cli.output import print_json, say, warn
from netproof.cli.progress import progress
from netproof.cli.status import Status, status_of

if TYPE_CHECKING:
    from netproof.analyses.radius import Radius


def radius(
    model: Model,
    spec: Annotated[
        Path | None, Argument(metavar="SPEC", help="The points or regions to widen.")
    ] = None,
    point: Annotated[
        str | None, Option(metavar="X0,X1,...", help="In place of SPEC: the centre of a ball.")
    ] = None,
    label: Annotated[
        int | None,
        Option("--class", metavar="K", help="The ball's class; by default the one at its centre."),
    ] = None,
    domain: Annotated[
        tuple[str, str] | None,
        Option(metavar="LOW HIGH", help="The range of every input; by default SPEC's domain."),
    ] = None,
    limit: Annotated[str | None, Option(metavar="R", help="The largest radius to try.")] = None,
    precision: Annotated[str, Option(metavar="STEP", help="Try multiples of this.")] = "0.0001",
    arithmetic: Arithmetics = None,
    timeout: Annotated[float, Option(min=0, metavar="SECONDS", help="For each attempt.")] = 10,
    jobs: Jobs = 1,
    function_error: FunctionError = None,
    assume: Assume = None,
    runtime: Runtime = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Save the widest claim that was proved.")
    ] = None,
    as_json: Json = False,
    tensor: Tensor = None,
) -> Status:
    """Find how far the regions of SPEC, or a point, can be widened and still be proved.

    Every input moves by up to the radius at once, so a ball is a box. If SPEC is not proved as it
    stands, a negative radius tells how much narrower it must be. Exits as `verify` does for SPEC
    as it stands, or for the point alone.
    """
    from netproof.analyses.loading import load, require_inputs_spared
    from netproof.api import bounds as api
    from netproof.formats.files import write_atomically
    from netproof.formats.toml.writer import toml_text

    network = load(model, tensor, runtime)
    require_inputs_spared([out], model, network, spec)
    with progress("Widening") as update:
        found = api.radius(
            network,
            spec,
            point=None if point is None else point.strip("[]() ").replace(",", " ").split(),
            label=label,
            domain=domain,
            limit=limit,
            precision=precision,
            arithmetic=arithmetic,
            timeout=timeout,
            jobs=jobs,
            function_error=function_error,
            assume=assume,
            runtime=runtime,
            progress=update,
        )
    if as_json:
        print_json(_radius_json(found))
    else:
        _print_radius(found)
    if out and found.proved is None:
        warn(f"Nothing was proved, so {out} was not written.")
    elif out and found.proved is not None:
        write_atomically(out, toml_text(found.attempts[found.proved].specification).encode())
    return status_of(found.as_stated.verdict)


def _print_radius(found: "Radius") -> None:
    from netproof.cli.verdicts import as_printed, point_text, print_notes, print_regions
    from netproof.formats.wording.arithmetics import ArithmeticWords

    if found.proved is None:
        say("No radius was proved.")
    else:
        proof = found.attempts[found.proved]
        names = ArithmeticWords.of(proof.problem.models).names(proof.results)
        say(f"Radius {number_text(found.proved)} is proved ({names}).")
        if found.proved < 0:
            say("It is negative: the claim is proved only on regions that much narrower.")
        if found.at_limit:
            say("That reaches the limit, or fills the domain or an input's range.")
    undecided = [r for r, attempt in found.attempts.items() if attempt.verdict == "unknown"]
    if undecided:
        reasons = (result.reason for result in found.attempts[min(undecided)].results.values())
        say(f"Radius {number_text(min(undecided))} is undecided: {next(filter(None, reasons))}.")
    if found.refuted is not None and (example := found.attempts[found.refuted].counterexample):
        name = found.as_stated.specification.regions[example.region].name
        point = as_printed(found.attempts[found.refuted], example).input
        where = f"in {name}, at {point_text(point, found.as_stated.specification.naming)}"
        say(f"Radius {number_text(found.refuted)} is violated {where}.")
    if found.proved is not None:
        say()
        print_regions(found.attempts[found.proved].specification)
    print_notes(found.notes)


def _radius_json(found: "Radius") -> dict[str, object]:
    proved = () if found.proved is None else found.attempts[found.proved].specification.regions
    example = None if found.refuted is None else found.attempts[found.refuted].counterexample
    return {
        "proved": found.proved,
        "refuted": found.refuted,
        "arithmetics": list(found.as_stated.results),
        "at_limit": found.at_limit,
        "regions": [{"name": r.name, "lower": r.lower, "upper": r.upper} for r in proved],
        "counterexample": example and example.input,
        "interrupted": found.interrupted,
        "notes": found.notes,
    }
