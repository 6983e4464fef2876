"""What one run of `train` works on. All of it is read and checked before any training."""

import json
import os
import re
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from netproof.analyses import loading
from netproof.claims.problem import Problem
from netproof.formats.files import Writes
from netproof.formats.onnx.labels import CLASSES_KEY, COLUMNS_KEY, ONE_HOT_KEY
from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.specification import Specification
from netproof.runtimes.model import Model
from netproof.training import recipe as recipes
from netproof.training.claim import TrainingClaim
from netproof.training.examples import Examples
from netproof.training.job.claims import GivenClaim
from netproof.training.job.radius import RowRadius, modest_domain, radius_for
from netproof.training.job.rows import LabelledData, read_data, read_like, read_points
from netproof.training.job.settings import TrainSettings
from netproof.training.job.start import Start
from netproof.training.samples import points_around

_HOLDOUT, _MOST_HELD_OUT = 0.1, 1000
_MOST_POINTS, _MOST_NUMBERS = 16384, 2**22  # drawn where there is no data
_TABLE = re.compile(
    r".*\.(csv|tsv|xlsx?|ods|np[yz]|parquet)(\.txt|\.gz)?", re.IGNORECASE | re.DOTALL
)


class TrainJob:
    given: GivenClaim | None = None
    claim: TrainingClaim | None = None
    data: LabelledData | None = None  # if there are rows with labels
    radius: RowRadius | None = None
    trained: Examples | None = None
    held: Examples | None = None

    def __init__(self, problem: Any, labels: Any, settings: TrainSettings) -> None:
        self.settings, self.writes = settings, Writes()
        if labels is not None and problem is None:
            raise InputError("--label names a column, but no file of data is given")
        has_data = labels is not None or _is_table(problem)
        source = _claim_source(problem, has_data, settings)
        settings.require_all_used(has_data, labels is not None, source is not None)
        self.start = start = None if settings.start is None else Start(settings.start)
        if source is not None:
            self.given = GivenClaim(source)
        given = problem, source, settings.test, settings.start
        self.files = [Path(path) for path in given if _is_file(path)]
        self.files += start.model.side_files if start else ()
        if self.given and start:  # the model is then read as the claim means it
            start.model = self._adopt(self.given, self.given.on(start.model))
        loading.require_inputs_spared([settings.out], *self.files)
        if settings.out is not None:
            require_writable(Path(settings.out))
        self._domain = modest_domain(settings.domain)
        if labels is not None:
            self._read(problem, labels)
        elif has_data and start:
            self.trained = read_points(problem, settings.ignore, start.model)
        if self.given and not start:
            sizes = self.data.sizes if self.data else (self.given.inputs, self.given.outputs)
            self._adopt(self.given, self.given.on_new_model(*sizes, self.metadata))
        self.recipe = settings.applied_to(self._default_recipe())
        self.stored = start.stored_weights() if start else None

    @property
    def is_repair(self) -> bool:
        return bool(self.start and self.claim and not self.radius)

    @property
    def wants_proof(self) -> bool:
        is_asked = self.settings.until_proved or self.settings.specification is not None
        return is_asked or bool(self.start and self.claim)

    @property
    def metadata(self) -> dict[str, str]:
        """Of a new model."""
        if not (data := self.data):
            return {}
        names = {COLUMNS_KEY: data.columns, CLASSES_KEY: data.classes, ONE_HOT_KEY: data.groups}
        return {key: json.dumps(value) for key, value in names.items() if value}

    def points_around(self, stream: int) -> Floats:
        """Drawn where the model may be used, as far as the claim can tell."""
        assert self.claim and self.given and self.start
        inputs, box = self.claim.first_run.inputs, None
        if self._domain:
            box = np.array([self._domain] * inputs, np.float64)
        elif stated := self.given.domain_for(self.start.model):
            box = np.array(stated, np.float64)
        count = max(min(_MOST_POINTS, _MOST_NUMBERS // inputs), 64)
        return points_around(self.claim.first_run, box, count, self.settings.random(stream))

    def _adopt(self, given: GivenClaim, problem: Problem) -> Model:
        self.claim = given.to_train(problem)
        loading.require_inputs_spared([self.settings.out], problem)
        return problem.model

    def _read(self, inputs: Any, labels: Any) -> None:
        settings = self.settings
        self.data = data = read_data(inputs, labels, settings, self.start, self.given)
        if settings.tolerance is not None and data.classes:
            raise InputError("--tolerance is for a regressor, and these labels are classes")
        if settings.threshold is not None and not data.classes:
            raise InputError("--threshold is for a classifier, and these labels are values")
        self.radius = radius_for(data, settings, self._domain)
        if (test := settings.test) is not None:
            pair = test if isinstance(test, tuple) and len(test) == 2 else (test, labels)
            more = read_like(data, pair[0], pair[1], [*settings.ignore, *data.left_out])
            if self.radius:
                self.radius.require_inside(more)
            self.trained, self.held = data.examples, more.examples
            return
        count = min(int(_HOLDOUT * len(data.rows)), _MOST_HELD_OUT)
        if settings.holdout is not None:
            count = round(settings.holdout * len(data.rows))
        self.trained, self.held = data.examples.split(count, settings.random(1))

    def _default_recipe(self) -> recipes.Recipe:
        if self.is_repair:
            return recipes.FOR_REPAIR
        if self.trained:
            return recipes.for_rows(len(self.trained.points))
        assert self.claim is not None
        return recipes.for_regions(self.claim.first_run)


def require_writable(path: Path) -> None:
    """Find out before the work, and not after it."""
    nearest = next(filter(os.path.exists, (path, *path.absolute().parents)))
    is_wrong_kind = nearest.is_dir() == (nearest is path)
    if is_wrong_kind or (nearest is not path and not os.access(nearest, os.W_OK)):
        cause = "it is a folder" if nearest is path else f"{nearest} is not a folder to write in"
        raise InputError(f"{path}: cannot be written: {cause}")


def _is_file(source: Any) -> TypeGuard[loading.FileName]:
    return isinstance(source, str | PathLike) and os.path.exists(source)  # noqa: PTH110


def _claim_source(problem: Any, has_data: bool, settings: TrainSettings) -> Any:
    if has_data or problem is None:
        is_bare = problem is None and settings.specification is None and settings.start is None
        return "xor" if is_bare else settings.specification
    if settings.specification is not None:
        raise InputError(
            f"{problem if isinstance(problem, str | PathLike) else 'the problem'} is read as a "
            "claim, and --spec gives another; if it is data, name its labels with --label"
        )
    return problem


def _is_table(problem: object) -> bool:
    """Whether it is rows, as far as its name or type can tell."""
    if isinstance(problem, str | PathLike):
        return bool(_TABLE.fullmatch(Path(problem).name))
    return not isinstance(problem, Specification | dict | None)
