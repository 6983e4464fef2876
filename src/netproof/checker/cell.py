"""A cell, which is a subproblem of branch and bound: pre- and post-activation bounds for every
variable, and the linear relaxation of each unit.

Bounds start from interval bound propagation, IBP (Gowal et al., 2018), widened by what binary32 can
do: eps for a unit's sum and delta for its activation. A *source* is the inputs, 0, or a layer.
docs/floating-point.md derives the constants.
"""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from netproof.checker.claim import Claim
from netproof.checker.sectors import chord_slopes, twins_of
from netproof.checker.sets import keep_whole
from netproof.model.certificate import LARGEST
from netproof.model.clock import notice_time
from netproof.model.curve import TINY, Curve
from netproof.model.curves import CURVES
from netproof.model.maps import Floats, Integers
from netproof.model.network import Layer, Network, Sector
from netproof.model.products import Products
from netproof.model.rounding import double_above
from netproof.model.smooth import Smooth
from netproof.model.specification import Row

_FLUSH = 2.0**-125  # a runtime's own functions may flush a smaller result to zero
_SIGNS = np.array([1.0, -1.0])[:, None, None]  # the g of the lower line and of the upper
_NONE = np.zeros(0, np.int64)


class Cell(NamedTuple):
    """Arrays [variables]. With s the sum of W·h, the bias left out, a unit's linear relaxation is
    `slope_below·s + shift_below <= h <= slope_above·s + shift_above`, rounding errors included."""

    lower: Floats  # pre-activation bounds, on z
    upper: Floats
    post_lower: Floats  # post-activation bounds, on h
    post_upper: Floats
    slope_below: Floats
    shift_below: Floats
    slope_above: Floats
    shift_above: Floats
    mass: Floats  # at least the sum of |W·h| and |b|
    error: Floats  # eps, plus the error allowance on the mass; infinite until the sum is in range
    is_steep: Floats  # the hint STEEP: an unstable ReLU's lower slope is 1 with it, else 0

    def copy(self) -> "Cell":
        return Cell(*np.array(self))


class LayerUnits(NamedTuple):
    """Some variables of one source, as columns [units, 1] that broadcast over lanes."""

    curve: Curve
    p: Floats  # the curve's parameters, [parameters, units, 1]
    bias: Any
    absolute: float  # the activation's own error is delta = absolute + by_h·|h| + by_z·|z|
    by_h: float
    by_z: float


def units_of(claim: Claim, source: int, variables: Integers) -> LayerUnits:
    if source == 0:
        return LayerUnits(CURVES["identity"], np.zeros(0), 0.0, 0.0, 0.0, 0.0)
    layer, own = claim.network.layers[source - 1], variables - claim.network.starts[source]
    p, bias = layer.parameters[own].T[..., None], layer.bias[own, None]
    return LayerUnits(layer.curve, p, bias, *curve_errors(claim, layer))


def curve_errors(claim: Claim, layer: Layer) -> tuple[float, float, float]:
    """The three constants of `delta = absolute + by_h·|h| + by_z·|z|`, which bounds the
    activation's error in a runtime and in the checker together."""
    curve, share, least = layer.curve, layer.curve.error, 0.0
    if claim.is_rounded and not layer.is_exact:
        share += _gamma(claim, curve.roundings)
        share += double_above(claim.function_error) if curve.is_approximated else 0
        least = 2 * underflow(claim, layer) * bool(curve.roundings) + _FLUSH * curve.is_approximated
        absolute, by_h, by_z = curve.binary32_error(share, layer.parameters.T)
    else:
        absolute, by_h, by_z = (share * part for part in curve.error_scale)
    if curve.is_stepped:  # no multiple of a step underflows, so the code 0 stays exact
        return 0.0, by_h, by_z
    return absolute + least + TINY * bool(share), by_h, by_z


def _gamma(claim: Claim, roundings: Any) -> Any:
    """Higham's `gamma(k) = k·u / (1 - k·u)` for binary32's u = 2^-24, or 0 over the reals."""
    share = roundings * 2.0**-24 * claim.is_rounded
    return share / (1 - share)


def underflow(claim: Claim, layer: Layer) -> float:
    """What one binary32 product can lose to underflow. A runtime that folds layers may move a scale
    across this one, and then it is more."""
    return (2.0**-100 if layer.extra_roundings else 2.0**-150) * claim.is_rounded


def limit_of(claim: Claim, layer: Layer) -> float:
    """The largest mass and value with which a layer is in range."""
    if layer.is_exact or not claim.is_rounded:
        return LARGEST
    return 2.0**80 if layer.extra_roundings else 2.0**126


def span(units: LayerUnits, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Post-activation bounds, delta included, from the pre-activation bounds `low` and `high`. They
    are NaN or infinite if those leave the curve's domain."""
    post_lower, post_upper = units.curve.span(low, high, units.p)
    if not (isinstance(units.curve, Smooth) or units.curve.is_stepped):
        delta = own_error(units, low, high, np.maximum(-post_lower, post_upper))
        return post_lower - delta, post_upper + delta
    post_lower = post_lower - own_error(units, low, high, np.abs(post_lower))
    post_lower = np.where(
        low >= units.curve.nonnegative_from(units.p), np.maximum(post_lower, 0), post_lower
    )
    return post_lower, post_upper + own_error(units, low, high, np.abs(post_upper))


def own_error(units: LayerUnits, low: Floats, high: Floats, size: Floats) -> Floats:
    """The activation's error delta, for z in [low, high] and |h| at most `size`."""
    delta = units.absolute + units.by_h * size
    return delta + units.by_z * np.maximum(-low, high) if units.by_z else delta


def allowance(claim: Claim, units: LayerUnits, low: Floats, high: Floats, size: Floats) -> Floats:
    """What a unit's term gives up, times |g|: delta, and the error allowance on `size`."""
    return own_error(units, low, high, size) + claim.error_allowance * size + TINY


def relax(claim: Claim, cell: Cell, source: int, variables: Integers) -> None:
    """Renew the post-activation bounds and the linear relaxation of these variables, after their
    pre-activation bounds or hints have changed. The curve picks the slopes, and each intercept is
    the Lagrangian term of `rule.py` for that slope, with g = 1 or -1."""
    units, at = units_of(claim, source, variables), (variables, None)
    low, high = cell.lower[at], cell.upper[at]
    post_lower, post_upper = span(units, low, high)
    cell.post_lower[variables], cell.post_upper[variables] = post_lower[:, 0], post_upper[:, 0]
    is_live = (post_lower != 0) | (post_upper != 0)
    delta = allowance(claim, units, low, high, np.maximum(-post_lower, post_upper))
    slopes = np.array(units.curve.slopes(low, high, cell.is_steep[at] != 0, units.p))
    m = _SIGNS * slopes * (source > 0)  # any slope is sound, because the shift is worked out for it
    least = units.curve.least_for_lines(
        _SIGNS, m, np.array([low, low]), np.array([high, high]), units.p
    )
    term = least + m * units.bias - np.abs(m) * cell.error[at] - delta
    slopes, shifts = (np.where(is_live, _SIGNS * part, 0)[..., 0] for part in (m, term))
    cell.slope_below[variables], cell.slope_above[variables] = slopes
    cell.shift_below[variables], cell.shift_above[variables] = shifts


def narrow_input(claim: Claim, cell: Cell, i: int, value: float, keeps_below: bool) -> None:
    """Keep one side of a split of input i, with what follows for a whole number and its group."""
    if keeps_below:
        cell.upper[i] = min(cell.upper[i], value)
    else:
        cell.lower[i] = max(cell.lower[i], value)
    relax(claim, cell, 0, keep_whole(claim.sets, cell.lower, cell.upper, i))


def adopt(claim: Claim, cell: Cell, source: int, sides: Integers, bounds: Floats) -> None:
    """Take in proved lower bounds, on z_i for side 2·i and on -z_i for side 2·i + 1, and relax."""
    is_upper = sides % 2 == 1
    np.maximum.at(cell.lower, sides[~is_upper] // 2, bounds[~is_upper])
    np.minimum.at(cell.upper, sides[is_upper] // 2, -bounds[is_upper])
    relax(claim, cell, source, sides // 2)


def enclose_layer(claim: Claim, cell: Cell, source: int, due: Integers = _NONE) -> bool:
    """One layer of IBP: renew its masses and errors, intersect its pre-activation bounds with
    `W·middle + b ± (|W|·radius + error)`, and relax all but the variables that are `due` for
    tighter bounds. Returns whether its sums are in range, so that the error analysis applies and
    nothing overflows in binary32."""
    network = claim.network
    layer, own = network.layers[source - 1], np.arange(*network.starts[source : source + 2])
    low, high = cell.post_lower[columns := network.columns(layer)], cell.post_upper[columns]
    sizes = np.array([(high - low) / 2, np.maximum(-low, high)]).T
    radius, mass = layer.map.magnitudes.apply(sizes).T
    if isinstance(layer.map, Products):
        least, most = layer.map.span(low, high)
        middle, radius = (most + least) / 2 + layer.bias, (most - least) / 2
    else:
        middle = layer.map.apply((high + low)[:, None] / 2)[:, 0] + layer.bias
    cell.mass[own] = mass = mass + np.abs(layer.bias)
    read = slice(columns.min(), columns.max() + 1)
    live = np.count_nonzero((cell.post_lower[read] != 0) | (cell.post_upper[read] != 0))
    terms = layer.map.terms if layer.is_product else np.minimum(layer.map.terms, live)
    count, share, lost = rounding_of(claim, layer, terms)
    cell.error[own] = error = share * mass + lost
    cell.lower[own] = np.fmax(cell.lower[own], middle - (radius + error))
    cell.upper[own] = np.fmin(cell.upper[own], middle + (radius + error))
    if only_adds(network, layer):
        parts = np.column_stack([np.maximum(low, 0), np.maximum(-low, 0), low < 0])
        gain, loss, negatives = layer.map.apply(parts).T
        least = (1 - share) * (gain + layer.bias) - (1 + share) * loss - lost
        cell.lower[own] = np.fmax(cell.lower[own], np.where(negatives, least, np.maximum(least, 0)))
    if layer.sector:
        least, most = _sector_bounds(claim, cell, layer.sector)
        cell.lower[own] = np.fmax(cell.lower[own], least - error)
        cell.upper[own] = np.fmin(cell.upper[own], most + error)
    if len(others := np.delete(own, due - own[0]) if len(due) else own):
        relax(claim, cell, source, others)
    return bool(count.max() <= 2**22 and mass.max() <= limit_of(claim, layer))


def enclose_sums(claim: Claim, source: int, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """IBP in many lanes, from bounds [columns, lanes] on what a layer reads to bounds on its sums.
    They are NaN where the sums may be out of range."""
    layer = claim.network.layers[source - 1]
    sizes = np.hstack([(high - low) / 2, np.maximum(-low, high)])
    radius, mass = np.hsplit(layer.map.magnitudes.apply(sizes), 2)
    if isinstance(layer.map, Products):
        least, most = layer.map.span(low, high)
        middle, radius = (most + least) / 2, (most - least) / 2
    else:
        middle = layer.map.apply((high + low) / 2)
    middle, mass = middle + layer.bias[:, None], mass + np.abs(layer.bias[:, None])
    _, share, lost = rounding_of(claim, layer, layer.map.terms)
    radius = radius + share[:, None] * mass + lost[:, None]
    radius[~(mass <= limit_of(claim, layer))] = np.nan
    return middle - radius, middle + radius


def rounding_of(claim: Claim, layer: Layer, terms: Floats) -> tuple[Floats, Floats, Floats]:
    """For sums with so many nonzero terms, [units]: how often each term rounds, and the `share` and
    the amount `lost` for which a sum errs by at most `share·mass + lost`.

    With n products and a bias, in any order and fused or not, a term rounds at most n + 1 times
    (Higham, Accuracy and Stability of Numerical Algorithms, section 3.1). Each product may also
    underflow. With at most 2^22 roundings gamma is at most 1/3, so no partial sum reaches 2·mass.
    """
    count = (terms + 1 + layer.extra_roundings) * (not layer.is_exact)
    share, lost = (
        _gamma(claim, count) + claim.error_allowance,
        2 * count * underflow(claim, layer) + TINY,
    )
    lost += layer.curve.argument_error(layer.parameters.T, claim.is_rounded and not layer.is_exact)
    return count, share, lost


def _sector_bounds(claim: Claim, cell: Cell, sector: Sector) -> tuple[Floats, Floats]:
    """Bounds on `h' - h - sector.slope·D` for twin units whose sums differ by D. The difference
    `h' - h` is a chord's slope times D, but for the errors that the twins make themselves."""
    units = np.arange(claim.network.widths[sector.first])
    *twins, change = twins_of(claim.network, sector, units)
    slopes = chord_slopes(claim.network, sector, units, cell.lower, cell.upper)
    corners = (slopes - sector.slope)[:, None] * [cell.post_lower[change], cell.post_upper[change]]
    error_bound = claim.error_allowance * np.abs(corners).max(axis=(0, 1))
    for source, i in zip(sector[:2], twins, strict=True):
        size = np.maximum(-cell.post_lower[i], cell.post_upper[i])
        error_bound += own_error(units_of(claim, source, i), cell.lower[i], cell.upper[i], size)
        error_bound += np.abs(slopes).max(axis=0) * cell.error[i]
    return corners.min(axis=(0, 1)) - error_bound, corners.max(axis=(0, 1)) + error_bound


def only_adds(network: Network, layer: Layer) -> bool:
    """Whether to bound its sums term by term, which keeps a sum of squares within a root's domain.
    The error of a sum is a share of its terms' sizes, so it is small where they all are. The
    bound may be exactly 0, which a step would take to mean that the sum is above 0."""
    if not network.has_domain or layer.is_product or layer.is_decision:
        return False
    return bool(layer.map.values.min(initial=0) >= 0 and layer.bias.min() >= 0)


def values_fit(claim: Claim, cell: Cell, source: int) -> bool:
    """Whether a source whose sums are in range has values that are defined, and in range too."""
    own = slice(*claim.network.starts[source : source + 2])
    size = np.abs([cell.post_lower[own], cell.post_upper[own]]).max()
    if source == 0:
        return bool(size <= (2.0**126 if claim.is_rounded else LARGEST))
    layer = claim.network.layers[source - 1]
    reach = np.abs([cell.lower[own], cell.upper[own]]).max()
    is_near = reach <= largest_argument(claim, layer)
    return bool(size <= limit_of(claim, layer) and is_near and has_modest_constants(claim, layer))


def largest_argument(claim: Claim, layer: Layer) -> float:
    largest = min(layer.curve.largest_argument, layer.largest_argument)
    return largest if claim.is_rounded and not layer.is_exact else np.inf


def has_modest_constants(claim: Claim, layer: Layer) -> bool:
    p, ends = layer.parameters.T, np.full(layer.units, LARGEST)
    slopes = layer.curve.slope_range(-ends, ends, p) if layer.is_piecewise_linear else 0
    size = np.maximum(np.abs(slopes).max(), layer.map.magnitudes.values.max(initial=0))
    # `span` needs `h - delta` to rise with h, which an assumed error of nearly 100% would undo.
    rises = not isinstance(layer.curve, Smooth) or curve_errors(claim, layer)[1] <= 1
    return bool(size <= LARGEST and rises and layer.curve.fits(p, limit_of(claim, layer)))


def is_summed(claim: Claim, cell: Cell, source: int) -> bool:
    """Whether a source's sums, and everything before them, are known to be in range."""
    return bool(cell.error[claim.network.starts[source]] < np.inf)


def is_in_range(claim: Claim, cell: Cell, source: int | None = None) -> bool:
    """Whether nothing overflows or is undefined up to and including the values of a source, which
    by default is the last layer."""
    source = len(claim.network.layers) if source is None else source
    return is_summed(claim, cell, source) and values_fit(claim, cell, source)


def renew(claim: Claim, cell: Cell, source: int, due: Integers = _NONE) -> bool:
    """Run IBP on a layer if all before it is in range. Returns whether its own sums are too."""
    if not (is_summed(claim, cell, source) or is_in_range(claim, cell, source - 1)):
        return False
    if not (fits := enclose_layer(claim, cell, source, due)):
        own = slice(*claim.network.starts[source : source + 2])
        cell.lower[own], cell.upper[own], cell.error[own] = -np.inf, np.inf, np.inf
    return fits


@np.errstate(all="ignore")
def first_cell(claim: Claim) -> Cell:
    """The root of branch and bound: the region's box, and IBP as far as that stays in range."""
    network = claim.network
    cell = Cell(*np.zeros((len(Cell._fields), network.starts[-1])))
    cell.lower[:], cell.upper[:], cell.error[network.inputs :] = -np.inf, np.inf, np.inf
    cell.lower[: network.inputs], cell.upper[: network.inputs] = claim.box.T
    relax(claim, cell, 0, np.arange(network.inputs))
    for source in range(1, len(network.widths)):
        notice_time()
        renew(claim, cell, source)
    return cell


def least_value(claim: Claim, cell: Cell, row: Row) -> Fraction:
    """A lower bound on a row, exactly, from the post-activation bounds of what it reads."""
    ends = cell.post_upper, cell.post_lower
    return sum((c * Fraction(ends[c > 0][i]) for i, c in claim.terms(row)), claim.constant(row))
