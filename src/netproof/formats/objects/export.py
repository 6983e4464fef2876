"""An object's export, and the comparison of the two without which the export does not count."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.specification import Region
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime.runtime import file_of
from netproof.runtimes.onnxruntime.sessions import SETTINGS, Optimisation, Session

MOST_ROWS = 32  # of an example, that are looked at
_SIZES = 0.1, 1.0, 10.0, 1000.0  # of the moves from the example, in each input's own spread
_SCALES = 1e-3, 1.0, 1e2, 1e4, 1e6, 1e9  # of points around 0, wherever the example is
_MOST_REGIONS = 16  # whose corners are tried
_POINTS, _MOST_POINTS = 16, 1024  # of each size
_WORK = 2**27  # for the points of one size, in multiplications
_SHARE = 1e-4  # of an output's size, by which rounding may part the two
_NUDGE = 2.0**-17  # relative. What such a change of the inputs does, rounding may do too
_MOST_SHARE = 0.003  # but near the example, no more than this share of the output's largest size
_SMALLEST = 1e-6  # of the largest output. A difference below it does not count
_LARGEST = 3e38
_LONGEST_CAUSE = 300


class ObjectExport(NamedTuple):
    content: bytes  # ONNX
    rows: Floats  # [rows, inputs] of the example, with 0 for text
    # The object's own outputs, each [points, values], at [points, inputs] of the model as read.
    run: Callable[[Model, Floats], Sequence[Floats]]
    # The export's outputs at one point, in the same form and order.
    meant: Callable[[Sequence[Any]], Sequence[Any]] = list
    notes: tuple[str, ...] = ()


def library(name: str, purpose: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f"{purpose} needs {name}: pip install {name} ({error})") from error


@contextmanager
def failing_as(fault: str) -> Iterator[None]:
    """Another library, or the user's own code, may raise anything."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        root: BaseException = error
        while root.__cause__:
            root = root.__cause__
        cause = " ".join(str(root).strip().split("\n\n")[0].split())[:_LONGEST_CAUSE]
        raise InputError(f"{fault}: {type(root).__name__}: {cause}") from error


class ExportComparison:
    """Of an object with its export, which was read as the `model`. This is testing, not proof."""

    def __init__(self, export: ObjectExport, model: Model, kind: str) -> None:
        if export.rows.shape[1] != model.inputs:
            raise InputError(
                f"the example has {export.rows.shape[1]:,} values, but the export of the {kind} "
                f"takes {model.inputs:,}; leave out any argument that it does not use"
            )
        self._export, self._model, self._kind = export, model, kind
        self._random = np.random.default_rng(0)
        # Fused kernels may quantise what the graph does not. The verdict itself covers those.
        settings = [SETTINGS[name] for name in model.assumptions if name in SETTINGS]
        self._session = Session(export.content, settings, Optimisation.OFF)
        self._trials = list(_trial_points(export.rows, model, self._random))
        # An output that cancels to about 0 at some points still has its usual rounding there.
        near = self._exported(np.vstack([points for is_near, points in self._trials if is_near]))
        self._usual = [_sizes(y).max() for y in near]

    def require_same_outputs(self) -> None:
        """At the example, at points near it and far from it, and at every scale."""
        for is_near, points in self._trials:
            self._require_same_at(points, is_near)

    def require_same_in(self, regions: Sequence[Region]) -> None:
        """At the centres and some corners of boxes that begin with the model's inputs."""
        width, step = self._model.inputs, -(-len(regions) // _MOST_REGIONS)
        for region in regions[:: step or 1]:
            if len(region.lower) >= width:
                lower, upper = (
                    np.array(ends[:width], object).clip(-_LARGEST, _LARGEST).astype(float)
                    for ends in (region.lower, region.upper)
                )
                is_low = self._random.random((_point_count(self._model), width)) < 0.5
                points = [lower, upper, (lower + upper) / 2, *np.where(is_low, lower, upper)]
                self._require_same_at(_as_taken(self._model, np.array(points)), False)

    def _exported(self, points: Floats) -> list[Floats]:
        file = file_of(self._model)
        assert file is not None
        each = (self._export.meant(self._session.run(point, file.ends)[1]) for point in points)
        return [np.array(ys, float).reshape(len(points), -1) for ys in zip(*each, strict=True)]

    def _require_same_at(self, points: Floats, is_near: bool) -> None:
        model, kind = self._model, self._kind
        with failing_as(f"the {kind} fails on inputs like the example"):
            points, own = _outputs_where_defined(self._export, model, points)
        found = self._exported(points)
        if [y.shape for y in own] != [y.shape for y in found]:
            raise InputError(f"the export of the {kind} has other outputs than it has itself")
        nudges = _NUDGE * self._random.choice([-1, 1], points.shape)
        nudges[:, list(model.whole_inputs)] = 0
        nearby = self._exported(points * (1 + nudges)), self._exported(points * (1 - nudges))
        for ours, theirs, usual, *near in zip(found, own, self._usual, *nearby, strict=True):
            for point, place in np.argwhere(_differ(ours, theirs, usual, near, is_near))[:1]:
                where = ", ".join(f"{x:.6g}" for x in points[point, :8])
                raise InputError(
                    f"the {kind} gives {theirs[point, place]:.7g} where its export gives "
                    f"{ours[point, place]:.7g}, at [{where}{', ...' * (model.inputs > 8)}], so no "
                    "verdict would be about it. It may be random, keep state, need more than "
                    "float32's digits, or have a setting that the exporter ignores"
                )


def _sizes(outputs: Floats) -> Floats:
    return np.abs(np.nan_to_num(outputs, posinf=0, neginf=0))


@np.errstate(all="ignore")
def _differ(
    ours: Floats, theirs: Floats, usual: float, nearby: Sequence[Floats], is_near: bool
) -> Any:
    """Where the export is not finite, the verdict itself says so."""
    size = _sizes(ours)
    effect = np.nan_to_num(sum(np.abs(y - ours) for y in nearby), nan=np.inf)
    if is_near:
        effect = np.minimum(effect, _MOST_SHARE * size.max())
    else:  # a sine of a huge number is noise, which one point's nudges may miss by chance
        effect = effect + 2 * np.median(effect, axis=0)
    allowed = _SHARE * (size + size.mean(axis=0)) + effect + _SMALLEST * max(size.max(), usual)
    return np.isfinite(ours) & ~(np.abs(ours - theirs) <= allowed)


def _outputs_where_defined(
    export: ObjectExport, model: Model, points: Floats
) -> tuple[Floats, Sequence[Floats]]:
    """The object may refuse some points, as a logarithm's or a table's argument."""
    with suppress(Exception):
        return points, export.run(model, points)
    kept = [point for point in points if _is_defined(export, model, point)]
    points = np.array(kept) if kept else _as_taken(model, export.rows)
    return points, export.run(model, points)


def _is_defined(export: ObjectExport, model: Model, point: Floats) -> bool:
    with suppress(Exception):
        export.run(model, point[None])
        return True
    return False


def _point_count(model: Model) -> int:
    return min(max(_WORK // max(model.network.products, 1), 2), _POINTS)


def _trial_points(
    rows: Floats, model: Model, random: np.random.Generator
) -> Iterator[tuple[bool, Floats]]:
    """In sets of one size, with whether they are near the example. Every category is among them,
    unless there are very many."""
    yield True, _as_taken(model, rows)
    tables = {
        i: whole.values or range(whole.least, whole.most + 1)
        for i, whole in model.whole_inputs.items()
        if whole.categories or whole.is_category
    }
    count = min(max([_point_count(model), *map(len, tables.values())]), _MOST_POINTS)
    spread = np.ptp(rows, axis=0)
    spread = np.where(spread > 0, spread, np.maximum(np.abs(rows[0]), 1))
    moves = [(size <= 1, rows, size * spread) for size in _SIZES]
    moves += [(False, np.zeros_like(rows), scale) for scale in (0, *_SCALES)]
    for is_near, centres, reach in moves:
        points = centres[random.integers(len(rows), size=count)]
        points = points + reach * random.uniform(-1, 1, points.shape)
        for i, values in tables.items():
            places = random.permutation(max(count, len(values)))[:count] % len(values)
            points[:, i] = [values[k] for k in places.tolist()]
        yield is_near, _as_taken(model, points)


def _as_taken(model: Model, points: Floats) -> Floats:
    singles = points.clip(-_LARGEST, _LARGEST).astype(np.float32)
    return model.nearest_taken(singles).astype(np.float64)
