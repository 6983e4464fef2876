"""What a proof will cost the kernel, foreseen from how many operations it takes."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from netproof.exporting.lean.outcome import TRY_COMPILED, NotChecked
from netproof.exporting.lean.terms import Call
from netproof.exporting.lean.words import format_of
from netproof.model.curve import Logistic
from netproof.model.network import Network
from netproof.model.smooth import Smooth

MOST_SECONDS = 1800.0
MOST_BYTES = 8e9
BYTES_PER_THEOREM = 1.5e9  # beyond the weights; the kernel frees memory only between theorems


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0  # to build the proof and to replay it
    bytes: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.bytes + other.bytes)

    def __mul__(self, count: float) -> "Cost":
        return Cost(self.seconds * count, self.bytes * count)


@dataclass(frozen=True)
class Prices:
    """Rough prices, which give the times in docs/lean.md to within a third for large proofs."""

    weights: Cost  # unpacking them, once in every theorem
    update: Cost  # new bounds for a variable
    live: Cost  # passing a variable in the rule
    dead: Cost  # the same where it is always zero

    @staticmethod
    def of(network: Network) -> "Prices":
        variable = (format_of(network).unit.bit_length() + 110) / 4  # bytes in its two lanes
        rows = [
            variable * (network.starts[number + 1] - network.starts[min(layer.sources)])
            for number, layer in enumerate(network.layers, start=1)
        ]
        weights = Cost()
        for layer, row in zip(network.layers, rows, strict=True):
            weights += _operation(1.2e-3, 2e4, 3 * row) * math.prod(layer.map.shape)
        return Prices(
            weights,
            update=_operation(4e-2, 1e6, 20 * variable * network.starts[-1]),
            live=_operation(1.2e-3, 2e4, 3 * max(rows)),
            dead=_operation(3e-4, 5e3, 2 * max(rows)),
        )

    def walk(self, variables: int, live: int) -> Cost:
        return self.live * live + self.dead * (variables - live)


def _operation(seconds: float, terms: float, digits: float) -> Cost:
    """Besides the kernel's own terms, an operation leaves large numbers behind."""
    return Cost(seconds + digits * 2e-9, terms + digits)


class TooBig(NotChecked):
    def __init__(self, seconds: float, memory: float) -> None:
        time = f"{seconds / 3600:,.0f} hours" if seconds > 7200 else f"{seconds / 60:.0f} minutes"
        super().__init__(
            f"The proof is too big for Lean's kernel: it would take about {time} and "
            f"{memory / 1e9:,.0f} GB, and the limits are {MOST_SECONDS / 60:.0f} minutes and "
            f"{MOST_BYTES / 1e9:.0f} GB. {TRY_COMPILED}"
        )


def require_weights_fit(prices: Prices, steps: int = 1) -> float:
    """The memory that a theorem takes, if any proof about the network can be within the limit."""
    memory = prices.weights.bytes + BYTES_PER_THEOREM
    if memory > MOST_BYTES:
        raise TooBig(prices.weights.seconds * steps, memory)
    return memory


class Meter:
    """Adds up the cost while a certificate is read, and gives up as soon as it is hopeless."""

    def __init__(self, network: Network, steps: int) -> None:
        self.prices = Prices.of(network)
        self.seconds = 0.0
        self._steps, self._steps_read = max(steps, 1), 0
        self._memory = require_weights_fit(self.prices, self._steps)

    def spend(self, cost: Cost) -> Cost:
        theorems = cost.bytes / BYTES_PER_THEOREM
        self.seconds += cost.seconds + theorems * self.prices.weights.seconds
        projected = self.seconds * self._steps / max(self._steps_read, 1)
        # A certificate's first steps cost the most, so early projections are too high.
        if self.seconds > MOST_SECONDS or (self._steps_read > 50 and projected > 5 * MOST_SECONDS):
            raise TooBig(projected, self._memory)
        return cost

    def read_step(self) -> None:
        self._steps_read += 1


_BOUNDS, _SMOOTH_BOUNDS, _TERM = Cost(0.13, 6e6), Cost(5.0, 2.5e8), Cost(9e-4, 4.3e4)


class DirectMeter:
    """The same for the direct checker, which takes each region in one theorem.

    Its prices are rough. They are those of a sigmoid, and leave out a try with more precision.
    """

    def __init__(self, network: Network) -> None:
        self.seconds = 0.0
        # To the kernel an array is a list, so each term costs as much as there are variables.
        self._starts = network.starts
        self._terms = [0, *(layer.map.products for layer in network.layers)]
        self._terms_before = [0, *accumulate(self._terms)]
        is_smooth = [
            False,
            *(isinstance(layer.curve, Smooth | Logistic) for layer in network.layers),
        ]
        self._settling = [_SMOOTH_BOUNDS if smooth else _BOUNDS for smooth in is_smooth]

    def region(self, orders: Iterable[Call]) -> list[Call]:
        taken, cost = [], Cost()
        for order in orders:
            cost += self._cost_of(order)
            if cost.bytes <= MOST_BYTES:
                taken.append(order)
            elif cost.seconds > 100 * MOST_SECONDS:
                break
        self.seconds += cost.seconds
        if cost.bytes > MOST_BYTES or self.seconds > MOST_SECONDS:
            raise TooBig(self.seconds, cost.bytes)
        return taken

    def _cost_of(self, order: Call) -> Cost:
        starts, total = self._starts, Cost()
        match order:
            case Call("visit", (visits,)):
                for stage, _, _, rebound in visits:
                    if stage >= len(self._terms):  # the point itself
                        continue
                    total += self._settling[stage] * (starts[stage + 1] - starts[stage])
                    total += _TERM * (self._terms[stage] * starts[-1])
                    total += self._narrowing(stage) * (2 * len(rebound))
            case Call("step", (Call("change", (narrowings,)),)):
                for narrowing in narrowings:
                    stage = bisect_right(starts, narrowing.arguments[0]) - 1
                    total += self._settling[stage] + self._narrowing(stage)
            case Call("step", (Call("refute", _),)):
                total += _TERM * (self._terms_before[-1] * starts[-1])
        return total

    def _narrowing(self, stage: int) -> Cost:
        return _BOUNDS + _TERM * (self._terms_before[stage] * self._starts[stage])
