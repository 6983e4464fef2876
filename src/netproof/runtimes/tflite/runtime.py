"""TFLite Micro and LiteRT as a model's runtimes, and the check of our reading against them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from netproof.lowering.places import TensorRead
from netproof.model.binary32 import Singles
from netproof.model.errors import InputError, Unrunnable
from netproof.model.evidence import Granted, Objections
from netproof.model.integer.program import IntegerProgram
from netproof.model.maps import Integers, Numbers
from netproof.model.rounding import DEFAULT_FUNCTION_ERROR
from netproof.model.verdict import Arithmetic, Assumption
from netproof.runtimes.comparison import Computed, first_difference
from netproof.runtimes.model import UNCHECKED, Model, Runtime
from netproof.runtimes.tflite.graph import EARLIER_MICRO, LITERT, MICRO, TITLES, Tensor
from netproof.runtimes.tflite.interpreters import interpreter_for, is_installed

_FLOAT32 = Arithmetic.FLOAT32
_ONLY_MICRO = f"; --runtime {MICRO} asks about TFLite Micro alone"


class Traced(NamedTuple):
    """A computed tensor, and where each of our readings holds it."""

    tensor: Tensor
    read: TensorRead
    slots: Integers | None = None
    is_delegated: bool | None = None  # to XNNPACK, if our rule for LiteRT depends on that


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TfLiteRuntime(Runtime):
    content: bytes  # it gives the network's outputs
    with_every_tensor: bytes  # it gives those that are `traced`
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    traced: tuple[Traced, ...]
    program: IntegerProgram | None  # with the rules of both runtimes
    refusals: Mapping[str, str]  # by runtime: why no verdict can cover it
    read: Callable[[int | None, bool], Model]  # for an output, with or without cutting a softmax
    read_softmax: Callable[[], Model] | None  # the final one alone
    position: int | None  # of the output that was chosen
    covered: tuple[str, ...] = ()  # by a verdict. Native runs are on the last

    has_own_softmax = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return TITLES[self.covered[-1]]

    def covering(self, model: Model, names: tuple[str, ...]) -> Model:
        """The model, with verdicts about these runtimes."""
        network, refusal = model.network, next(filter(None, map(self.refusals.get, names)), None)
        if self.program:
            wanted = (*names, *[EARLIER_MICRO] * (MICRO in names))
            kernels = tuple(own for own in self.program.kernels if own.runtime in wanted)
            last = replace(network.layers[-1], program=replace(self.program, kernels=kernels))
            network = replace(network, layers=(*network.layers[:-1], last))
        hint = _ONLY_MICRO * (MICRO not in self.refusals)
        runtime = replace(self, covered=names)
        refusal = refusal and refusal + hint
        return replace(model, network=network, runtime=runtime, float32_refusal=refusal)

    def run(self, row: Numbers, assumed: frozenset[Assumption]) -> tuple[Numbers, Numbers]:
        taken = row.astype(np.float32)
        return taken, self._outputs(self.covered[-1], taken)

    def _outputs(self, runtime: str, row: Singles) -> Singles:
        results = interpreter_for(runtime, self.content).run(self._feed(row))
        values = (
            (y.astype(np.float32) - tensor.zero) * tensor.scale if tensor.has_codes else y
            for tensor, y in zip(self.outputs, results, strict=True)
        )
        return np.concatenate([y.ravel() for y in values])

    def _feed(self, row: Singles) -> list[Numbers]:
        given: Numbers = row
        if self.program and self.inputs[0].has_codes:
            coding, micro = self.program.inputs, self.program.kernels[0]
            codes = self.program.quantise(row[:, None], micro)[:, 0]
            given = codes + coding.file_zero
        parts = np.split(given, np.cumsum([np.prod(x.shape, dtype=int) for x in self.inputs])[:-1])
        return [x.astype(t.kind).reshape(t.shape) for t, x in zip(self.inputs, parts, strict=True)]

    @cached_property
    def _whole(self) -> Model:
        return _covering(self.read(self.position, False), self.covered)

    @cached_property
    def _softmax(self) -> Model:
        assert self.read_softmax is not None
        return _covering(self.read_softmax(), self.covered)

    def with_tensor(self, position: int) -> Model:
        return _covering(self.read(position, True), self.covered)

    def with_softmax(self, model: Model) -> Model:
        assert model.ending is not None
        note = f"The outputs are those of the model's final {model.ending.name}."
        return replace(self._whole, ending=model.ending, notes=(*model.notes, note))

    def softmax_of_scores(self, model: Model) -> Model:
        return self._softmax

    def ending_doubt(self, model: Model) -> str | None:
        try:
            return self._softmax.float32_refusal if self.read_softmax else None
        except InputError as error:
            return str(error)

    def check_reading(
        self, model: Model, points: Singles, arithmetics: Collection[Arithmetic], granted: Granted
    ) -> Objections:
        """LiteRT is always installed, so it has a say on the layers even if it is not covered."""
        notes, is_compared = list[str](), False
        is_rounded = _FLOAT32 in arithmetics and not model.float32_refusal
        error = max(granted.function_error, DEFAULT_FUNCTION_ERROR)
        asked = (name for name in (LITERT, *self.covered) if name not in self.refusals)
        for runtime in filter(is_installed, dict.fromkeys(asked)):
            try:
                outputs = np.array([self._outputs(runtime, row) for row in points])
            except Unrunnable as cause:  # so it does not contradict the verdict
                notes += [f"{cause}."] * (runtime in self.covered)
                continue
            try:
                found = self._trace(runtime, points, outputs)
            except Unrunnable as failure:
                reason = f"its reading could not be checked: {failure}"
                return Objections(dict.fromkeys(Arithmetic, reason))
            # The codes of both runtimes lie within the same layers, so one comparison will do.
            is_repeat, is_compared = self.program and is_compared, True
            if not is_repeat and (fault := self._beyond_budget(model, found, points, error)):
                return Objections(dict.fromkeys(Arithmetic, f"{TITLES[runtime]} gives {fault}"))
            is_covered = is_rounded and runtime in self.covered
            if is_covered and (
                fault := self._rounds_otherwise(model, runtime, found, points, granted)
            ):
                hint = _ONLY_MICRO * (runtime == LITERT)
                return Objections({_FLOAT32: f"{TITLES[runtime]} gives {fault}{hint}"})
        if not is_compared:
            notes.insert(0, f"{UNCHECKED}: none that is installed runs it as we read it.")
        elif is_rounded and self.program and self.read_softmax and not self.ending_doubt(model):
            ending, scores = self._softmax, self.program.run(points.T).T
            reasons = ending.runtime.check_reading(ending, scores, [_FLOAT32], granted).reasons
            return Objections(reasons, tuple(notes))
        return Objections({}, tuple(notes))

    def _rounds_otherwise(
        self, model: Model, runtime: str, found: Computed, points: Singles, granted: Granted
    ) -> str | None:
        if self.program:
            return self._other_codes(self.program, runtime, found, points)
        if granted.function_error < DEFAULT_FUNCTION_ERROR:
            return self._beyond_budget(model, found, points, granted.function_error)
        return None

    def _trace(self, runtime: str, points: Singles, outputs: Singles) -> Computed:
        """More outputs may change what is fused, so the last are those of the file as it is."""
        tensors = {"outputs": outputs}
        if self.traced:
            interpreter = interpreter_for(runtime, self.with_every_tensor)
            runs = zip(*(interpreter.run(self._feed(row)) for row in points), strict=True)
            tensors |= {t.read.name: np.array(y) for t, y in zip(self.traced, runs, strict=True)}
        return Computed(("outputs",), tensors, frozenset())

    def _beyond_budget(
        self, model: Model, found: Computed, points: Singles, error: Fraction
    ) -> str | None:
        return first_difference(model.network, [t.read for t in self.traced], found, points, error)

    def _other_codes(
        self, program: IntegerProgram, runtime: str, found: Computed, points: Singles
    ) -> str | None:
        """The first code that is not exactly the program's."""
        (kernels,) = (own for own in program.kernels if own.runtime == runtime)
        if runtime == LITERT and (fault := self._other_kernel()):
            return fault
        sides = program.codes(program.quantise(points.T, kernels), kernels, [-1, 1])
        low, high = (np.concatenate(side) for side in sides)
        for tensor, read, slots, _ in self.traced:
            if slots is not None:
                given = found.tensors[read.name].reshape(len(points), -1).T
                ours = low[slots.ravel()] + tensor.zero, high[slots.ravel()] + tensor.zero
                if fault := _first_outside(given, *ours, read.node):
                    return fault
        ends = (program.dequantise(side[-1]) for side in sides)
        return _first_outside(found.tensors["outputs"].T, next(ends), next(ends), "the outputs")

    def _other_kernel(self) -> str | None:
        """Two kernels may differ on one value in a thousand, which a few points would miss."""
        if not self.traced:
            return None
        found = interpreter_for(LITERT, self.with_every_tensor).delegated_outputs()
        for traced, is_delegated in zip(self.traced, found, strict=True):
            if traced.is_delegated not in (None, is_delegated):
                return f"{traced.read.node} to a kernel whose rule we do not have"
        return None


def _first_outside(given: Numbers, low: Numbers, high: Numbers, node: str) -> str | None:
    if not (wrong := (given < low) | (given > high)).any():
        return None
    at = np.unravel_index(wrong.argmax(), wrong.shape)
    return f"{given[at]:.9g} for element {at[0]} of {node}, where our rules give {low[at]:.9g}"


def _covering(model: Model, names: tuple[str, ...]) -> Model:
    runtime = model.runtime
    return runtime.covering(model, names) if isinstance(runtime, TfLiteRuntime) else model


def on_runtime(models: Sequence[Model], name: str | None) -> tuple[Model, ...]:
    """With verdicts about the one runtime that is named, if any is."""
    if name is None:
        return tuple(models)
    if (own := "-".join(name.lower().replace("_", " ").split())) not in TITLES:
        raise InputError(f"there is no runtime {name!r}: choose {' or '.join(TITLES)}")
    if not any(isinstance(model.runtime, TfLiteRuntime) for model in models):
        raise InputError(
            f"{TITLES[own]} runs .tflite files, and a converted model does not compute what it "
            "does; give the .tflite file, or leave out --runtime"
        )
    return tuple(_covering(model, (own,)) for model in models)
