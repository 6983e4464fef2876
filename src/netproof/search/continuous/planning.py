"""Choosing the order and the sub-steps, so that remainders take little of the slack."""

import math
from collections.abc import Sequence

import numpy as np

from netproof.claims.continuous.nodes import reached
from netproof.claims.continuous.problem import ContinuousProblem
from netproof.claims.continuous.series import TaylorSeries
from netproof.model.discretisation import MAX_SUBSTEPS, Discretisation
from netproof.model.errors import InputError
from netproof.model.maps import Floats, Integers
from netproof.search.continuous.boxes import Fineness, RegionBoxes
from netproof.search.continuous.sensitivity import Demand

_ORDERS = 2, 3, 4, 6, 8, 12
_ROUNDS = 16  # of dividing periods further
_MOST_NODES = 400_000  # of all sub-steps
_PASS = 8  # units that one pass narrows


class NoEnclosure(Exception):
    """No discretisation within the limits bounds the runs through a period."""

    def __init__(self, period: int) -> None:
        self.period = period


def discretisation_for(
    problem: ContinuousProblem, demands: Sequence[Demand], fineness: Fineness, horizon: int
) -> Discretisation:
    """The cheapest that meets the demands, or else the nearest. Raises `NoEnclosure`."""
    try:
        return _best(problem, demands, fineness).chosen(horizon)
    except NoEnclosure:
        return _best(problem, demands, fineness._replace(slop=0, room=fineness.room / 4)).chosen(
            horizon
        )


def _best(problem: ContinuousProblem, demands: Sequence[Demand], fineness: Fineness) -> "_Planner":
    best, failure = None, NoEnclosure(0)
    for order in _ORDERS:
        try:
            planner = _Planner(problem, problem.plant.series(order), demands, fineness)
            if best and best.shortfall <= 1 and planner.cost >= best.cost:
                break
            planner.divide(best.cost if best and best.shortfall <= 1 else math.inf)
        except NoEnclosure as error:
            if (failure := error) and (best or order > 3):
                break
            continue
        except InputError:  # the series is past a limit
            if order == _ORDERS[0]:
                raise
            break
        if best and (planner.shortfall, planner.cost) >= (best.shortfall, best.cost):
            break
        best = planner
    if not best:
        raise failure
    return best


class _Planner:
    def __init__(
        self,
        problem: ContinuousProblem,
        series: TaylorSeries,
        demands: Sequence[Demand],
        fineness: Fineness,
    ) -> None:
        self._series, breach = series, problem.breach
        self._regions = [RegionBoxes(problem, series, demand, fineness) for demand in demands]
        periods = max(demand.survey.runs.periods for demand in demands)
        self.fewest: Integers = np.full(
            math.ceil(breach.instant) if breach else periods, fineness.least
        )
        if breach:
            self.fewest = np.maximum(
                self.fewest, [*map(len, breach.disturbances)][: len(self.fewest)]
            )
        nodes = reached(series.program.nodes, (f for level in series.levels[:-1] for f in level))
        self._nodes = len(nodes) + (4 + series.order) * series.field.states + 10  # of a sub-step
        self._units = problem.model.network.starts[-1] * len(
            self.fewest
        )  # of all runs of the model
        self.counts, self.shortfall = self.fewest.astype(np.int64), math.inf
        self._bend, self._is_nonlinear = 0.0, min(nodes, default=0) < 0

    @property
    def cost(self) -> float:
        """Relaxations lose more in a step whose terms fall slowly, which a proof pays in splits."""
        return self._cost(int(self.counts.sum())) * (1 + self._bend) ** 2

    def _cost(self, steps: int) -> float:
        """The size of the graph, times the units that are narrowed by passes through it."""
        narrowed = steps * (_PASS + self._series.field.states) + self._units / 2
        return (steps * self._nodes + self._units) * narrowed

    def divide(self, most_cost: float) -> None:
        """Until the demands are met, or it would cost more. `shortfall` is then at least 1."""
        finer = self.counts
        most_steps = min(MAX_SUBSTEPS, max(_MOST_NODES / self._nodes, 2 * self.fewest.sum()))
        for _ in range(_ROUNDS):
            self.counts = finer
            found = [region.boxes(finer) for region in self._regions]
            excess = _padded([boxes.excess for boxes in found]).max(axis=0)
            steps = int((finer := self._finer(finer, excess)).sum())
            if steps == self.counts.sum() or steps > most_steps or self._cost(steps) > most_cost:
                break
        if not np.isfinite(excess).all():
            raise NoEnclosure(int(np.isinf(excess).argmax()))
        self._bend = max(boxes.bend for boxes in found) * self._is_nonlinear
        self.shortfall = max(excess.mean() if len(excess) else 0, 1.0)

    def chosen(self, horizon: int) -> Discretisation:
        found = [region.grown(self.counts) for region in self._regions]
        arrays = (_padded(each) for each in list(zip(*found, strict=True))[:4])
        return Discretisation(self._series.order, tuple(self.counts.tolist()), horizon, *arrays)

    def _finer(self, counts: Integers, excess: Floats) -> Integers:
        """Errors add up over the periods, so it is their mean that has to be small."""
        if not len(excess) or excess.mean() <= 1:
            return counts
        limit = 1.0 if np.isfinite(excess).all() else max(4, *np.nan_to_num(excess, posinf=0))
        factors = np.where(np.isinf(excess), 2, (excess / limit) ** (1 / self._series.order))
        wanted = np.ceil(counts * factors.clip(1, np.where(counts < 4, 2, 4)))
        if self._series.field.disturbances:  # each of their parts must be a whole number of steps
            return np.asarray(2 ** np.ceil(np.log2(wanted)), np.int64)
        grain = 2 ** np.maximum(np.floor(np.log2(wanted)) - 1, 0)  # so that few lengths differ
        return np.asarray(np.ceil(wanted / grain) * grain, np.int64)


def _padded(arrays: Sequence[Floats]) -> Floats:
    """As one array, with zeros after the end of the shorter ones."""
    joined = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]))
    for row, array in zip(joined, arrays, strict=True):
        row[: len(array)] = array
    return joined
