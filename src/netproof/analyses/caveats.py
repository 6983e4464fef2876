"""What users must be told with a verdict, so that they do not read more into it than it says."""

from collections.abc import Collection, Iterable, Iterator
from fractions import Fraction

import numpy as np

from netproof.claims.logic.orders import DEPTH, GAP
from netproof.claims.numbers import number_text
from netproof.claims.objections import assumptions_of
from netproof.claims.problem import Problem
from netproof.formats.wording.arithmetics import ArithmeticWords, runtime_notes, units_notes
from netproof.formats.wording.networks import approximated_layers, assumed_errors
from netproof.model.maps import Floats
from netproof.model.network import Activation, Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic, Assumption
from netproof.runtimes.assumptions import assumed_notes
from netproof.runtimes.model import Model

_ROUNDING = 2.0**-23  # a limit was rounded to binary32, and a claim's copy of it was not


def assumes_function_error(problem: Problem, arithmetics: Collection[Arithmetic]) -> bool:
    is_rounded = Arithmetic.FLOAT32 in problem.decidable(arithmetics)
    return is_rounded and bool(approximated_layers(problem.network))


def caveats(
    problem: Problem,
    arithmetics: Collection[Arithmetic],
    function_error: Fraction,
    granted: Iterable[Assumption] = Assumption,
) -> list[str]:
    """An assumption that was not `granted` has left no result to be noted."""
    specification, is_rounded = (
        problem.specification,
        Arithmetic.FLOAT32 in problem.decidable(arithmetics),
    )
    own = ArithmeticWords.of(problem.models).name(Arithmetic.FLOAT32)
    notes = [*runtime_notes(problem.models, problem.decidable(arithmetics))]
    notes += dict.fromkeys(note for model in problem.models for note in model.notes)
    notes += [*units_notes(problem.models), *specification.notes]
    notes += _on_endings(problem, is_rounded)
    if problem.float32_refusal:
        notes.append(f"There is no {own} verdict: {problem.float32_refusal}.")
    if specification.float32_query and set(arithmetics) == {Arithmetic.REAL}:
        notes.append("This result is over the reals, so it does not answer the float32 query.")
    if is_rounded and problem.graph and not specification.float32_query:
        how = "once" if own == Arithmetic.FLOAT32 else "and quantised"
        notes.append(
            f"In {own}, each value is rounded {how} as it enters the model. What the claim itself "
            "computes is exact."
        )
    elif is_rounded and not specification.float32_query and _names_inputs(specification):
        notes.append(
            f"A condition compares outputs with inputs. In {own} it takes the unrounded input, "
            "while the network sees that input rounded."
        )
    if assumes_function_error(problem, arithmetics):
        notes.append(
            f"The {own} result assumes that the runtime computes "
            f"{assumed_errors(problem.network, function_error)} (--function-error)."
        )
    notes += assumed_notes(assumptions_of(problem, arithmetics, function_error) & {*granted})
    return notes if problem.graph else notes + notes_on_limits(problem.model, specification)


def _on_endings(problem: Problem, is_rounded: bool) -> Iterator[str]:
    orders = problem.orders
    in_c = "" if problem.model.is_integer else ", as does exported C"
    for ending in dict.fromkeys(run.ending for run in orders.runs) if orders else ():
        yield (
            f"The claim is about the outputs of the model's final {ending.name}, with their ties. "
            f"By default `infer` gives the scores before it{in_c}."
        )
        if is_rounded and ending.softmax and not ending.quantiser:
            yield (
                f"A float32 proof assumes that the runtime's {ending.softmax} keeps two scores in "
                f"order if they are more than {GAP} apart and within {DEPTH} of the highest."
            )
    if problem.scores and (cut := problem.model.cut_ending):
        yield f"The claim is about the scores before the model's final {cut.name}."


def _names_inputs(claim: Specification) -> bool:
    return any(row.inputs for region in claim.regions for case in region.cases for row in case)


def notes_on_limits(model: Model, specification: Specification) -> list[str]:
    """On the first input that is wholly outside its limits or, failing that, partly outside."""
    if model.runtime.reads_file or (limits := _limits(model.network)) is None:
        return []
    lowest, highest = (limits + np.abs(limits) * [-_ROUNDING, _ROUNDING]).T
    notes: list[str] = []
    for region in specification.regions:
        low, high = np.array([region.lower, region.upper], np.float64)
        wholly, partly = (high < lowest) | (low > highest), (low < lowest) | (high > highest)
        if wholly.any() or (partly.any() and not notes):
            i = int(np.argmax(wholly if wholly.any() else partly))
            notes = [
                f"In '{region.name}', {specification.naming.input(i)} runs from "
                f"{number_text(region.lower[i])} to {number_text(region.upper[i])}, "
                f"{'wholly' if wholly.any() else 'partly'} outside "
                f"the model's limits of {limits[i, 0]:g} to {limits[i, 1]:g}, to which it is "
                "clamped. Claims about a .nnet file are in raw units; this one "
                f"{'is probably' if wholly.any() else 'may be'} in normalised units."
            ]
        if wholly.any():
            break
    return notes


def _limits(network: Network) -> Floats | None:
    """[inputs, 2], if the network begins by clamping each input."""
    first = network.layers[0]
    if first.activation != Activation.CLIP or first.units != network.inputs:
        return None
    rows = first.map.rows(np.arange(first.units))
    is_copy = np.array_equal(rows.owners, rows.columns) and len(rows.values) == first.units
    return (
        first.parameters if is_copy and (rows.values == 1).all() and not first.bias.any() else None
    )
