"""Test real implementations against the reference order and the proved rounding budget."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from netproof.analyses.settings import Number, search_options
from netproof.checker.budget import rounding_budget
from netproof.claims.problem import Problem
from netproof.formats.wording.arithmetics import covered_runtimes, units_notes_of
from netproof.model.binary32 import Singles, run_reference
from netproof.model.errors import InputError, Unrunnable
from netproof.model.maps import Floats
from netproof.model.network import Network
from netproof.model.rounding import nearest_binary32
from netproof.runtimes.model import Evaluation, Model
from netproof.runtimes.onnxruntime.sessions import SETTINGS
from netproof.runtimes.tflite.graph import LITERT, MICRO, TITLES
from netproof.runtimes.tflite.runtime import on_runtime

SOFTMAX = " softmax"  # ends the name of a runtime, for its run of a final softmax alone
MOST_BOXES = 100
MOST_NUMBERS = 10**8  # in all the points together
_MOST_POINT_BUDGETS = 200  # for each implementation, at its largest differences


@dataclass(frozen=True)
class Agreement:
    """How one implementation's outputs stand to those of the reference order."""

    outputs: int
    differing: int  # outputs whose bits differ
    exceeding: int  # outputs that differ by more than is allowed
    difference: float  # the one that uses most of its allowance
    allowed: float  # there: twice the budget, as each side may be off by it
    point: tuple[float, ...]


@dataclass(frozen=True)
class Distance:
    """How far LiteRT's integer rules are from TFLite Micro's."""

    outputs: int
    differing: int
    codes: int  # the largest difference
    point: tuple[float, ...]  # where that is


@dataclass(frozen=True)
class Compared:
    points: int
    boxes: int  # how many of the specification's distinct boxes the points come from
    all_boxes: int
    budget_is_finite: bool  # False if overflow could not be ruled out
    agreements: dict[str, Agreement]  # for "native" or each .tflite runtime and, if asked, "c"
    by_default: Agreement | None = None  # of onnxruntime without the settings that float32 assumes
    apart: Distance | None = None  # for an integer model, if both of its runtimes are covered
    notes: tuple[str, ...] = ()


def compare(
    problem: Problem,
    *,
    points: int = 10_000,
    run_c: Callable[[Network, Singles], Singles] | None = None,
    function_error: Number | None = None,
) -> Compared:
    """Run the reference order and the model's runtimes on a grid over the regions' boxes.

    This is evidence that a runtime stays within the proved budget. It is not a proof.
    An integer model has no budget: each runtime must give exactly what our rules for it do.

    Args:
        points: about how many to run.
        run_c: what runs the exported C, if that is to be compared too.
        function_error: the assumed error of a binary32 sigmoid, exp or the like.

    Raises:
        InputError: a file or setting cannot be used, or the model does not compute in float32.
    """
    assumed = search_options(function_error=function_error).function_error
    model, network = problem.model, problem.network
    if model.float32_refusal:
        what = "integer rule" if model.is_integer else "rounding budget"
        raise InputError(f"there is no {what} to compare with: {model.float32_refusal}")
    most = MOST_NUMBERS // max(network.inputs, network.outputs)
    if not 1 <= points <= most:
        raise InputError(f"for this model, ask for between 1 and {most:,} points, not {points:,}")
    all_boxes = problem.specification.boxes
    boxes = all_boxes[:: -(-len(all_boxes) // MOST_BOXES)]
    grids = [grid(*box, -(-points // len(boxes))) for box in boxes]
    inputs = model.nearest_taken(np.concatenate(grids))
    outputs, missing = _native_runs(model, inputs)
    notes = (*missing, *units_notes_of(model))
    bare = Compared(len(inputs), len(boxes), len(all_boxes), True, {}, notes=notes)
    if model.is_integer:
        return _with_rules(bare, model, inputs, outputs, run_c)

    budgets = np.array([rounding_budget(network, *box, assumed).outputs for box in boxes])
    allowed = np.repeat(2 * budgets, list(map(len, grids)), axis=0)
    if run_c is not None:
        outputs["c"] = run_c(network, inputs)
    reference = run_reference(network, inputs)
    by_default = model.run_by_default(inputs) if model.assumptions & SETTINGS.keys() else None
    if network.is_quantised:  # on a box any code may be at a tie, but at a point few are
        runs = [y for y in (*outputs.values(), by_default) if y is not None]
        for n in {n for y in runs for n in _most_different(y, reference)}:
            x = tuple(map(Fraction, inputs[n].tolist()))
            allowed[n] = 2 * np.array(rounding_budget(network, x, x, assumed).outputs)
    agreements = {name: _agreement(inputs, reference, y, allowed) for name, y in outputs.items()}
    unset = None if by_default is None else _agreement(inputs, reference, by_default, allowed)
    is_finite = bool(np.isfinite(budgets).all())
    return replace(bare, budget_is_finite=is_finite, agreements=agreements, by_default=unset)


def _native_runs(model: Model, inputs: Singles) -> tuple[dict[str, Singles], list[str]]:
    """The outputs of each runtime that runs the model here, and why any other does not."""
    if not (covered := covered_runtimes([model])):
        return {"native": model.run(inputs, Evaluation.NATIVE)}, []
    outputs, causes = {}, []
    for name in covered:
        try:
            outputs[name] = _on(model, name).run(inputs, Evaluation.NATIVE)
        except Unrunnable as cause:
            causes.append(str(cause))
    if not outputs:
        raise InputError(f"there is nothing to compare with: {'; '.join(causes)}")
    return outputs, [f"{cause}. It is left out." for cause in causes]


def _on(model: Model, runtime: str) -> Model:
    return on_runtime([model], runtime)[0]


def _with_rules(
    bare: Compared,
    model: Model,
    inputs: Singles,
    outputs: dict[str, Singles],
    run_c: Callable[[Network, Singles], Singles] | None,
) -> Compared:
    """Each runtime against its own rules, and the exported C against TFLite Micro's. A final
    softmax that was cut off gets each runtime's own scores."""
    agreements = {}
    for name, scores in outputs.items():
        agreements[name] = _by_rules(own := _on(model, name), inputs, scores)
        if own.head and not own.runtime.ending_doubt(own) and own.softmax_of_scores.is_integer:
            y = own.softmax_of_scores.run(scores, Evaluation.NATIVE)
            agreements[name + SOFTMAX] = _by_rules(own.softmax_of_scores, scores, y, inputs)
    if run_c is not None:
        micro = _on(model, MICRO)
        agreements["c"] = _by_rules(micro, inputs, run_c(micro.network, inputs))
    has_both = len(covered_runtimes([model])) == len(TITLES)
    return replace(bare, agreements=agreements, apart=_apart(model, inputs) if has_both else None)


def _by_rules(
    model: Model, inputs: Singles, outputs: Singles, points: Singles | None = None
) -> Agreement:
    """Only LiteRT's softmax has any room, near a tie. `points` are what led to the inputs."""
    program, reference = model.network.program, run_reference(model.network, inputs)
    assert program is not None
    allowed, kernels = np.zeros(outputs.shape), program.kernels[0]
    for n in np.flatnonzero((outputs != reference).any(axis=1)).tolist():
        ends = program.bounds(program.quantise(inputs[n, :, None], kernels), kernels)
        low, high = (end[:, 0].astype(np.float64) for end in ends)
        allowed[n] = np.where(outputs[n] > reference[n], high - reference[n], reference[n] - low)
    return _agreement(inputs if points is None else points, reference, outputs, allowed)


def _apart(model: Model, inputs: Singles) -> Distance:
    assert model.network.program is not None
    micro, lite = (run_reference(_on(model, name).network, inputs) for name in (MICRO, LITERT))
    codes = np.rint(np.abs(micro - lite) / model.network.program.outputs.step)
    point = tuple(inputs[codes.max(axis=1).argmax()].tolist())
    return Distance(codes.size, int(np.count_nonzero(codes)), int(codes.max()), point)


def _most_different(outputs: Singles, reference: Singles) -> list[int]:
    gaps = np.abs(outputs - reference).max(axis=1)
    return list(np.argsort(-gaps)[: min(np.count_nonzero(gaps), _MOST_POINT_BUDGETS)])


def _agreement(inputs: Singles, reference: Singles, outputs: Singles, allowed: Floats) -> Agreement:
    both_nan = np.isnan(reference) & np.isnan(outputs)  # IEEE 754 leaves a NaN's bits open
    differs = (reference.view(np.uint32) != outputs.view(np.uint32)) & ~both_nan
    with np.errstate(all="ignore"):
        gap = np.abs(reference.astype(np.float64) - outputs)
        gap[np.isnan(gap)] = np.inf  # a finite budget also promises finite outputs
        gap[~differs & np.isinf(allowed)] = 0
        share = np.where(np.isinf(allowed) | (gap == 0), 0, gap / allowed)
    worst = np.unravel_index((share if share.any() else gap).argmax(), gap.shape)
    return Agreement(
        outputs=outputs.size,
        differing=int(differs.sum()),
        exceeding=int((gap > allowed).sum()),
        difference=float(gap[worst]),
        allowed=float(allowed[worst]),
        point=tuple(inputs[worst[0]].tolist()),
    )


_LIMITS = np.finfo(np.float32)
_TINY = np.array([0, 1, 0x7FFFFF, 0x800000], np.uint32).view(np.float32)  # 0, subnormals, normal


def grid(lower: Sequence[Fraction], upper: Sequence[Fraction], count: int) -> Singles:
    """About `count` points of the rounded box: its whole grid, or a fixed sample of a finer one.

    Each axis has its ends and their inner neighbours, whichever of the signed zeros and the
    extreme subnormals lie on it, and evenly spaced values.
    """
    ends = [[nearest_binary32(end) for end in side] for side in (lower, upper)]
    box = np.clip(ends, _LIMITS.min, _LIMITS.max).astype(np.float32)
    special = [_special_values(low, high) for low, high in box.T]
    fine = max(1, math.floor(count ** (1 / len(special)) + 1e-9))
    if fine >= 2 * max(map(len, special)):
        axes = [
            _distinct([*values, *np.linspace(low, high, fine - len(values) + 2)])
            for values, (low, high) in zip(special, box.T.tolist(), strict=True)
        ]
        return np.array(list(itertools.product(*axes)), np.float32)
    random = np.random.default_rng(0)
    spread = random.uniform(box[0].tolist(), box[1].tolist(), size=(count, len(special)))
    picked = np.stack([random.choice(values, count) for values in special], axis=1)
    is_picked = random.random(spread.shape) < np.linspace(1, 0, count)[:, None]
    return np.concatenate([box, np.where(is_picked, picked, spread.astype(np.float32))[2:]])


def _special_values(low: np.float32, high: np.float32) -> Singles:
    values = [low, high, np.nextafter(low, high), np.nextafter(high, low), *_TINY, *-_TINY]
    return _distinct([value for value in values if low <= value <= high])


def _distinct(values: Sequence[np.floating]) -> Singles:
    """By their bits, so that both zeros stay."""
    return np.unique(np.array(values, np.float32).view(np.uint32)).view(np.float32)
