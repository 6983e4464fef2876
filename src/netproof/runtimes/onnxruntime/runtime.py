"""onnxruntime as a model's runtime: the check of our reading, and what it may break.

The bounds on each kernel's operands take the earlier kernels to be exact, which follows for each in
turn. `PairedProducts` says which products form a pair.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from netproof.checker.budget import claim_on_box, tight_cell
from netproof.checker.cell import Cell, first_cell, is_in_range
from netproof.lowering.places import PairedProducts
from netproof.model.binary32 import Singles
from netproof.model.errors import Unrunnable
from netproof.model.evidence import Granted, Objections
from netproof.model.maps import NOTHING, Numbers
from netproof.model.network import Network
from netproof.model.rounding import DEFAULT_FUNCTION_ERROR
from netproof.model.specification import Ends, hull_of
from netproof.model.verdict import Arithmetic, Assumption
from netproof.runtimes.comparison import Computed, first_difference
from netproof.runtimes.model import UNCHECKED, Model, Runtime
from netproof.runtimes.onnxruntime import tensors
from netproof.runtimes.onnxruntime.sessions import SETTINGS, Session, run_model

_FLOAT32, _EXACT_SUMS = Arithmetic.FLOAT32, Assumption.EXACT_INTEGER_SUMS
Sums = Sequence[PairedProducts]
_MOST_CELLS, _MOST_WORK = 512, 2**26  # for one claim; the work is in multiplications
_MOST_HALVED_INPUTS = 8  # with more, halving a box gains too little
_CHUNK = 2**20  # pairs times places


@dataclass(frozen=True, eq=False)
class OnnxRuntime(Runtime):
    file: tensors.OnnxFile
    name = "onnxruntime"

    def run(self, row: Numbers, assumed: frozenset[Assumption]) -> tuple[Numbers, Numbers]:
        return run_model(self.file.content, row, assumed, self.file.ends)

    def assumptions_on(
        self, model: Model, boxes: tuple[Ends, ...] | None, function_error: Fraction
    ) -> frozenset[Assumption]:
        if _EXACT_SUMS in model.assumptions and _sums_fit(self.file, model, boxes, function_error):
            return model.assumptions - {_EXACT_SUMS}
        return model.assumptions

    def with_softmax(self, model: Model) -> Model:
        from netproof.runtimes.onnxruntime.softmax import with_softmax

        return with_softmax(model)

    def softmax_of_scores(self, model: Model) -> Model:
        from netproof.runtimes.onnxruntime.softmax import softmax_of_scores

        return softmax_of_scores(model)

    def ending_doubt(self, model: Model) -> str | None:
        from netproof.runtimes.onnxruntime.softmax import kernel_doubt

        return kernel_doubt(model)

    def check_reading(
        self, model: Model, points: Singles, arithmetics: Collection[Arithmetic], granted: Granted
    ) -> Objections:
        """A misreading withholds both verdicts, and a fault of the optimiser only float32."""
        points = model.nearest_taken(points)
        unchecked, error = list(arithmetics), max(granted.function_error, DEFAULT_FUNCTION_ERROR)
        try:
            written = tensors.as_written(self.file, points, _EXACT_SUMS in model.assumptions)
            if fault := self._difference(model, written, points, error):
                return Objections(dict.fromkeys(Arithmetic, f"onnxruntime gives {fault}"))
            unchecked = [a for a in unchecked if a is _FLOAT32 and not model.float32_refusal]
            passed = written if error == granted.function_error else None
            if unchecked and (fault := self._once_optimised(model, points, granted, passed)):
                return Objections({_FLOAT32: fault})
        except Unrunnable as failure:
            try:
                session = Session(self.file.content, [SETTINGS[a] for a in granted.assume])
                session.run(points[0], self.file.ends)
            except Unrunnable as cause:  # no session runs the file, so none contradicts the verdict
                return Objections({}, (f"{UNCHECKED}: {cause}.",))
            reason = f"its reading could not be checked: {failure}"
            return Objections(dict.fromkeys(unchecked, reason))
        return Objections({})

    def _once_optimised(
        self, model: Model, points: Singles, granted: Granted, passed: Computed | None
    ) -> str | None:
        """Values that have `passed` already need no second comparison."""
        is_quantised = model.network.is_quantised
        for trace in tensors.optimised(self.file, points, granted.assume, is_quantised):
            if unknown := tensors.unknown_operators(trace, granted.assume):
                return (
                    f"onnxruntime rewrites the model with {unknown[0]}, for whose rounding we have "
                    "no budget"
                )
            if passed and trace.repeats(passed):
                continue
            if fault := self._difference(model, trace, points, granted.function_error):
                return f"with its default optimisations, onnxruntime gives {fault}"
        return None

    def _difference(
        self, model: Model, trace: Computed, points: Singles, error: Fraction
    ) -> str | None:
        read, is_one_row = self.file.tensors_read, self.file.is_one_row
        return first_difference(model.network, read, trace, points, error, is_one_row)


def file_of(model: Model) -> tensors.OnnxFile | None:
    """None if the model was not read from ONNX."""
    return model.runtime.file if isinstance(model.runtime, OnnxRuntime) else None


@lru_cache(maxsize=4)
def _sums_fit(
    file: tensors.OnnxFile, model: Model, boxes: tuple[Ends, ...] | None, error: Fraction
) -> bool:
    sums = file.paired_products
    return sums is not None and not may_saturate(model.network, sums, boxes, error)


@np.errstate(all="ignore")
def may_saturate(
    network: Network, sums: Sums, boxes: Sequence[Ends] | None, error: Fraction
) -> bool:
    """Whether that cannot be ruled out on every box of inputs, or with None on all inputs.

    It tries the hull of the boxes, then each box, then halves of those.
    """
    if _all_fit(sums, None):
        return False
    if not boxes:
        return boxes is None
    if boxes[1:] and _is_exact_on(network, sums, hull_of(boxes), error):
        return False
    waiting = [(box, 0) for box in boxes]
    for _ in range(len(boxes) + min(_MOST_CELLS, _MOST_WORK // network.products)):
        (lower, upper), depth = waiting.pop()
        if not _is_exact_on(network, sums, (lower, upper), error):
            varying = [i for i in range(network.inputs) if lower[i] < upper[i]]
            centre = tuple((a + b) / 2 for a, b in zip(lower, upper, strict=True))
            is_few = 0 < len(varying) <= _MOST_HALVED_INPUTS
            if not (is_few and _is_exact_on(network, sums, (centre, centre), error)):
                return True
            i = varying[depth % len(varying)]
            below, above = ((*end[:i], centre[i], *end[i + 1 :]) for end in (upper, lower))
            waiting += [((lower, below), depth + 1), ((above, upper), depth + 1)]
        if not waiting:
            return False
    return True


def _is_exact_on(network: Network, sums: Sums, box: Ends, error: Fraction) -> bool:
    claim = claim_on_box(network, *box, error)
    cells = (bound(claim) for bound in (first_cell, tight_cell))
    return any(_all_fit(sums, c) for c in cells if c is not None and is_in_range(claim, c))


def _all_fit(sums: Sums, cell: Cell | None) -> bool:
    return all(_pairs_fit(products, cell) for products in sums)


def _pairs_fit(products: PairedProducts, cell: Cell | None) -> bool:
    """First with each term's range over all places, and then place by place for the pairs that
    are left. Codes and their products are small whole numbers, so all of it is exact."""
    weights = _in_pairs(products.weights.astype(np.int32), 2)  # [groups, sums, pairs, 2]
    least, most = (_in_pairs(codes, 1) for codes in _code_ranges(products, cell))
    overall = least.min(axis=-1)[:, None], most.max(axis=-1)[:, None]
    suspects = np.argwhere(_may_pass_16_bits(weights, *overall, 3))
    for start in range(0, len(suspects), size := max(_CHUNK // least.shape[-1], 1)):
        group, own, pair = suspects[start : start + size].T
        ranges = least[group, pair], most[group, pair]
        if _may_pass_16_bits(weights[group, own, pair, :, None], *ranges, 1).any():
            return False
    return True


def _in_pairs(terms: Numbers, axis: int) -> Numbers:
    """That axis becomes [pairs, 2]. An odd term is paired with a zero."""
    pads = [(0, terms.shape[n] % 2 * (n == axis)) for n in range(terms.ndim)]
    return np.pad(terms, pads).reshape(*terms.shape[:axis], -1, 2, *terms.shape[axis + 1 :])


def _may_pass_16_bits(weights: Numbers, least: Numbers, most: Numbers, axis: int) -> Numbers:
    ends = weights * least, weights * most
    low, high = np.minimum(*ends).sum(axis), np.maximum(*ends).sum(axis)
    return np.asarray((low < -(2**15)) | (high >= 2**15))


def _code_ranges(products: PairedProducts, cell: Cell | None) -> Iterator[Numbers]:
    """The least uint8 codes, then the greatest: [groups, terms, places]."""
    variables, zero = products.operands, products.zero
    for values, end in (cell and cell.post_lower, 0), (cell and cell.post_upper, 255):
        codes = np.full(variables.shape, end)
        if values is not None:  # a value is within a rounding of its code's, so it rounds to that
            nearest = np.clip(np.rint(values[variables] / products.scale) + zero, 0, 255)
            codes = np.where(variables == NOTHING, end, nearest)
        read = codes.astype(np.uint8)[..., products.windows]
        read[..., products.windows == NOTHING] = zero
        yield read.transpose(1, 3, 2, 0, 4).reshape(*products.weights.shape[::2], -1)
