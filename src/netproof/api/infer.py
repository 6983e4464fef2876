"""Run a network at one point."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from netproof.analyses.loading import ModelSource, Tensor, load
from netproof.analyses.settings import Assumed, Number, assumptions_named, exact
from netproof.formats.models import fitted_to
from netproof.formats.onnx.labels import labels_of
from netproof.model.curve import Undefined
from netproof.model.errors import InputError, quoted
from netproof.model.exact import enclose
from netproof.model.network import Network
from netproof.model.rounding import nearest_binary32
from netproof.runtimes.model import Evaluation, Model

Value = Fraction | float  # a float only where the value is NaN or infinite
_TRUTHS = "false", "true"


@dataclass(frozen=True)
class Inference:
    input: tuple[Value, ...]  # as the network saw it: rounded, unless the arithmetic is real
    output: tuple[Value, ...]
    error: Fraction = Fraction(0)  # how far a real output can be from the one given, if irrational
    bits: tuple[int, ...] | None = None  # of each binary32 output
    codes: tuple[int, ...] | None = None  # of an integer model's outputs, as its runtime gives them

    @property
    def predicted_class(self) -> int | None:
        """The first of the highest outputs, if there are several outputs and none is NaN."""
        if len(self.output) < 2 or any(value != value for value in self.output):
            return None
        return self.output.index(max(self.output))


def infer(
    model: ModelSource,
    point: Iterable[Number],
    *,
    arithmetic: str | None = None,
    tensor: Tensor = None,
    after_softmax: bool = False,
    assume: Assumed = (),
    runtime: str | None = None,
) -> Inference:
    """The outputs at a point, whose numbers are taken as written: 0.1 is 1/10. For a column
    of text, give the name of a category.

    Args:
        arithmetic: "real" is exact. "ieee" rounds each input once to binary32 and follows the
            reference order. "native" gives the same inputs to onnxruntime, or for a .tflite model
            to LiteRT. The default is "real", but for an integer .tflite model "ieee", which then
            follows TFLite Micro's integer rules.
        after_softmax: give the values of a final softmax, through any quantiser, in place of the
            scores before it.
        assume: for "native", set onnxruntime up to meet these assumptions, as named for `verify`.
        runtime: "tflite-micro" or "litert", for the rules of "ieee" and the run of "native".

    Raises:
        InputError: the model, the point or the arithmetic cannot be used, or over the reals a
            value is undefined at the point.
    """
    loaded, given = load(model, tensor, runtime), tuple(point)
    loaded = fitted_to(len(given), loaded)
    if len(given) != loaded.inputs:
        raise InputError(
            f"give one number for each input: the model takes {loaded.inputs}, not {len(given)}"
        )
    x = tuple(_taken(loaded, place, value) for place, value in enumerate(given))
    if after_softmax and loaded.head:
        if not (loaded.ending and loaded.ending.softmax):
            raise InputError(
                f"the model ends in {loaded.head}, not a softmax; drop --after-softmax"
            )
        loaded = loaded.with_softmax
    loaded = replace(loaded, assumptions=loaded.assumptions & assumptions_named(assume))
    arithmetic = default_evaluation(loaded) if arithmetic is None else arithmetic
    if arithmetic not in tuple(Evaluation):
        raise InputError(f"there is no arithmetic {arithmetic!r}: choose real, ieee or native")
    if arithmetic == Evaluation.REAL:
        return _over_the_reals(loaded.network, x)
    rounded = [nearest_binary32(value) for value in x]
    (y,) = loaded.run(np.array([rounded], np.float32), Evaluation(arithmetic))
    bits, codes = tuple(y.view(np.uint32).tolist()), None
    if program := loaded.network.program:
        steps = np.rint(y / program.outputs.step).astype(np.int64)
        codes = tuple((steps + program.outputs.file_zero).tolist())
    return Inference(_values(rounded), _values(y.tolist()), bits=bits, codes=codes)


def _taken(model: Model, place: int, value: Number) -> Fraction:
    """A category may also be given by its position, unless some name is a number."""
    if (whole := model.whole_inputs.get(place)) is None:
        return exact(value)
    if str(value) in whole.categories:
        return Fraction(whole.categories.index(str(value)))
    if whole.most == 1 and str(value).lower() in _TRUTHS and not whole.categories:
        return Fraction(_TRUTHS.index(str(value).lower()))
    number = _number(value)
    is_clear = all(_number(name) is None for name in whole.categories)
    if number is None or not (whole.takes(number) and is_clear):
        names = labels_of(model)
        name = (names.columns or names.inputs or ())[place:][:1]
        raise InputError(
            f"{quoted(name[0]) if name else f'x{place}'} is {quoted(str(value))}, but must be "
            f"{whole.wording}"
        )
    return number


def _number(value: Number) -> Fraction | None:
    with suppress(InputError):
        return exact(value)
    return None


def default_evaluation(model: Model) -> Evaluation:
    """Over the reals, an integer model gives what no runtime does."""
    return Evaluation.IEEE if model.is_integer else Evaluation.REAL


def _over_the_reals(network: Network, x: tuple[Fraction, ...]) -> Inference:
    try:
        bounds = enclose(network, x)
    except Undefined as error:
        raise InputError(f"there is no output at this point: {error}") from None
    middles = tuple((low + high) / 2 for low, high in bounds)
    return Inference(x, middles, error=max(high - low for low, high in bounds) / 2)


def _values(numbers: list[float]) -> tuple[Value, ...]:
    return tuple(Fraction(number) if math.isfinite(number) else number for number in numbers)
