"""A network and a region as flat arrays, for the kernels."""

from fractions import Fraction
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from netproof.checker import cell
from netproof.checker.claim import Claim
from netproof.checker.fast.sets import NO_SETS
from netproof.jit.compiled import address_of
from netproof.jit.lanes import WIDTH
from netproof.model.certificate import EVERY_CASE, LARGEST
from netproof.model.clock import notice_time
from netproof.model.curve import Hinge
from netproof.model.curves import quantise
from netproof.model.maps import Floats, Integers, Map, Sparse
from netproof.model.network import MOST_DENSE_WEIGHTS, Activation, Layer, Network
from netproof.model.products import Products
from netproof.model.rounding import double_below
from netproof.model.smooth import MOST_MARKS, MOST_PARAMETERS, Smooth
from netproof.model.specification import Region
from netproof.model.verdict import Arithmetic

# Columns of `Net.units`. A piecewise-linear unit clamps z to [FLOOR, CEILING], then multiplies by
# LEFT below 0 and by RIGHT above. SMOOTH is 1 for sigmoid, 2 for tanh, FORMULA, STAIRS or JUMP.
# The activation's error is delta = ABSOLUTE + BY_H·|h| + BY_Z·|z|.
BIAS, LEFT, RIGHT, FLOOR, CEILING, SMOOTH, ABSOLUTE, BY_H, BY_Z = range(9)
PRODUCTS, EXTRA, UNDERFLOW, LIMIT, LARGEST_ARGUMENT, ROLE, SECTOR_SLOPE = range(9, 16)
FACTOR, BRIDGE = 1, 2  # roles
# Only with one of those three. ADDRESSES are those of the compiled formula and slope.
NONNEGATIVE_FROM, PERIOD, SLOPE_FLOOR, ADDRESSES, PARAMETERS = 16, 17, 18, 19, 21
MARKS = PARAMETERS + MOST_PARAMETERS
FORMULA, STAIRS, JUMP = 3, 4, 5  # a JUMP is STAIRS from 0 to 1, with its tie at 0
STEP, ARGUMENT_ERROR = PARAMETERS, PARAMETERS + 1  # of STAIRS, which end at FLOOR and CEILING
# Columns of `Net.layers`: its units are START..STOP, and it reads variables within FIRST..LAST.
# CUT_LAYER is the last one up to it. From TWINS on are the first variables of its sector, or 0.
START, STOP, FIRST, LAST, OFFSET, FORM, CUT_LAYER, TWINS = range(8)
BLOCK, LISTED, ADDED, PAIRS = range(4)  # ADDED is LISTED, in a layer that `only_adds`
_LISTED_COST = 6  # of an entry, beside a weight in a block


class Net(NamedTuple):
    """A network in one arithmetic. The constants above name the columns of `layers` and `units`."""

    layers: Integers  # [layers, 10]
    weights: Floats  # in a BLOCK, W_ij is at OFFSET + (j - FIRST)·(STOP - START) + (i - START)
    entry_starts: Integers  # [variables + 1], into the next two, for the other forms
    reads: Integers  # [entries, 2]: a variable, and in PAIRS its partner
    entry_weights: Floats
    units: Floats  # [variables, columns]
    roundoff: float  # 2^-24, or 0 over the reals
    error_allowance: float  # the relative allowance for the checker's own rounding
    sets: Floats = NO_SETS  # of the region: see `sets.py`


class FlatRows(NamedTuple):
    """The rows of every case. The constraints come first in each, and alone make the last case."""

    case_starts: Integers  # [cases + 2], into the next two
    constants: Floats
    row_starts: Integers  # into the next two
    variables: Integers
    coefficients: Floats
    caution: float = 1.0  # how many times the error allowance to give up


def knows(network: Network) -> bool:
    """Whether the kernels have all of a network's activations. Others go to the batched engine."""
    return all(
        a.curve.is_linear
        or a.curve.is_stepped
        or isinstance(a.curve, Hinge | Smooth)
        or a.activation in tuple(Activation)
        for a in network.layers
    )


@lru_cache(maxsize=3)
def flatten_network(
    network: Network, is_rounded: bool, function_error: Fraction, error_allowance: float
) -> Net:
    arithmetic = Arithmetic.FLOAT32 if is_rounded else Arithmetic.REAL
    claim = Claim(
        network, Region("", (), (), ()), frozenset([arithmetic]), function_error, error_allowance
    )
    is_wide = any(a.curve.has_ties or isinstance(a.curve, Smooth) for a in network.layers)
    units = np.zeros((network.starts[-1], MARKS + MOST_MARKS if is_wide else NONNEGATIVE_FROM))
    units[:, [LEFT, RIGHT, FLOOR, CEILING, LARGEST_ARGUMENT]] = 1, 1, -np.inf, np.inf, np.inf
    units[:, LIMIT] = 2.0**126 if is_rounded else LARGEST
    counts, reads = np.zeros(len(units) + 1, np.int64), [np.zeros((0, 2), np.int64)]
    layers, blocks, entry_weights = [], [], [np.zeros(0)]
    is_cut_layer = np.isin(np.arange(len(network.widths)), network.cut_layers)
    cut_layer, size = 0, 0
    offsets, described, rows_of = dict[object, int](), dict[object, int](), cache(_all_rows)
    for number, layer in enumerate(network.layers, start=1):
        (start, stop), columns = network.starts[number : number + 2], network.columns(layer)
        form, cut_layer = _form(network, layer), number if is_cut_layer[number] else cut_layer
        first, last, key = columns.min(), columns.max() + 1, _placed_map(network, layer)
        if isinstance(layer.map, Products):
            counts[start + 1 : stop + 1] = layer.map.values.shape[1]
            reads.append(columns[layer.map.pairs].reshape(2, -1).T)
            entry_weights.append(layer.map.values.ravel())
        elif form != BLOCK:
            rows = rows_of(layer.map)
            counts[start + 1 : stop + 1] = np.diff(rows.starts)
            reads.append(np.repeat(columns[rows.columns, None], 2, axis=1))
            entry_weights.append(rows.values)
        elif key not in offsets:
            blocks.append(block := np.zeros((last - first) * layer.units))
            block.reshape(-1, layer.units)[columns - first] = layer.map.dense().T
            offsets[key], size = size, size + len(block)
        twins = [network.starts[source] for source in (layer.sector or (0, 0, 0))[:3]]
        layers.append((start, stop, first, last, offsets.get(key, 0), form, cut_layer, *twins))
        if (earlier := described.setdefault(_kind(layer), start)) == start:
            _describe(units[start:stop], claim, layer)
        else:
            units[start:stop] = units[earlier : earlier + layer.units]
    weights = np.concatenate([*blocks, np.zeros(WIDTH)])  # the last load may run past the end
    listed = counts.cumsum(), np.array(np.vstack(reads), order="C"), np.concatenate(entry_weights)
    return Net(
        np.array(layers, np.int64), weights, *listed, units, 2.0**-24 * is_rounded, error_allowance
    )


def _all_rows(weights: Map) -> Sparse:
    return weights.rows(np.arange(weights.shape[0]))


def _placed_map(network: Network, layer: Layer) -> object:
    """Equal for layers that can share a block, as the steps of a loop do."""
    first = network.starts[min(layer.sources)]
    return id(layer.map), *((network.starts[s] - first, network.widths[s]) for s in layer.sources)


def _kind(layer: Layer) -> object:
    """All that `_describe` reads of a layer, so that equal layers are described once."""
    numbers = layer.bias.tobytes(), layer.parameters.tobytes(), layer.sector and layer.sector.slope
    rounding = layer.extra_roundings, layer.is_exact, layer.largest_argument
    return id(layer.map), layer.activation, *rounding, *numbers


@np.errstate(all="ignore")
def _describe(units: Floats, claim: Claim, layer: Layer) -> None:
    curve, p = layer.curve, layer.parameters.T
    units[:, BIAS] = layer.bias
    units[:, PRODUCTS] = -1 if layer.is_exact else layer.map.terms  # -1 counts no rounding
    units[:, EXTRA] = layer.extra_roundings * (not layer.is_exact)
    units[:, [ABSOLUTE, BY_H, BY_Z]] = cell.curve_errors(claim, layer)
    units[:, UNDERFLOW] = cell.underflow(claim, layer)
    units[:, ROLE] = FACTOR * curve.is_factor + BRIDGE * curve.is_bridge
    units[:, SECTOR_SLOPE] = layer.sector.slope if layer.sector else 0
    units[:, LARGEST_ARGUMENT] = cell.largest_argument(claim, layer)
    is_short = (units[:, PRODUCTS] + units[:, EXTRA]).max() < 2**22
    is_modest = is_short and cell.has_modest_constants(claim, layer)
    units[:, LIMIT] = cell.limit_of(claim, layer) if is_modest else -1  # never in range
    if isinstance(curve, Smooth):
        units[:, SMOOTH], units[:, PERIOD] = FORMULA, curve.period
        units[:, SLOPE_FLOOR] = curve.slope_floor
        units[:, ADDRESSES:PARAMETERS] = address_of(curve.formula), address_of(curve.slope)
        units[:, NONNEGATIVE_FROM], units[:, MARKS:] = curve.nonnegative_from(p), np.inf
        for column, values in (*enumerate(p, PARAMETERS), *enumerate(curve.marks(p), MARKS)):
            units[:, column] = values
    elif isinstance(curve, Hinge):
        units[:, LEFT] = curve.left(p)
    elif curve.is_linear:
        units[:, LEFT] = units[:, RIGHT] = curve.derivative(np.zeros(layer.units), p)
    elif layer.activation is Activation.CLIP:
        units[:, [FLOOR, CEILING]] = layer.parameters
    elif layer.is_decision:
        units[:, [SMOOTH, STEP, FLOOR, CEILING]] = JUMP, 1, 0, 1
    elif curve.is_stepped:
        units[:, SMOOTH], units[:, STEP] = STAIRS, p[quantise.STEP]
        units[:, [FLOOR, CEILING]] = (p[[quantise.LEAST, quantise.GREATEST]] * p[quantise.STEP]).T
        units[:, ARGUMENT_ERROR] = curve.argument_error(p, claim.is_rounded and not layer.is_exact)
    else:
        units[:, SMOOTH] = {"sigmoid": 1, "tanh": 2}[layer.activation]


def _block_size(network: Network, layer: Layer) -> int:
    starts = network.starts
    return layer.units * (starts[max(layer.sources) + 1] - starts[min(layer.sources)])


def _form(network: Network, layer: Layer) -> int:
    notice_time()
    if layer.is_product or cell.only_adds(network, layer):
        return PAIRS if layer.is_product else ADDED
    return LISTED if _LISTED_COST * layer.map.products < _block_size(network, layer) else BLOCK


@lru_cache(maxsize=3)
def flat_size(network: Network) -> int:
    """What a pass through the tables costs, counted in weights of a block."""
    return sum(
        _block_size(network, a) if _form(network, a) == BLOCK else _LISTED_COST * a.map.products
        for a in network.layers
    )


@lru_cache(maxsize=3)
def fits_tables(network: Network) -> bool:
    """Whether the kernels can take a network, in tables of a modest size."""
    blocks = {
        _placed_map(network, layer): _block_size(network, layer)
        for layer in network.layers
        if _form(network, layer) == BLOCK
    }
    listed = sum(a.map.products for a in network.layers if _form(network, a) != BLOCK)
    return knows(network) and sum(blocks.values()) + 3 * listed <= MOST_DENSE_WEIGHTS


def flatten_rows(claim: Claim) -> FlatRows:
    cases = [claim.rows(case) for case in (*range(len(claim.region.cases)), EVERY_CASE)]
    rows = [row for case in cases for row in case]
    floats: dict[int, tuple[float, list[int], list[float]]] = {}  # cases tend to share their rows
    for key, row in {id(row): row for row in rows}.items():
        notice_time()
        terms = claim.terms(row)
        coefficients = [double_below(c) for _, c in terms]
        floats[key] = double_below(claim.constant(row)), [i for i, _ in terms], coefficients
    each = [floats[id(row)] for row in rows]
    return FlatRows(
        np.array([0, *accumulate(map(len, cases))], dtype=np.int64),
        np.array([row[0] for row in each]),
        np.array([0, *accumulate(len(row[1]) for row in each)], dtype=np.int64),
        np.array([variable for row in each for variable in row[1]], dtype=np.int64),
        np.array([c for row in each for c in row[2]]),
    )
