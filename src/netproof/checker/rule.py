"""The proof rule in binary64: back-substitution, as in CROWN (Zhang et al., 2018) and DeepPoly
(Singh et al., 2019), with one bound in each lane.

It is written as a Lagrangian dual (Dvijotham et al., 2018). Unit i has `z = W·h + b`, to within
eps, and `h = act(z)`, to within delta. Its g is the coefficient of h (CROWN's A), and m is the
Lagrange multiplier of its sum. For any m, it passes `m·W` back to the g of what it reads, and adds

    m·b - |m|·eps - |g|·delta + min of g·act(z) - m·z on its pre-activation bounds

to the bound. CROWN takes `m = slope·g`, with the slope of the unit's linear relaxation. A proof may
give `m = alpha·g + beta`: the α of α-CROWN (Xu et al., 2021), and the β of β-CROWN (Wang et al.,
2021) with the sign of its split.

Nothing here rounds outward. Since any m is sound, rounding errors do not compound from layer to
layer, and each unit pays for its own with `error_allowance·(|m|·mass + |g|·max|h|)`. `TINY` pays
for underflow, and a total that is not finite is thrown away. docs/floating-point.md has the
argument, which limits the length of each sum but not its order.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from netproof.checker.cell import Cell, adopt, allowance, span, units_of
from netproof.checker.claim import Claim
from netproof.checker.sets import gain_on_sets
from netproof.model.curve import TINY
from netproof.model.maps import Floats, Integers, distinct
from netproof.model.network import Layer, Network
from netproof.model.products import Products

Block = tuple[Integers, Floats]  # rising units of one source, and their rows [units, lanes]
_NARROW = 64  # units. Leaving out some of so few would cost more than it saves


class Choices(NamedTuple):
    """Variables whose multiplier is `alpha·g + beta`, whose pre-activation bounds differ from the
    cell's, or that have an anchor. Tables are [variables, lanes], or [variables, 1] for all lanes.
    An alpha of NaN stands for the default slope."""

    variables: Integers  # rising
    lower: Floats  # of z; a lane may be about a part of the cell
    upper: Floats
    alpha: Floats
    beta: Floats
    anchor: Floats  # which picks the planes of its products


NO_CHOICES = Choices(np.zeros(0, np.int64), *np.zeros((5, 0, 1)))


def rebound(
    claim: Claim,
    cell: Cell,
    source: int,
    units: Integers,
    window: int = 0,
    before_pass: Callable[[], None] = lambda: None,
) -> None:
    """Tighten the pre-activation bounds of these variables of layer `source` by plain CROWN. With a
    `window`, it stops at the last cut layer that is at least so many layers back."""
    cut_layer = claim.network.cut_layer_before(source, window)
    for start in range(0, len(units), 64):
        before_pass()
        sides = (2 * units[start : start + 64, None] + np.arange(2)).ravel()
        bounds = bound_units(claim, cell, source, sides, NO_CHOICES, cut_layer)
        adopt(claim, cell, source, sides, bounds)


def tightening_work(network: Network) -> float:
    """About the most seconds that the reference checker takes over a TIGHTEN step."""
    curved = sum(not layer.is_piecewise_linear for layer in network.layers)
    layers, units = len(network.layers), network.starts[-1] - network.inputs
    return (
        4e-4 * layers
        + 1e-3 * curved
        + 1e-5 * layers**2
        + 1e-10 * units * (network.products + 100 * units)
    )


def bound_units(
    claim: Claim, cell: Cell, source: int, sides: Integers, choices: Choices, cut_layer: int = 0
) -> Floats:
    """Intermediate bounds, [sides]: a lower bound on z_i for side 2·i, and on -z_i for 2·i + 1."""
    layer, signs = claim.network.layers[source - 1], 1.0 - 2 * (sides % 2)
    units, places = distinct(own := sides // 2 - claim.network.starts[source], layer.units)
    m = np.zeros((len(units), len(sides)))
    m[places, np.arange(len(sides))] = signs
    sweep = BackSubstitution(claim, cell, signs * layer.bias[own] - cell.error[sides // 2], choices)
    sweep.through_map(source, units, m)
    return sweep.finish(cut_layer)


def back_substitute(
    claim: Claim, cell: Cell, variables: Integers, g: Floats, totals: Floats, choices: Choices
) -> "BackSubstitution":
    """Start on `totals + g·h`, with g [variables, lanes] for rising variables."""
    sweep, with_beta = (
        BackSubstitution(claim, cell, totals, choices),
        choices.variables[choices.beta.any(1)],
    )
    every = tuple(range(len(claim.network.widths)))
    sweep.hand_out(every, variables, g)
    sweep.hand_out(every, with_beta, np.zeros((len(with_beta), len(totals))))
    return sweep


class BackSubstitution:
    """One back-substitution under way. In each lane, what is to be bounded is at least the total
    plus `g·h` over the blocks that wait."""

    def __init__(self, claim: Claim, cell: Cell, totals: Floats, choices: Choices) -> None:
        self._claim, self._cell, self._choices, self._totals = claim, cell, choices, totals.copy()
        self._starts, self._widths = claim.network.starts, claim.network.widths
        self._choice_starts = choices.variables.searchsorted(claim.starts).tolist()
        self._matrices = _small_matrices(claim.network)
        self.waiting: dict[int, Block] = {}  # by source

    def finish(self, cut_layer: int = 0) -> Floats:
        """The lower bounds, [lanes], or -inf after an overflow. At the cut layer it concretises
        with the post-activation bounds, so that layer's multipliers are 0."""
        if self._claim.region.ball:  # which can show a cell to be empty, whatever is bounded
            self._add(0, np.zeros(1, np.int64), np.zeros((1, len(self._totals))))
        while self.waiting:
            source = max(self.waiting)
            units, g = self.waiting.pop(source)
            if source == 0 and self._claim.region.has_sets:
                self._gain_on_sets(units, g)
            if 0 < source == cut_layer:
                self._concretise(self._starts[source] + units, g)
            elif len((m := self._through_activation(source, units, g))[0]) and source:
                self.through_map(source, *m)
        return np.where(np.isfinite(self._totals), self._totals - TINY, -np.inf)

    def hand_out(self, sources: tuple[int, ...], columns: Integers, g: Floats) -> None:
        """Add to the g of rising columns, which number the sources' units one after another."""
        first = offset = 0
        for source in sources:
            stop = int(columns.searchsorted(offset + self._widths[source]))
            if first < stop:
                self._add(source, columns[first:stop] - offset, g[first:stop])
            first, offset = stop, offset + self._widths[source]

    def _add(self, source: int, units: Integers, g: Floats) -> None:
        if source in self.waiting:
            others, rows = self.waiting[source]
            if len(units) == len(others) == self._widths[source]:
                g = g + rows
            else:
                units, places = distinct(np.concatenate([others, units]), self._widths[source])
                g, own = np.zeros((len(units), g.shape[1])), g
                g[places[: len(others)]] = rows
                g[places[len(others) :]] += own
        self.waiting[source] = units, g

    def _gain_on_sets(self, inputs: Integers, g: Floats) -> None:
        """It is over the bound on the cell's box, so no lane may have a narrower one."""
        claim, cell, choices, own = self._claim, self._cell, self._choices, slice(self._starts[1])
        chosen = slice(self._choice_starts[1])
        at = choices.variables[chosen, None]
        if (
            (choices.lower[chosen] == cell.lower[at]) & (choices.upper[chosen] == cell.upper[at])
        ).all():
            whole = np.zeros((self._starts[1], g.shape[1]))
            whole[inputs], box = g, (cell.post_lower[own, None], cell.post_upper[own, None])
            self._totals += gain_on_sets(claim.sets, claim.error_allowance, whole, *box)

    def _concretise(self, variables: Integers, g: Floats) -> None:
        low, high = self._cell.post_lower[variables, None], self._cell.post_upper[variables, None]
        error_bound = np.abs(g) * (self._claim.error_allowance * np.maximum(-low, high) + TINY)
        self._totals += (np.minimum(g * low, g * high) - error_bound).sum(axis=0)

    def _through_activation(self, source: int, units: Integers, g: Floats) -> Block:
        """From the g of one source to its terms, which go to the totals, and its multipliers."""
        cell, choices, start = self._cell, self._choices, self._starts[source]
        first, stop = self._choice_starts[source : source + 2]
        if first == stop and len(units) <= _NARROW:
            return units, self._by_lines(source, units, g)
        is_chosen = np.zeros(self._widths[source], np.bool_)
        is_chosen[choices.variables[first:stop] - start] = True
        is_chosen, i = is_chosen[units], start + units
        follows = ~is_chosen & ((cell.post_lower[i] != 0) | (cell.post_upper[i] != 0))
        plain = self._by_lines(
            source, units[follows], g if follows.all() else g.compress(follows, 0)
        )
        if not is_chosen.any():  # a unit that is always 0 is dropped
            return units[follows], plain
        is_kept, place = is_chosen | follows, choices.variables.searchsorted(i[is_chosen])
        m, chosen = np.empty((is_kept.sum(), g.shape[1])), Choices._make(t[place] for t in choices)
        terms, own = _lagrangian_terms(self._claim, cell, source, g[is_chosen], chosen)
        m[follows[is_kept]], m[is_chosen[is_kept]] = plain, own
        self._totals += terms
        return units[is_kept], m

    def _by_lines(self, source: int, units: Integers, g: Floats) -> Floats:
        """The sign of g picks the lower or the upper line of each unit's relaxation."""
        cell, start, is_whole = self._cell, self._starts[source], len(units) == self._widths[source]
        at = slice(start, start + len(units)) if is_whole else start + units
        below, above = cell.shift_below[at], cell.shift_above[at]
        if len(g) > _NARROW and source and self._claim.network.layers[source - 1].curve.is_linear:
            self._totals += ((below + above).dot(g) - (above - below).dot(np.abs(g))) / 2
            slopes = cell.slope_below[at, None]
            return g if (slopes == 1).all() else g * slopes  # both lines have that slope
        positive = np.maximum(g, 0.0)
        negative = g - positive
        self._totals += below.dot(positive)
        self._totals += above.dot(negative)
        positive *= cell.slope_below[at, None]
        negative *= cell.slope_above[at, None]
        positive += negative
        return positive

    def through_map(self, source: int, units: Integers, m: Floats) -> None:
        """Pass a layer's multipliers on to the g of what it reads: `W.T @ m`, for a linear map."""
        layer = self._claim.network.layers[source - 1]
        if len(units) == layer.units and (blocks := self._matrices[source]):
            for read, every, matrix in blocks:
                self._add(read, every, matrix.dot(m))
        elif isinstance(layer.map, Products):
            self.hand_out(layer.sources, *self._through_products(layer, layer.map, units, m))
        else:
            self.hand_out(layer.sources, *layer.map.transposed(units, m))

    def _through_products(
        self, layer: Layer, products: Products, units: Integers, m: Floats
    ) -> tuple[Integers, Floats]:
        """Each is relaxed between two McCormick planes (McCormick, 1976). With a and b within r and
        s of the midpoints a' and b' of their bounds, and any t in [-1, 1],

            m·a·b >= m·(b'·a + a'·b - a'·b') - |m|·r·s + t·(|m|·s·(a - a') + m·r·(b - b'))

        Here t is a's anchor plus or minus b's, by the sign of m, and clipped."""
        low, high, anchor = _operands(self._claim, self._cell, layer, self._choices)
        middle = (low + high) / 2
        radius = np.maximum(high - middle, middle - low)
        at_middle, loss = products.sums(units, middle), products.sums(units, radius)
        self._totals -= (m * at_middle + np.abs(m) * loss).sum(axis=0)
        columns, g = products.transposed_at(middle, m, units)
        if anchor.any():
            (a, b), m = products.pairs[:, units], m[:, None]
            t = np.clip(anchor[a] + np.sign(m) * anchor[b], -1, 1)
            tilt = products.transposed_at(radius, np.array([np.abs(m), m]) * t, units)[1]
            self._totals -= (tilt * middle[columns]).sum(axis=0)
            g += tilt
        return columns, g


@lru_cache(maxsize=2)
def _small_matrices(network: Network) -> list[list[tuple[int, Integers, Floats]]]:
    """By source, if it is a narrow linear map of narrow sources: for each of those, its units and
    its part of `W.T`. A long loop has many, and they need no indexing then."""
    found: list[list[tuple[int, Integers, Floats]]] = [[]]
    dense, every = cache(lambda weights: weights.dense().T), cache(np.arange)
    for layer in network.layers:
        widths = [network.widths[source] for source in layer.sources]
        is_small = not layer.is_product and max(layer.units, sum(widths)) <= _NARROW
        parts = np.split(dense(layer.map), np.cumsum(widths)[:-1]) if is_small else []
        found.append([(s, every(len(w)), w) for s, w in zip(layer.sources, parts, strict=is_small)])
    return found


def _lagrangian_terms(
    claim: Claim, cell: Cell, source: int, g: Floats, chosen: Choices
) -> tuple[Floats, Floats]:
    """The sum of `m·b - |m|·eps - |g|·delta + min of g·act(z) - m·z` over chosen variables,
    [lanes], and their multipliers `m = alpha·g + beta`, [variables, lanes]. An input's m is 0."""
    variables, low, high, alpha, beta, _ = chosen
    units = units_of(claim, source, variables)
    if np.isnan(alpha).any():
        below, above = units.curve.slopes(low, high, cell.is_steep[variables, None] != 0, units.p)
        alpha = np.where(np.isnan(alpha), np.where(g >= 0, below, above), alpha)
    m = (alpha * g + beta) * (source > 0)
    terms = units.curve.least(g, m, low, high, units.p) + m * units.bias
    terms -= np.abs(m) * cell.error[variables, None]
    post_lower, post_upper = span(units, low, high)
    size = np.maximum(-post_lower, post_upper)
    terms -= np.abs(g) * allowance(claim, units, low, high, size)
    # A candidate that overflows to +inf drops out of the minimum, and it may have been the least.
    is_in_range = np.abs(g) * size + np.abs(m) * np.maximum(-low, high) < 2.0**1000
    return np.where(is_in_range, terms, -np.inf).sum(axis=0), m


def _operands(claim: Claim, cell: Cell, layer: Layer, choices: Choices) -> list[Floats]:
    """The post-activation bounds and the anchors of what a layer of products reads, each [columns,
    lanes or 1]. A factor's h is its z, so a lane that has split it has tighter bounds."""
    network, variables = claim.network, claim.network.columns(layer)
    factors = [s > 0 and network.layers[s - 1].curve.is_factor for s in layer.sources]
    is_factor = np.repeat(factors, [network.widths[s] for s in layer.sources])
    place = choices.variables.searchsorted(variables)
    is_chosen, tables = np.append(choices.variables, -1)[place] == variables, []
    for usual, given, is_given in (
        (cell.post_lower[variables], choices.lower, is_chosen & is_factor),
        (cell.post_upper[variables], choices.upper, is_chosen & is_factor),
        (np.zeros(len(variables)), choices.anchor, is_chosen),
    ):
        tables.append(np.repeat(usual[:, None], given.shape[1], axis=1))
        tables[-1][is_given] = given[place[is_given]]
    return tables
