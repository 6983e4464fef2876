"""How far an error in each period moves a run, by linearising the closed loop along it."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.checker.cell import first_cell
from netproof.checker.claim import claim_on
from netproof.claims.continuous.conditions import When
from netproof.model.clock import notice_time
from netproof.model.maps import Floats
from netproof.model.specification import Region
from netproof.search.continuous.sampling import RunSurvey
from netproof.search.continuous.simulation import ROUGH, as_lanes, from_lanes
from netproof.search.plain_steps import tighten

_MEMORY = 256  # periods


class Sensitivity(NamedTuple):
    """Each is [periods, values]: the states, then the held terms, then the outputs."""

    to_errors: Floats  # [..., states]: the most that an error of 1 in every period so far can add
    reach: Floats  # about how far the disturbances can move a value
    slop: Floats  # and how far the looseness of CROWN on the held terms can, with no split


class Demand(NamedTuple):
    """What one region asks of a discretisation."""

    survey: RunSurvey
    linear: Sensitivity
    weights: Floats  # [states]: each period's weighted remainders should sum to at most 1


def demand_of(survey: RunSurvey, gaps: Floats) -> Demand:
    """For a proof that has these gaps to spare, which are shaped as the survey's slacks are."""
    linear = _sensitivity(survey, int(gaps.min(axis=(0, 1)).argmin()))
    return Demand(survey, linear, _weights(survey, gaps, linear))


def scales_of(survey: RunSurvey) -> Floats:
    """For each state, a length that is small beside its values, but never 0."""
    sizes = np.abs(np.nan_to_num(survey.states, posinf=0, neginf=0)).max(axis=(0, 2))
    return np.asarray(1e-4 * sizes + 1e-6 * sizes.max() + 1e-12)


@np.errstate(all="ignore")
def _sensitivity(survey: RunSurvey, run: int) -> Sensitivity:
    slopes, pushes = _linearised(survey, run)
    count, sums = slopes.shape[2], []
    recent = np.zeros((0, count, count + pushes.shape[2]))  # what each period's errors have become
    for slope, push in zip(slopes, pushes, strict=True):
        notice_time()
        own = np.eye(len(push), count)  # an error may come in at either end of its period
        own[:count] = np.maximum(own[:count], np.abs(slope[:count]))
        fresh = np.hstack([own, push])
        now = np.concatenate([(slope @ recent[-_MEMORY:]).clip(-1e100, 1e100), fresh[None]])
        sums.append(np.abs(now).sum(axis=0))
        recent = now[:, :count]
    ends = np.cumsum([count, len(survey.sampler.disturbance_box)])
    to_errors, reach, slop = np.split(np.array(sums), ends, axis=2)
    return Sensitivity(to_errors, reach.sum(axis=2), slop.sum(axis=2))


def _linearised(survey: RunSurvey, run: int) -> tuple[Floats, Floats]:
    """For each period, how the state at its end and its controls depend on the state at its start;
    and how far each disturbance, and the slop of each held term, moves them. Differences across the
    runs' own spread smooth over kinks, as a proof's lines do."""
    runs, simulator, box = survey.runs, survey.sampler.simulator, survey.sampler.disturbance_box
    count, samples, slop = runs.states.shape[1], runs.periods + 1, _slop(survey)
    own = np.nan_to_num(np.ptp(runs.at_samples, axis=2) / 2) + scales_of(survey)
    radii = np.hstack([own, np.tile(np.append(np.ptp(box, axis=1) / 2, slop), (samples, 1))])
    rest = np.tile(np.append(box.mean(axis=1), 0 * slop), (samples, 1))
    middle, signs = np.hstack([runs.at_samples[..., run], rest]), np.eye(radii.shape[1])
    lanes = as_lanes(middle[..., None] + radii[..., None] * np.hstack([signs, -signs]))
    x, d, errors = np.split(lanes, [count, count + len(box)])
    (held := simulator.controls(x, d))[: simulator.held] += errors
    moved = simulator.through(x, held, d[None], 1.0, np.zeros((count, 1)), 10 * ROUGH)[1][-1]
    above, below = np.split(from_lanes(np.vstack([moved, held]), samples), 2, axis=2)
    slopes, pushes = np.split((above - below) / 2, [count], axis=2)
    slopes = np.where(np.isfinite(slopes), slopes / own[:, None], np.eye(*slopes.shape[1:]))
    return slopes, np.nan_to_num(pushes, posinf=0, neginf=0)


def _slop(survey: RunSurvey) -> Floats:
    """By how much CROWN's bounds on each held term are wider than the runs, at the start."""
    simulator, runs = survey.sampler.simulator, survey.runs
    points = np.vstack([runs.states[0], runs.disturbances[0, 0]])
    lower, upper = (tuple(map(Fraction, ends.tolist())) for ends in (points.min(1), points.max(1)))
    claim = claim_on(simulator.control, Region("", lower, upper, ()), simulator.arithmetics)
    tighten(claim, cell := first_cell(claim), [])
    widths = (cell.post_upper - cell.post_lower)[simulator.control.starts[-2] :]
    excess = (widths - np.ptp(runs.controls[0], axis=1))[: simulator.held]
    return np.asarray(np.nan_to_num(excess / 2, posinf=0).clip(0))


@np.errstate(all="ignore")
def _weights(survey: RunSurvey, gaps: Floats, linear: Sensitivity) -> Floats:
    """For each state, the share of a gap that an error of 1 in every period can take. The least in
    each period counts."""
    gaps = gaps.copy()  # no error has come in at the start, unless the next sample is read
    gaps[0, :-1][[when is not When.NEXT for _, when in survey.sampler.requirements]] = np.inf
    by_instant, steps = gaps.reshape(len(gaps), -1), scales_of(survey) / 16
    least, periods = by_instant.min(axis=1), survey.instants.astype(np.int64)
    order = np.lexsort([least, periods])
    at = order[np.unique(periods[order], return_index=True)[1]]
    if not len(at := at[np.isfinite(least[at])]):
        return 0 * steps
    condition, run = np.unravel_index(by_instant[at].argmin(axis=1), gaps.shape[1:])
    each = np.arange(len(at))
    middle = survey.inputs_at(survey.runs, survey.instants[at], survey.states[at])[each, :, run]
    shifts = np.tile(np.eye(middle.shape[1] // 3, len(steps)) * steps, (3, 1))
    moved = as_lanes(middle[..., None] + np.hstack([shifts, -shifts]))
    above, below = np.hsplit(
        from_lanes(survey.sampler.slacks_at(moved), len(at))[each, condition], 2
    )
    slopes = np.nan_to_num(np.abs(above - below) / (2 * steps))
    lost = np.einsum("ka,kai->ik", slopes, linear.to_errors[periods[at], : len(steps)])
    return np.asarray((lost / np.maximum(least[at], 1e-5 * slopes @ steps + 1e-300)).max(axis=1))
