"""Verdicts in the words of the VNN-LIB 2.0 standard and of VNN-COMP."""

import math
from collections.abc import Iterator, Sequence
from decimal import Context, Decimal, Inexact
from fractions import Fraction

import numpy as np

from netproof.api.verify import Verified
from netproof.arithmetic.rounding import nearest_binary32
from netproof.formats.vnnlib.declarations import Interface, Tensor
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic, Counterexample, Verdict
from netproof.search.prover import TIME_RAN_OUT

Values = Sequence[Fraction | float]


def standard_answer(verified: Verified, interface: Interface) -> str:
    """One word, and for `sat` each tensor's name, type and shape with its values a line each."""
    example = verified.counterexample
    if example is None:
        return _without_counterexample(verified, "timed-out")
    point: Values = example.input
    if verified.results.keys() == {Arithmetic.FLOAT32}:
        # The standard wants a binary32 assignment, where ours is a real point that is then rounded.
        point = [nearest_binary32(value) for value in example.input]
        if not _is_unsafe(verified.specification, point, example.output):
            return "unknown"
    lines = [*_assignment(interface.input, point), *_assignment(interface.output, example.output)]
    return "\n".join(["sat", *lines])


def competition_result(verified: Verified) -> str:
    """One word, and for `sat` the list `((X_0 v) ... (Y_0 v))`.

    The judges replay the inputs on onnxruntime, so a counterexample that exists only over the
    reals is `unknown` here.
    """
    example = verified.counterexample
    if example is None:
        return _without_counterexample(verified, "timeout")
    outputs = _replayed(verified, example)
    if outputs is None:
        return "unknown"
    pairs = [
        f"({letter}_{index} {float(value)!r})"
        for letter, values in (("X", example.input), ("Y", outputs))
        for index, value in enumerate(values)
    ]
    return "sat\n(" + "\n ".join(pairs) + ")"


def _without_counterexample(verified: Verified, timed_out: str) -> str:
    if verified.verdict is Verdict.HOLDS:
        return "unsat"
    reasons = [result.reason for result in verified.results.values()]
    return timed_out if TIME_RAN_OUT in reasons else "unknown"


def _replayed(verified: Verified, example: Counterexample) -> Values | None:
    """The outputs that the judges will see, if those are unsafe too."""
    if verified.network.float32_refusal:  # it runs in binary64, which we do not replay
        return example.output
    from netproof.formats.runtime import run_native

    inputs = np.array([[float(value) for value in example.input]], np.float32)
    outputs: Values = run_native(verified.network, inputs)[0].tolist()
    return outputs if _is_unsafe(verified.specification, example.input, outputs) else None


def _is_unsafe(claim: Specification, inputs: Values, outputs: Values) -> bool:
    if any(isinstance(value, float) and not math.isfinite(value) for value in (*inputs, *outputs)):
        return False
    x, y = [Fraction(value) for value in inputs], [Fraction(value) for value in outputs]
    cases = (case for region in claim.regions if region.contains(x) for case in region.cases)
    return any(all(row.is_met(x, y) for row in case) for case in cases)


def _assignment(tensor: Tensor, values: Values) -> Iterator[str]:
    yield f"{tensor.name} {tensor.element_type} [{','.join(map(str, tensor.shape))}]"
    yield from map(_exact_text, values)


def _exact_text(value: Fraction | float) -> str:
    """A decimal with all its digits or, if they never end, `p/q`."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    top, bottom = value.as_integer_ratio()
    context = Context(prec=top.bit_length() + bottom.bit_length(), traps=[Inexact])
    try:
        return f"{context.divide(Decimal(top), Decimal(bottom)):f}" + (".0" if bottom == 1 else "")
    except Inexact:
        return f"{top}/{bottom}"
