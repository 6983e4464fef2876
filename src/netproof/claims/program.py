"""What a claim computes, as exact nodes.

A value is a `Linear` in which the key i is the graph's input i, and the key ~n is node n. Sums and
multiples need no node, so they stay exact rationals until a node has to read them.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.logic import linear
from netproof.claims.logic.linear import ONE, Linear
from netproof.claims.numbers import TooManyBits
from netproof.model.clock import notice_time
from netproof.model.errors import InputError
from netproof.model.network import Network

MAX_NODES = 1_000_000
MAX_BITS = 512  # above and below the line, of a coefficient that a layer has to hold
# Past these, a value may get a node. A part of a term has more room, or else each definition of a
# chain would gain one more node than the last.
_TERM_BITS, _PART_BITS = 128, 320

# The kinds of node that are not curves.
PRODUCT = "product"  # of two operands
ROUNDED = "in binary32"  # its operand over the reals. No term that users write can name it
STATE = "state"  # its operand, as the next step of a loop gets it
RUN = "run"  # the model whose number is the parameter, at its operands
TWINS = (
    "twins"  # model 0 and the parameter's: its operands are the first's inputs, then each change
)
ENDING = "ending"  # the final softmax of the model whose number is the parameter, at its operands
PLANT = "plant"  # the exact network in `Program.plants` whose number is the parameter
OUTPUT = "output"  # of the run that is its operand. Twins give y, then y' - y


class Node(NamedTuple):
    kind: str  # one of the above, or the name of a curve
    operands: tuple[Linear, ...]
    stored: tuple[Linear, ...]  # the same values, with coefficients that binary64 holds
    parameters: tuple[float, ...]
    step: int
    place: str  # the term that it comes from, for messages


def keys_of(forms: Iterable[Linear]) -> list[int]:
    return [key for form in forms for key in form if key is not None]


def scaled(form: Linear, factor: Fraction) -> Linear:
    return linear.product([form, linear.constant(factor)])


def is_double(number: Fraction) -> bool:
    """For numbers that are far from binary64's largest and smallest."""
    return _odd_part(number.denominator) == 1 and _odd_part(abs(number.numerator)) < 2**53


def _odd_part(number: int) -> int:
    return number // (number & -number or 1)


def only_key(form: Linear) -> int | None:
    """The key, if the form is just that one value."""
    return next(iter(form)) if list(form.values()) == [ONE] else None


class Program:
    def __init__(self, shortens: bool = False) -> None:
        self._shortens = shortens
        self.nodes: list[Node] = []
        self.plants: list[Network] = []
        self.step = 0  # of a loop, in which new nodes are computed
        self.place = ""
        self._known: dict[object, int] = {}

    def node_of(self, key: int | None) -> Node | None:
        return self.nodes[~key] if key is not None and key < 0 else None

    def curve(self, name: str, operand: Linear, *parameters: float) -> Linear:
        return self._node(name, (operand,), parameters)

    def times(self, left: Linear, right: Linear) -> Linear:
        if linear.constant_value(left) is not None or linear.constant_value(right) is not None:
            return linear.product([left, right])
        (a, left), (b, right) = without_factor(left), without_factor(right)
        if left == right:
            return scaled(self.curve("square", left), a * b)
        factors = sorted(keys_of(map(self._factor, (left, right))))
        return scaled(self._node(PRODUCT, tuple({key: ONE} for key in factors)), a * b)

    def rounded(self, form: Linear) -> Linear:
        return self._node(ROUNDED, self._singles([form]))

    def run(self, model: int, inputs: Sequence[Linear], outputs: int) -> list[Linear]:
        return self._outputs(self._node(RUN, self._singles(inputs), (model,)), outputs)

    def end(self, model: int, scores: Sequence[Linear]) -> list[Linear]:
        return self._outputs(self._node(ENDING, self._singles(scores), (model,)), len(scores))

    def plant(self, network: Network, inputs: Sequence[Linear]) -> list[Linear]:
        if network not in self.plants:
            self.plants.append(network)
        node = self._node(PLANT, tuple(inputs), (self.plants.index(network),))
        return self._outputs(node, network.outputs)

    def shortened(self, form: Linear, is_part: bool = False) -> Linear:
        """If the program `shortens`, a value whose numbers have grown long gets a node, so that
        those of later values start afresh."""
        most = _PART_BITS if is_part else _TERM_BITS
        if not self._shortens or (bits := _bits(form)[1]) <= most:
            return form
        if abs(linear.constant_value(form) or 0) > 2**_TERM_BITS:  # large, not merely long
            return form
        if bits > MAX_BITS and len(terms := list(form.items())) > 1:
            halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
            return self.shortened(linear.total(self.shortened(dict(half)) for half in halves))
        return self.curve("identity", form)

    def twins(
        self, other: int, inputs: Sequence[Linear], changes: Sequence[Linear], outputs: int
    ) -> tuple[list[Linear], list[Linear]]:
        """The outputs of both runs."""
        node = self._node(TWINS, (*self._singles(inputs), *changes), (other,))
        both = self._outputs(node, 2 * outputs)
        first = both[:outputs]
        return first, [linear.total(pair) for pair in zip(first, both[outputs:], strict=True)]

    def end_step(self, state: Sequence[Linear]) -> list[Linear]:
        """The state as the next step reads it."""
        state = [self._node(STATE, (form,), (number,)) for number, form in enumerate(state)]
        self.step += 1
        self._known.clear()  # no later node can equal these
        return state

    def _outputs(self, run: Linear, count: int) -> list[Linear]:
        return [self._node(OUTPUT, (run,), (number,)) for number in range(count)]

    def _singles(self, forms: Sequence[Linear]) -> tuple[Linear, ...]:
        """Each is computed whole, so that it is rounded only once on entering the model."""
        return tuple(self.curve("identity", f) if only_key(f) is None else f for f in forms)

    def _factor(self, form: Linear) -> Linear:
        node = self.node_of(only_key(form))
        return form if node and node.kind in (STATE, "factor") else self.curve("factor", form)

    def _node(
        self, kind: str, operands: tuple[Linear, ...], parameters: tuple[float, ...] = ()
    ) -> Linear:
        """Equal nodes of one step are one node."""
        notice_time()
        forms = [frozenset((k, *c.as_integer_ratio()) for k, c in f.items()) for f in operands]
        identity = kind, parameters, *forms
        if identity not in self._known:
            if len(self.nodes) >= MAX_NODES:
                raise InputError(f"the claim needs more than the limit of {MAX_NODES:,} values")
            stored = tuple(map(self.stored, operands))
            self._known[identity] = ~len(self.nodes)
            self.nodes.append(Node(kind, operands, stored, parameters, self.step, self.place))
        return {self._known[identity]: ONE}

    def stored(self, form: Linear) -> Linear:
        """The same value with binary64 coefficients. So x/20 + y is (x + 20·y) / 20, and a
        numerator that is too long is a sum of several."""
        common, bits = _bits(form)
        if bits > MAX_BITS:
            raise TooManyBits(
                f"over their common denominator, its numbers are past the limit of {MAX_BITS} "
                "bits; use fewer digits"
            )
        if all(map(is_double, form.values())):
            return form
        if (odd := _odd_part(common)) == 1:
            head: Linear = {key: Fraction(float(c)) for key, c in form.items()}
            rest = self.stored(linear.difference(form, head))
            return linear.total([self.curve("identity", head), rest])
        pieces = [odd, math.gcd(odd, 5**22), *(_odd_part(c.denominator) for c in form.values())]
        piece = next((piece for piece in pieces if 1 < piece < 2**53), odd)
        divisor = Fraction(piece, 2 ** (piece.bit_length() - 1))  # near 1, so that sizes stay
        if is_double(divisor):
            return self.curve("divide", scaled(form, divisor), float(divisor))
        inverse = self.curve("reciprocal", linear.constant(divisor))
        return self._node(PRODUCT, (self.curve("factor", scaled(form, divisor)), inverse))


def _bits(form: Linear) -> tuple[int, int]:
    """The common denominator, and the length of the numbers over it."""
    ratios = [c.as_integer_ratio() for c in form.values()]
    common = math.lcm(*(bottom for _, bottom in ratios))
    largest = max((abs(top) * (common // bottom) for top, bottom in ratios), default=0)
    return common, (largest + common).bit_length()


def without_factor(form: Linear) -> tuple[Fraction, Linear]:
    """A multiple of one value, as the number and the value."""
    if len(form) > 1:
        return ONE, form
    ((key, factor),) = form.items()
    return factor, {key: ONE}
