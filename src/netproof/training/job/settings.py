"""The options of `train`, and which of them go together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from netproof.analyses.certify.kinds import Column, OneHotGroups
from netproof.analyses.certify.movement import norm_of
from netproof.analyses.loading import FileName, ModelSource, SpecificationSource
from netproof.analyses.settings import Assumed, Number, exact, search_options
from netproof.model.errors import InputError, naming
from netproof.training.ranges import require_count, require_within
from netproof.training.recipe import MOST_SEED, Recipe

_FOR_LABELS = (
    *("radius", "columns", "inputs", "task", "classes", "threshold"),
    *("holdout", "test", "tolerance"),
)


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """The arguments of `netproof.train`, which describes them."""

    radius: Number | Mapping[Any, Number] | None
    norm: Number
    integers: Sequence[Column]
    one_hot: OneHotGroups
    categories: Sequence[str]
    relative: bool
    domain: Sequence[Number] | None
    columns: Sequence[str | int] | None
    specification: SpecificationSource | None
    start: ModelSource | None
    task: str | None
    classes: Sequence[object] | None
    threshold: Number | None
    inputs: Sequence[str] | None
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
    assume: Assumed
    out: FileName | None

    def __post_init__(self) -> None:
        # Every proof reads the names again, and they may have come as an iterator.
        object.__setattr__(self, "assume", search_options(self.timeout, assume=self.assume).assume)
        require_count("seed", self.seed, 0, MOST_SEED)
        if self.task not in (None, "classification", "regression"):
            raise InputError(f"there is no task {self.task!r}: choose classification or regression")
        if self.holdout is not None:
            require_within("holdout", self.holdout, 0, 1)
        with naming("the tolerance"):
            if self.tolerance is not None and exact(self.tolerance) < 0:
                raise InputError(f"it must be 0 or more, not {self.tolerance}")

    def require_all_used(self, has_data: bool, has_labels: bool, has_claim: bool) -> None:
        """No setting may be ignored in silence."""
        is_repair = self.start is not None and has_claim
        if has_data and not has_labels and not is_repair:
            raise InputError("say which column has the labels, with --label")
        if not has_data and not has_claim:
            raise InputError("--from needs a claim to repair the model for (--spec), or data")
        given = [name for name in _FOR_LABELS if getattr(self, name) is not None]
        of_radius = {
            "relative": self.relative,
            "norm": norm_of(self.norm),
            "integers": self.integers,
        }
        of_table = {"one-hot": self.one_hot, "categories": self.categories}
        given += [name for name, value in (of_radius | of_table).items() if value]
        given += ["ignore"] * bool(self.ignore and not has_data)
        given += ["domain"] * (self.domain is not None and not is_repair)
        if given and not has_labels:
            raise InputError(f"--{given[0]} is for labelled rows: give a CSV file and its --label")
        for name in (
            name for name in given if name in (*of_radius, "columns") and self.radius is None
        ):
            raise InputError(f"--{name} describes a radius; give one with --radius")
        if self.start is not None and self.categories:
            raise InputError("--categories is for a new network; a model from --from has its own")
        if self.until_proved and not has_claim:
            raise InputError("--until-proved needs a claim to prove: give one with --spec")
        if self.start is not None and self.hidden is not None:
            raise InputError("--hidden is for a new network; a model from --from keeps its layers")
        if self.start is not None and self.inputs is not None:
            raise InputError("--inputs is for a new network; a model from --from keeps its inputs")
        if self.start is None and self.threshold is not None:
            raise InputError("--threshold is for a model from --from that has a single output")
        if self.holdout and self.test is not None:
            raise InputError("give --holdout or --test, not both")

    def applied_to(self, default: Recipe) -> Recipe:
        chosen: dict[str, Any] = {"steps": self.steps, "seed": self.seed, "rate": self.rate}
        if self.hidden is not None:
            chosen["hidden"] = tuple(self.hidden) if np.iterable(self.hidden) else (self.hidden,)
        return replace(default, **{name: x for name, x in chosen.items() if x is not None})

    def random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])
