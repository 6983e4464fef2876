"""A network: a graph of affine maps, each followed by one activation."""

import hashlib
import json
import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from netproof.model.certificate import WINDOW_LIMIT
from netproof.model.curve import Curve
from netproof.model.curves import CURVES
from netproof.model.errors import InputError
from netproof.model.integer.program import IntegerProgram
from netproof.model.maps import Dense, Floats, Integers, Map, Numbers, Sparse, frozen
from netproof.model.products import Products

MOST_DENSE_WEIGHTS = 2**26  # that a version 1 certificate can be about


class Activation(StrEnum):
    """The names of the `curves` that other code singles out. A layer may name any curve."""

    IDENTITY = "identity"
    RELU = "relu"
    LEAKY_RELU = "leaky_relu"
    ABS = "abs"
    CLIP = "clip"
    DIVIDE = "divide"
    STANDARDISE = "standardise"
    SIGMOID = "sigmoid"
    TANH = "tanh"
    STEP = "step"


class Sector(NamedTuple):
    """Says that a layer's z is `h' - h - slope·D`, unit by unit. These are sources: h and h' have
    one activation, and their sums differ by D before they round. See `twins.py`."""

    first: int
    second: int
    change: int
    slope: float


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """`activation(map(concatenated sources) + bias)`.

    Source 0 is the network's input and source k the output of layer k, counting from 1.
    Every number is the exact rational that its bits denote; binary32 widens without loss.
    `extra_roundings` is how many more roundings each term of a sum may meet because a runtime
    can fold this layer into a neighbour. A layer that `is_exact` does not round at all, and nor
    does its activation. One that `rounds_weights` has dequantised constants, which are exact over
    the reals and which a runtime rounds; `extra_roundings` counts that too.

    A layer with a `program` ends a run of layers whose first quantises each input. In binary32 a
    runtime computes that integer program, and those layers only bound it.
    """

    sources: tuple[int, ...]
    map: Map  # [units, total width of the sources]
    bias: Floats  # [units]
    activation: str = Activation.IDENTITY
    parameters: Floats = field(default_factory=lambda: np.zeros(0))  # [units, parameter count]
    extra_roundings: int = 0
    is_exact: bool = False
    larger_of: Integers | None = None  # [units, 2]: see `maximum_layers`
    node: str = ""  # what it was read from, for messages
    sector: Sector | None = None
    rounds_weights: bool = False
    largest_argument: float = math.inf  # in size, beyond which a runtime overflows
    program: IntegerProgram | None = None

    def __post_init__(self) -> None:
        if self.activation not in CURVES:
            raise InputError(f"there is no activation {self.activation!r}")
        if self.activation in tuple(Activation):
            object.__setattr__(self, "activation", Activation(self.activation))
        shape = (len(self.bias), self.curve.parameters)
        object.__setattr__(self, "parameters", frozen(np.broadcast_to(self.parameters, shape)))
        object.__setattr__(self, "bias", frozen(self.bias))
        if not (np.isfinite(self.map.values).all() and np.isfinite(self.bias).all()):
            raise InputError("a weight or bias is NaN or infinite")
        if not self.curve.accepts(self.parameters.T) or self.extra_roundings < 0:
            raise InputError(f"the parameters of a {self.activation} layer are out of range")

    def __repr__(self) -> str:
        form = type(self.map).__name__
        return f"Layer({form} of {self.sources}, {self.units} units, {self.activation})"

    @property
    def units(self) -> int:
        return len(self.bias)

    @property
    def curve(self) -> Curve:
        return CURVES[self.activation]

    @property
    def is_product(self) -> bool:
        return isinstance(self.map, Products)

    @property
    def is_decision(self) -> bool:
        return self.activation is Activation.STEP

    @property
    def is_approximated(self) -> bool:
        return self.curve.is_approximated and not self.is_exact

    @property
    def is_piecewise_linear(self) -> bool:
        return not self.is_product and (self.curve.is_rational or self.curve.is_linear)


def maximum_layers(
    sources: tuple[int, ...], width: int, pairs: Integers, number: int
) -> tuple[Layer, Layer]:
    """Layers `number` and `number + 1`, which give the larger of each pair of different columns
    as the exact `b + relu(a - b)`. `width` is that of the sources together.

    Proofs need nothing more. Code that runs in binary32 skips the first layer, which nothing else
    reads, and in the second picks `a if a > b or a is NaN else b` from the columns `larger_of`.
    """
    zeros, own = np.zeros(len(pairs)), width + np.arange(len(pairs))
    excess = Sparse.gathering(pairs, np.array([1.0, -1.0]), width)
    total = Sparse.gathering(np.column_stack([pairs[:, 1], own]), np.ones(2), width + len(pairs))
    return (
        Layer(sources, excess, zeros, Activation.RELU, is_exact=True),
        Layer((*sources, number), total, zeros, is_exact=True, larger_of=frozen(pairs, np.int64)),
    )


@dataclass(frozen=True, eq=False)
class Network:
    """Layers in the order in which they run; the last one gives the outputs.

    Inputs and units are numbered together as *variables*: the inputs, then each layer's units.
    """

    inputs: int
    layers: tuple[Layer, ...]
    rounds_inputs: bool = True  # in binary32. The graph of a claim does so where they enter a model

    def __post_init__(self) -> None:
        if not self.layers or min(self.widths) < 1:
            raise InputError("a network needs an input, a layer, and a unit in every layer")
        for number, layer in enumerate(self.layers, start=1):
            sources = layer.sources
            if not sources or len(set(sources)) < len(sources):
                raise InputError(f"layer {number} needs sources, each named once")
            if min(sources) < 0 or max(sources) >= number:
                raise InputError(f"layer {number} reads a layer that does not come before it")
            if layer.map.shape != (layer.units, sum(self.widths[s] for s in sources)):
                raise InputError(f"the weights of layer {number} do not fit its sources")

    @property
    def outputs(self) -> int:
        return self.layers[-1].units

    @property
    def is_smooth(self) -> bool:
        """Whether it has a curve that runtimes approximate, such as a sigmoid or a tanh."""
        return any(layer.is_approximated for layer in self.layers)

    @cached_property
    def is_piecewise_linear(self) -> bool:
        return all(layer.is_piecewise_linear for layer in self.layers)

    @cached_property
    def is_rational(self) -> bool:
        """Whether it is piecewise linear, with rational slopes."""
        return all(layer.curve.is_rational and not layer.is_product for layer in self.layers)

    @cached_property
    def is_quantised(self) -> bool:
        """Whether it rounds computed values to codes. Quantised weights alone do not count."""
        return any(layer.curve.is_stepped for layer in self.layers)

    @cached_property
    def has_decisions(self) -> bool:
        return any(layer.is_decision for layer in self.layers)

    @cached_property
    def programs(self) -> dict[int, IntegerProgram]:
        """By the layer that quantises its inputs, counting from 1."""
        ends = enumerate(self.layers, start=1)
        return {n + 1 - a.program.span: a.program for n, a in ends if a.program}

    @property
    def runtimes(self) -> list[str]:
        """Those that any of its programs tells apart."""
        return sorted({own.runtime for each in self.programs.values() for own in each.kernels})

    @property
    def program(self) -> IntegerProgram | None:
        """The integer program, if that is all that the network is."""
        first = self.programs.get(1)
        return first if first and first.span == len(self.layers) else None

    @cached_property
    def has_products(self) -> bool:
        return any(layer.is_product for layer in self.layers)

    @cached_property
    def has_factors(self) -> bool:
        """Whether it has units that are there to be narrowed, as the graphs of claims do."""
        return any(layer.curve.is_factor or layer.curve.is_bridge for layer in self.layers)

    @cached_property
    def has_domain(self) -> bool:
        """Whether it has a curve that is undefined somewhere, such as a root."""
        return any(layer.curve.has_domain for layer in self.layers)

    @cached_property
    def products(self) -> int:
        """About how many multiplications one run takes."""
        return sum(layer.map.products for layer in self.layers)

    @cached_property
    def dense_weights(self) -> int:
        """How many weights it would have if every map were a matrix."""
        return sum(layer.units * layer.map.shape[1] for layer in self.layers)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The width of every source: the input, then each layer."""
        return (self.inputs, *(layer.units for layer in self.layers))

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """The first variable of every source, then the number of variables."""
        return (0, *accumulate(self.widths))

    @cached_property
    def cut_layers(self) -> tuple[int, ...]:
        """The layers that no hidden layer reads past, other than to the inputs."""
        cut_layers, earliest = [], len(self.layers)
        for number in reversed(range(1, len(self.layers))):
            cut_layers += [number] * (earliest >= number)
            earliest = min([earliest, *filter(None, self.layers[number - 1].sources)])
        return tuple(cut_layers[::-1])

    def cut_layer_before(self, source: int, window: int) -> int:
        """The last that is at least `window` layers before a hidden layer; or 0, the inputs.
        The window is as the target of TIGHTEN has it."""
        inner, window = divmod(window, WINDOW_LIMIT)
        window = inner if inner and not self.layers[source - 1].curve.is_factor else window
        place = bisect_right(self.cut_layers, source - window)
        return (
            self.cut_layers[place - 1] if place and window > 0 and source < len(self.layers) else 0
        )

    def place_of(self, number: int) -> str:
        """A layer, counting from 1, for messages."""
        return self.layers[number - 1].node or f"layer {number}"

    def columns(self, layer: Layer) -> Integers:
        """The variable that each column of the layer's map reads."""
        return np.concatenate([np.arange(*self.starts[s : s + 2]) for s in layer.sources])

    @cached_property
    def digest(self) -> str:
        """SHA-256 of what the network computes. Certificates store it, so it must never change."""
        forms = [_form(layer) for layer in self.layers]
        return self._hash(forms, lambda layer: (*layer.map.layout, layer.map.values))

    @cached_property
    def dense_digest(self) -> str | None:
        """The digest with every map as a matrix, which is what version 1 certificates store."""
        is_newer = any(layer.is_exact or layer.is_product for layer in self.layers)
        if is_newer or self.dense_weights > MOST_DENSE_WEIGHTS:
            return None
        return self._hash([[]] * len(self.layers), lambda layer: (layer.map.dense(),))

    def _hash(self, forms: list[list[object]], tables: Callable[[Layer], Iterable[Numbers]]) -> str:
        shape = [
            [a.units, a.sources, a.activation, a.extra_roundings, *form]
            for a, form in zip(self.layers, forms, strict=True)
        ]
        digest = hashlib.sha256(json.dumps([self.inputs, shape]).encode())
        digest.update(b"" if self.rounds_inputs else b"exact inputs")
        for layer in self.layers:
            if layer.program:
                digest.update(layer.program.digest.encode())
            if layer.largest_argument < math.inf:
                digest.update(layer.largest_argument.hex().encode())
            for values in (*tables(layer), layer.bias, layer.parameters):
                digest.update(values.astype("<f8").tobytes())
        return digest.hexdigest()


def _form(layer: Layer) -> list[object]:
    if isinstance(layer.map, Dense) and not layer.is_exact:
        return []
    shapes = [table.shape for table in (*layer.map.layout, layer.map.values)]
    return [type(layer.map).__name__.lower(), shapes, layer.is_exact, *(layer.sector or ())]
