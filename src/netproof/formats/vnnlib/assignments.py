"""Values for all of a query's variables: working them out, testing them and writing them down."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice

from netproof.claims.logic.formula import AllOf, AnyOf, Formula
from netproof.claims.logic.linear import CONSTANT, ONE, ZERO, Linear
from netproof.claims.program import keys_of
from netproof.formats.vnnlib.claim import ReducedQuery
from netproof.formats.vnnlib.declarations import DeclaredTensor, Interface
from netproof.formats.vnnlib.nonlinear import (
    Operands,
    TermFold,
    comparisons_in,
    form_of,
    reads_outputs,
    rounded_constant,
)

# It gives a network's inputs as it took them, and its outputs followed by its hidden tensors.
Runner = Callable[[Interface, list[Fraction]], tuple[Sequence[Fraction], Sequence[Fraction]]]


class QueryAssignment:
    """The networks run in turn, from the inputs that are `chosen` and those that the query defines.
    Raises `InputError` if a value is not finite."""

    def __init__(self, reduced: ReducedQuery, chosen: Mapping[int, Fraction], run: Runner) -> None:
        self._query, self._known = reduced.query, dict[int, Fraction]()
        self._values = TermFold(self._query.terms, self._known.__getitem__, self._of_term)
        defined = reduced.ties.definitions
        for network in reduced.ties.order:
            keys = network.input_keys
            x, y = run(
                network, [self._value(defined[k]) if k in defined else chosen[k] for k in keys]
            )
            self._known.update(zip(keys, x, strict=True))
            self._known.update(
                (~place, value) for place, value in enumerate(y, network.first_output)
            )

    def _value(self, form: Linear) -> Fraction:
        return sum((form[k] * self._values[k] for k in keys_of([form])), form.get(CONSTANT, ZERO))

    def _of_term(self, operands: Operands) -> Fraction:
        product = math.prod(map(self._value, operands), start=Fraction(1))
        return product if operands[1:] else rounded_constant(product).get(CONSTANT, ZERO)

    def meets_assertions(self, tolerance: Fraction = ZERO) -> bool:
        """The tolerance is for those that are about inputs alone."""
        for key in self._query.terms.must_be_finite:
            self._value({key: ONE})  # raises if it overflows
        is_read = reads_outputs(self._query.terms)
        for assertion in self._query.asserted:
            keys = keys_of(map(form_of, comparisons_in(assertion))) if tolerance else []
            if not self._meets(assertion, ZERO if any(is_read[k] for k in keys) else tolerance):
                return False
        return True

    def _meets(self, formula: Formula, tolerance: Fraction) -> bool:
        if isinstance(formula, AllOf | AnyOf):
            parts = (self._meets(part, tolerance) for part in formula.parts)
            return all(parts) if isinstance(formula, AllOf) else any(parts)
        value = self._value(form_of(formula))
        return value < tolerance if formula.strict else value <= tolerance

    def tensors(self) -> Iterator[tuple[DeclaredTensor, list[Fraction]]]:
        """In the order of their declarations."""
        for network in self._query.interfaces.networks.values():
            own = network.inputs + network.outputs + network.hidden
            keys = iter([*network.input_keys, *network.output_keys])
            values = {t.name: [self._known[key] for key in islice(keys, t.size)] for t in own}
            yield from ((tensor, values[tensor.name]) for tensor in network.tensors)
