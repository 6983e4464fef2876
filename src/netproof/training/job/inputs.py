"""What one run of `train` works on. All of it is read and checked before any training."""

import os
import re
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from netproof.analyses import loading
from netproof.claims.logic.boxes import Box
from netproof.formats.files import Writes
from netproof.formats.specifications import ClaimFile
from netproof.model.errors import InputError, naming
from netproof.model.maps import Floats
from netproof.model.specification import Specification
from netproof.training import recipe as recipes
from netproof.training.examples import Examples
from netproof.training.job.radius import RowRadius, modest_domain, radius_for
from netproof.training.job.rows import LabelledData, read_data, read_like, read_points
from netproof.training.job.settings import TrainSettings
from netproof.training.job.start import Start
from netproof.training.samples import points_around, require_learnable
from netproof.training.xor import parity_specification, xor_specification

_HOLDOUT, _MOST_HELD_OUT = 0.1, 1000
_MOST_POINTS, _MOST_NUMBERS = 16384, 2**22  # drawn where there is no data
MOST_BITS = 10
_TABLE = re.compile(
    r".*\.(csv|tsv|xlsx?|ods|np[yz]|parquet)(\.txt|\.gz)?", re.IGNORECASE | re.DOTALL
)


class TrainJob:
    claim: Specification | None = None
    _stated_domain: Box | None = None  # in the claim's file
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
            self.claim, self._stated_domain = _specification_of(source, start)
        given = problem, source, settings.test, settings.start
        self.files = [Path(path) for path in given if _is_file(path)]
        self.files += start.model.side_files if start else ()
        loading.require_inputs_spared([settings.out], *self.files)
        if settings.out is not None:
            require_writable(Path(settings.out))
        self._domain = modest_domain(settings.domain)
        if labels is not None:
            self._read(problem, labels)
        elif has_data and start:
            self.trained = read_points(problem, settings.ignore, start.model)
        self.recipe = settings.applied_to(self._default_recipe())
        self.stored = start.stored_weights() if start else None

    @property
    def is_repair(self) -> bool:
        return bool(self.start and self.claim and not self.radius)

    @property
    def wants_proof(self) -> bool:
        is_asked = self.settings.until_proved or self.settings.specification is not None
        return is_asked or bool(self.start and self.claim)

    def points_around(self, stream: int) -> Floats:
        """Drawn where the model may be used, as far as the claim can tell."""
        assert self.claim is not None
        inputs, box = self.claim.inputs, None
        if self._domain:
            box = np.array([self._domain] * inputs, np.float64)
        elif self._stated_domain:
            box = np.array(self._stated_domain, np.float64)
        count = max(min(_MOST_POINTS, _MOST_NUMBERS // inputs), 64)
        return points_around(self.claim, box, count, self.settings.random(stream))

    def _read(self, inputs: Any, labels: Any) -> None:
        settings = self.settings
        self.data = data = read_data(inputs, labels, settings, self.start, self.claim)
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
        return recipes.for_regions(self.claim)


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


def _specification_of(
    problem: loading.SpecificationSource, start: Start | None
) -> tuple[Specification, Box | None]:
    """The claim, and its file's domain. A model to start from gives the claim its sizes, and is
    then read as the claim means it."""
    claim = _built_in(problem) or problem
    path = Path(claim) if isinstance(claim, str | PathLike) else None
    if path and not path.suffix and not path.exists():
        raise InputError(f"{problem}: no such problem; give xor, parity-N, a TOML or a CSV file")
    source = loading.parsed(claim)
    if start:
        own = loading.load_direct(start.model, source, job="train")
        start.model, specification = own.model, own.specification
    else:
        specification = loading.load_linear(source)
    with naming(path) if path else nullcontext():
        require_learnable(specification)
    domain = source.domain_for(specification.inputs) if isinstance(source, ClaimFile) else None
    return specification, domain


def _built_in(problem: loading.SpecificationSource) -> Specification | None:
    name = problem.strip().lower() if isinstance(problem, str) else ""
    if name == "xor":
        return xor_specification()
    if match := re.fullmatch(r"parity[-_ ]?([0-9]{1,9})", name):
        if not 1 <= int(match[1]) <= MOST_BITS:
            raise InputError(f"{problem}: parity is trained for 1 to {MOST_BITS} bits")
        return parity_specification(int(match[1]))
    return None
