"""One run of `train`: everything is read and checked first, then trained, saved and measured."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from netproof.api.loading import (
    FileName,
    ModelSource,
    SpecificationSource,
    load_pair,
    require_inputs_spared,
)
from netproof.api.settings import Number, exact, search_options
from netproof.api.training import held_out
from netproof.api.training.problems import is_table, specification_of
from netproof.api.training.radius import domain_of, radius_for
from netproof.api.training.result import HeldOut, Training
from netproof.api.training.rows import Data, read_data, read_like, split
from netproof.api.training.start import Start
from netproof.api.verify import verify
from netproof.formats.files import write_atomically
from netproof.formats.numbers import counted
from netproof.formats.onnx.labels import CLASSES_KEY, COLUMNS_KEY, labels_of
from netproof.formats.onnx.reader import read_onnx
from netproof.formats.reading import naming
from netproof.formats.specifications import load_domain
from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.network import Network
from netproof.model.verification import Verification
from netproof.training import recipe as recipes
from netproof.training.on_data import Examples, given_learner, new_learner
from netproof.training.on_regions import train_on_regions
from netproof.training.proving import Outcome, learn_from, train_for_proof, train_once
from netproof.training.ranges import require_within
from netproof.training.recipe import Progress, Recipe
from netproof.training.samples import is_in_a_box, points_around, points_inside

_HOLDOUT, _MOST_HELD_OUT = 0.1, 1000
_CLAIM_SECONDS, _ROW_SECONDS = 60.0, 1.0
_EARLY_SHARE = 1 / 6  # of the timeout, while more training could still make the proof easier
_MOST_POINTS, _MOST_NUMBERS = 16384, 2**22  # drawn where there is no data


@dataclass(frozen=True, kw_only=True)
class Settings:
    """As `train` describes them."""

    radius: Number | None
    relative: bool
    domain: Sequence[Number] | None
    columns: Sequence[str | int] | None
    specification: SpecificationSource | None
    start: ModelSource | None
    task: str | None
    classes: Sequence[object] | None
    ignore: Sequence[str]
    holdout: float | None
    test: Any
    tolerance: Number | None
    hidden: int | Sequence[int] | None
    steps: int | None
    seed: int
    rate: float | None
    until_proved: bool
    attempts: int
    timeout: float | None
    out: FileName | None


class Run:
    def __init__(self, problem: Any, labels: Any, settings: Settings) -> None:
        self._settings = settings
        has_data = labels is not None or is_table(problem)
        self._claim_source = source = _claim_source(problem, has_data, settings)
        _require_sense(problem, has_data, source is not None, settings)
        self.claim = None if source is None else specification_of(source)
        self._start = start = None if settings.start is None else Start(settings.start)
        if start and self.claim:
            with naming(source) if _is_file(source) else naming("the claim"):
                start.network, self.claim = load_pair(start.network, self.claim)
        given = problem, source, settings.test, settings.start
        self.files = [Path(path) for path in given if _is_file(path)]
        self.files += start.network.side_files if start else ()
        require_inputs_spared([settings.out], *self.files)
        if settings.out is not None:
            _require_writable(Path(settings.out))
        self._domain = domain_of(settings.domain)
        self._data, self._radius, self._trained, self._held = None, None, None, None
        if has_data:
            self._read(problem, labels)
        self._recipe = self._chosen_recipe()
        self._stored = start and start.stored_weights()
        self._wants_proof = settings.until_proved or bool(
            self.claim and (settings.specification is not None or start)
        )

    @property
    def searches(self) -> bool:
        return self._wants_proof or bool(self._radius and self._held)

    def _read(self, inputs: Any, labels: Any) -> None:
        s, claim = self._settings, self.claim
        outputs = claim.outputs if claim else None
        data = read_data(inputs, labels, s.ignore, s.task, s.classes, self._start, outputs)
        self._data, examples = data, data.examples
        is_labelled = labels is not None
        if not is_labelled and (s.radius is not None or not claim):
            raise InputError("say which column has the labels, with --label")
        if s.tolerance is not None and examples.targets is None:
            raise InputError("--tolerance is for a regressor, and these labels are classes")
        if claim and not self._start:
            _require_same_sizes(data, claim.inputs, claim.outputs)
        self._radius = radius_for(data, s.radius, s.relative, self._domain, s.columns)
        share = _HOLDOUT * (is_labelled and s.test is None) if s.holdout is None else s.holdout
        most = _MOST_HELD_OUT if s.holdout is None else len(examples.points)
        kept, held = split(examples, share, most, self._chosen_seed())
        self._trained = examples.some(kept)
        self._held = examples.some(held) if len(held) and is_labelled else None
        if s.test is not None:
            pair = s.test if isinstance(s.test, tuple) and len(s.test) == 2 else (s.test, labels)
            test = read_like(data, pair[0], pair[1], s.ignore)
            if self._radius:
                self._radius.require_inside(test)
            self._held = test.examples

    def _chosen_seed(self) -> int:
        return replace(recipes.FOR_REPAIR, seed=self._settings.seed).seed

    def _chosen_recipe(self) -> Recipe:
        s = self._settings
        if self._start and self.claim and not self._radius:
            recipe = recipes.FOR_REPAIR
        elif self._trained:
            recipe = recipes.for_rows(len(self._trained.points))
        else:
            assert self.claim is not None
            recipe = recipes.for_regions(self.claim)
        hidden = tuple(s.hidden) if np.iterable(s.hidden) else s.hidden is not None and (s.hidden,)
        chosen: dict[str, Any] = {"steps": s.steps, "seed": s.seed, "rate": s.rate}
        chosen["hidden"] = None if s.hidden is None else hidden
        return replace(recipe, **{key: value for key, value in chosen.items() if value is not None})

    def run(self, progress: Progress | None = None) -> Training:
        outcome = self._train(progress)
        if self._wants_proof and outcome.verification is None:
            outcome.verification = self._judge(outcome.onnx, is_last=True)
        network, data = self._network(outcome.onnx), self._data
        if self._settings.out is not None:
            write_atomically(Path(self._settings.out), outcome.onnx)
        training = Training(
            network,
            self.claim,
            np.array(outcome.losses, np.float32),
            outcome.steps,
            outcome.restarts,
            outcome.counterexamples,
            outcome.verification,
            outcome.onnx,
            len(self._trained.points) if self._trained else 0,
            data.columns if data else None,
            data.classes if data else None,
            self._held and self._measured(network, self._held, progress or (lambda *_: None)),
            notes=(*(data.notes if data else ()), *getattr(outcome.verification, "notes", ())),
        )
        if start := self._start:
            moved = start.moved(network, self._places(), self._is_classifier())
            training = replace(training, moved=moved, weights_moved=start.weights_moved(network))
        return training

    def _train(self, progress: Progress | None) -> Outcome:
        claim, recipe, reach = self.claim, self._recipe, self._radius and self._radius.reach
        if self._stored:
            examples = self._trained or Examples(self._points_around(stream=2))
            learner = given_learner(self._stored, examples, reach, claim, recipe.seed)
            if claim and not reach:
                unchanged = train_once(learner, replace(recipe, steps=0), None)
                if verification := self._judge(unchanged.onnx, is_last=False):
                    return replace(unchanged, verification=verification)
                learn_from(learner, verification)
        elif self._trained and self._data:
            names = {COLUMNS_KEY: self._data.columns, CLASSES_KEY: self._data.classes}
            metadata = {key: json.dumps(value) for key, value in names.items() if value}
            learner = new_learner(self._trained, reach, claim, recipe, metadata)
        else:
            assert claim is not None
            judge = self._judge if self._wants_proof else None
            return train_on_regions(claim, recipe, judge, self._settings.attempts, progress)
        if claim is None:
            return train_once(learner, recipe, progress)
        return train_for_proof(learner, recipe, self._judge, progress)

    def _network(self, onnx: bytes) -> Network:
        return self._start.read(onnx) if self._start else read_onnx(onnx, Path())

    def _judge(self, onnx: bytes, is_last: bool) -> Verification:
        """The verdict is on the file, as `verify` would read it."""
        assert self.claim is not None
        timeout = self._seconds(_CLAIM_SECONDS) * (1 if is_last else _EARLY_SHARE)
        verified = verify(self._network(onnx), self.claim, timeout=timeout)
        if verified.interrupted:
            raise KeyboardInterrupt
        return verified

    def _seconds(self, default: float) -> float:
        return default if self._settings.timeout is None else self._settings.timeout

    def _measured(self, network: Network, rows: Examples, progress: Progress) -> HeldOut:
        assert self._trained is not None
        radius, seconds, given = self._radius, self._seconds(_ROW_SECONDS), self._settings.tolerance
        if rows.targets is None:
            classes = self._trained.classes
            return held_out.of_classifier(network, rows, classes, radius, seconds, progress)
        if given is None:
            given = held_out.usual_tolerance(network, self._trained, radius)
        return held_out.of_regressor(network, rows, exact(given), radius, seconds, progress)

    def _points_around(self, stream: int) -> Floats:
        assert self.claim is not None
        inputs, source, domain = self.claim.inputs, self._claim_source, None
        if self._domain:
            domain = (
                np.full(inputs, float(self._domain[0])),
                np.full(inputs, float(self._domain[1])),
            )
        elif _is_file(source) and (box := load_domain(Path(source))):
            domain = np.array(box, np.float64)[:, 0], np.array(box, np.float64)[:, 1]
        count = max(min(_MOST_POINTS, _MOST_NUMBERS // inputs), 64)
        return points_around(self.claim, domain, count, self._random(stream))

    def _random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._recipe.seed, stream])

    def _places(self) -> dict[str, Floats]:
        """Where to measure how far the outputs moved. The drawn points were not trained on."""
        places = {"data": self._data.examples.points} if self._data else {}
        if self.claim:
            if not self._data:
                around = self._points_around(stream=3)
                places["outside"] = around[~is_in_a_box(self.claim, around)]
            places["inside"] = points_inside(self.claim, 2048, self._random(4))
        return places

    def _is_classifier(self) -> bool:
        assert self._start is not None
        network, regions = self._start.network, self.claim.regions if self.claim else ()
        has_classes = (self._data and self._data.classes) or labels_of(network).classes
        return bool(has_classes or network.head or any(r.label is not None for r in regions))


def _is_file(source: Any) -> bool:
    return isinstance(source, str | PathLike) and os.path.exists(source)  # noqa: PTH110


def _claim_source(problem: Any, has_data: bool, settings: Settings) -> Any:
    if has_data or problem is None:
        is_bare = problem is None and settings.specification is None and settings.start is None
        return "xor" if is_bare else settings.specification
    if settings.specification is not None:
        raise InputError(
            f"{problem if isinstance(problem, str | PathLike) else 'the problem'} is read as a "
            "claim, and --spec gives another; if it is data, name its labels with --label"
        )
    return problem


def _require_sense(problem: Any, has_data: bool, has_claim: bool, s: Settings) -> None:
    """No setting may be ignored in silence."""
    search_options(s.timeout)
    if has_data and problem is None:
        raise InputError("--label names a column, but no file of data is given")
    for_data = ["radius", "columns", "task", "classes", "holdout", "test", "tolerance"]
    given = [name for name in for_data if getattr(s, name) is not None]
    given += [name for name in ("relative", "ignore") if getattr(s, name)]
    given += ["domain"] * (s.domain is not None and s.start is None)
    if given and not has_data:
        raise InputError(f"--{given[0]} is for training on data: give a CSV file and its --label")
    if not has_data and not has_claim:
        raise InputError("--from needs a claim to repair the model for (--spec), or data")
    if s.until_proved and not has_claim:
        raise InputError("--until-proved needs a claim to prove: give one with --spec")
    if s.start is not None and s.hidden is not None:
        raise InputError("--hidden is for a new network; a model from --from keeps its layers")
    if s.holdout is not None:
        require_within("holdout", s.holdout, 0, 1)
        if s.holdout and s.test is not None:
            raise InputError("give --holdout or --test, not both")
    with naming("the tolerance"):
        if s.tolerance is not None and exact(s.tolerance) < 0:
            raise InputError(f"it must be 0 or more, not {s.tolerance}")


def _require_same_sizes(data: Data, inputs: int, outputs: int) -> None:
    if (count := len(data.table.columns)) != inputs:
        raise InputError(
            f"the claim has {counted(inputs, 'input')}, but the data has {counted(count, 'column')} "
            "beside the label; x0, x1, ... are those columns in order"
        )
    if data.classes and len(data.classes) != outputs:
        raise InputError(
            f"the claim has {counted(outputs, 'output')}, but the data has {len(data.classes):,} "
            "classes, and a classifier has an output for each"
        )


def _require_writable(path: Path) -> None:
    """Find out before the work, and not after it."""
    nearest = next(place for place in (path, *path.absolute().parents) if os.path.exists(place))  # noqa: PTH110
    is_wrong_kind = nearest.is_dir() == (nearest is path)
    if is_wrong_kind or (nearest is not path and not os.access(nearest, os.W_OK)):
        cause = "it is a folder" if nearest is path else f"{nearest} is not a folder to write in"
        raise InputError(f"{path}: cannot be written: {cause}")
