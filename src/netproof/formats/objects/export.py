"""An object's export, and the comparison of the two without which the export does not count."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime.runtime import file_of
from netproof.runtimes.onnxruntime.sessions import Session

MOST_ROWS = 32  # of an example, that are looked at
_SIZES = 0.1, 1.0, 10.0, 1000.0  # of the moves from the example, in each input's own spread
_POINTS, _MOST_POINTS = 16, 1024  # of each size
_WORK = 2**27  # for the points of one size, in multiplications
_SHARE = 1e-4  # of an output's size, by which rounding may part the two
_NUDGE = 2.0**-17  # relative. What such a change of the inputs does, rounding may do too
_MOST_SHARE = 0.003  # but near the example, no more than this share of the output's largest size
_SMALLEST = 1e-6  # of the largest output. A difference below it does not count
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


def require_same_outputs(export: ObjectExport, model: Model, kind: str) -> None:
    """At the example, and at points near it and far from it. This is testing, not proof."""
    file, random = file_of(model), np.random.default_rng(0)
    assert file is not None
    if export.rows.shape[1] != model.inputs:
        raise InputError(
            f"the example has {export.rows.shape[1]:,} values, but the export of the {kind} "
            f"takes {model.inputs:,}; leave out any argument that it does not use"
        )
    session = Session(export.content)

    def exported(points: Floats) -> list[Floats]:
        each = (export.meant(session.run(point, file.ends)[1]) for point in points)
        return [np.array(ys, float).reshape(len(points), -1) for ys in zip(*each, strict=True)]

    for size, points in _trial_points(export.rows, model, random):
        with failing_as(f"the {kind} fails on inputs like the example"):
            points, own = _outputs_where_defined(export, model, points)
        found = exported(points)
        if [y.shape for y in own] != [y.shape for y in found]:
            raise InputError(f"the export of the {kind} has other outputs than it has itself")
        nudges = _NUDGE * random.choice([-1, 1], points.shape)
        nudges[:, list(model.whole_inputs)] = 0
        nearby = exported(points * (1 + nudges)), exported(points * (1 - nudges))
        for ours, theirs, *near in zip(found, own, *nearby, strict=True):
            for point, place in np.argwhere(_differ(ours, theirs, near, size <= 1))[:1].tolist():
                where = ", ".join(f"{x:.6g}" for x in points[point, :8])
                raise InputError(
                    f"the {kind} gives {theirs[point, place]:.7g} where its export gives "
                    f"{ours[point, place]:.7g}, at [{where}{', ...' * (model.inputs > 8)}], so no "
                    "verdict would be about it. It may be random, keep state, need more than "
                    "float32's digits, or have a setting that the exporter ignores"
                )


@np.errstate(all="ignore")
def _differ(ours: Floats, theirs: Floats, nearby: Sequence[Floats], is_near: bool) -> Any:
    """Where the export is not finite, the verdict itself says so."""
    size = np.abs(np.nan_to_num(ours, posinf=0, neginf=0))
    effect = np.nan_to_num(sum(np.abs(y - ours) for y in nearby), nan=np.inf)
    effect = np.minimum(effect, _MOST_SHARE * size.max() if is_near else np.inf)
    allowed = _SHARE * (size + size.mean(axis=0)) + effect + _SMALLEST * size.max()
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


def _trial_points(
    rows: Floats, model: Model, random: np.random.Generator
) -> Iterator[tuple[float, Floats]]:
    """By how far they move. Every category is among them, unless there are very many."""
    yield 0, _as_taken(model, rows)
    tables = {
        i: whole.values or range(whole.least, whole.most + 1)
        for i, whole in model.whole_inputs.items()
        if whole.categories or whole.is_category
    }
    count = min(max(_WORK // max(model.network.products, 1), 2), _POINTS)
    count = min(max([count, *map(len, tables.values())]), _MOST_POINTS)
    spread = np.ptp(rows, axis=0)
    spread = np.where(spread > 0, spread, np.maximum(np.abs(rows[0]), 1))
    for size in _SIZES:
        points = rows[random.integers(len(rows), size=count)]
        points = points + size * spread * random.uniform(-1, 1, points.shape)
        for i, values in tables.items():
            places = random.permutation(max(count, len(values)))[:count] % len(values)
            points[:, i] = [values[k] for k in places.tolist()]
        yield size, _as_taken(model, points)


def _as_taken(model: Model, points: Floats) -> Floats:
    singles = points.clip(-3e38, 3e38).astype(np.float32)
    return model.nearest_taken(singles).astype(np.float64)
