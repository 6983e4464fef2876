"""Running a network on onnxruntime, with the optimisations that users get by default.

It gets the settings that a quantised model's verdict assumes, and no others.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netproof.model.errors import Unrunnable
from netproof.model.maps import Numbers
from netproof.model.verdict import Assumption
from netproof.runtimes.onnxruntime.codes import FLOAT_ENDS, CodedEnds

_LONGEST_CAUSE = 300
_FATAL_ONLY = 4  # errors reach us as exceptions, so they need not be logged as well
# Set to 1, each of these makes onnxruntime meet the assumption.
SETTINGS = {
    Assumption.EXACT_INTEGER_SUMS: "session.x64quantprecision",
    Assumption.FLOAT_ACTIVATIONS: "session.qdq_matmulnbits_accuracy_level",
}


class _Feed(NamedTuple):
    name: str
    part: slice  # of a row of inputs
    shape: list[int]
    element: type


class Optimisation(StrEnum):
    """Of graph optimisations. Only the last changes the layout of images."""

    OFF = "ORT_DISABLE_ALL"
    EXTENDED = "ORT_ENABLE_EXTENDED"
    ALL = "ORT_ENABLE_ALL"


class Session:
    """On one thread of the CPU, with each of the `settings` at 1. It raises `Unrunnable`."""

    def __init__(
        self,
        model: bytes,
        settings: Iterable[str] = (),
        level: Optimisation = Optimisation.ALL,
        saved_as: Path | None = None,
    ) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        options.optimized_model_filepath = str(saved_as or "")
        for setting in settings:
            options.add_session_config_entry(setting, "1")
        with _failing_to("load"):
            self._session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        self.outputs: list[str] = [info.name for info in self._session.get_outputs()]
        self._feeds, first = list[_Feed](), 0
        for info in self._session.get_inputs():
            shape = [size if isinstance(size, int) and size > 0 else 1 for size in info.shape]
            element = np.float64 if info.type == "tensor(double)" else np.float32
            part = slice(first, first := first + math.prod(shape))
            self._feeds.append(_Feed(info.name, part, shape, element))

    def run(
        self, row: Numbers, ends: CodedEnds, names: list[str] | None = None
    ) -> tuple[Numbers, list[Numbers]]:
        """The row in float32 or float64, as the model or the quantisers of its `ends` take it, and
        each output or those named."""
        with _failing_to("run"), np.errstate(over="ignore"):
            values: list[Numbers] = [
                row[f.part].astype(f.element).reshape(f.shape) for f in self._feeds
            ]
            inputs = {f.name: x for f, x in zip(self._feeds, ends.given(values), strict=True)}
            outputs = self._session.run(names or self.outputs, inputs)
        return np.concatenate(values, axis=None), outputs


@contextmanager
def _failing_to(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors have no common base class
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".")
        raise Unrunnable(f"onnxruntime cannot {action} the model: {cause}") from error


def run_model(
    model: bytes,
    row: Numbers,
    assumptions: frozenset[Assumption] = frozenset(),
    ends: CodedEnds = FLOAT_ENDS,
) -> tuple[Numbers, Numbers]:
    """The row as the model takes it, and all its outputs in a row. Both are in real units."""
    loaded = _load(model, assumptions, Optimisation.ALL)
    if isinstance(loaded, str) and assumptions:  # its rewrites fail on weights that nodes share
        loaded = _load(model, assumptions, Optimisation.OFF)
    if isinstance(loaded, str):
        raise Unrunnable(loaded)
    taken, outputs = loaded.run(row, ends)
    floats = [y if y.dtype.kind == "f" else y.astype(np.float32) for y in ends.meant(outputs)]
    return taken, np.concatenate(floats, axis=None)


@lru_cache(maxsize=4)
def _load(model: bytes, assumptions: frozenset[Assumption], level: Optimisation) -> Session | str:
    """The session, or why there is none.

    It goes by the model's bytes, since each row of a batch brings its own copy of the model.
    """
    try:
        return Session(model, [SETTINGS[name] for name in assumptions], level)
    except Unrunnable as error:
        return str(error)
