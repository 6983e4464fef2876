"""Collecting an integer program. A tensor of codes is an array of *slots*: the numbers of the
program's variables, which are its inputs and then each layer's units."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from netproof.model.convolution import Convolution
from netproof.model.errors import InputError
from netproof.model.integer.program import Coding, Finish, IntegerProgram, RuntimeKernels
from netproof.model.integer.rules import RoundTwice, Rule
from netproof.model.maps import Dense, Floats, Integers, Map, Numbers, Sparse
from netproof.model.network import Layer, Network, maximum_layers
from netproof.model.products import Products
from netproof.runtimes.tflite.graph import EARLIER_MICRO, LITERT, MICRO

Finishes = tuple[Finish, ...]  # TFLite Micro's, LiteRT's and, if it differs, an earlier Micro's
_KEPT = (Finish(Rule(), -255, 255),) * 2


class Builder:
    def __init__(self, inputs: int) -> None:
        self.node = ""
        self.refusals: dict[str, str] = {}  # by runtime: why no verdict can cover it
        self._layers: list[Layer] = []
        self._finishes: list[Finishes] = []
        self._starts = [0, inputs]

    def refuse(self, runtime: str, reason: str) -> None:
        self.refusals.setdefault(runtime, f"at {self.node}, {reason}")

    def constant(self, codes: Numbers) -> Integers:
        nothing = np.zeros(0, np.int64)
        empty = Sparse(np.zeros(0), np.zeros(codes.size + 1, np.int64), nothing, self._starts[1])
        return self._add((0,), empty, codes.ravel(), _KEPT).reshape(codes.shape)

    def sums(
        self, slots: Integers, weights: Numbers, finishes: Finishes, bias: int = 0
    ) -> Integers:
        """Over the last axis."""
        rows = slots.reshape(-1, slots.shape[-1])
        if (np.diff(np.sort(rows)) == 0).any():
            rows = self.copy(rows)
        sources, columns, width = self._read(rows)
        form = Sparse.gathering(columns, weights, width)
        return self._add(sources, form, np.full(len(rows), bias), finishes).reshape(
            slots.shape[:-1]
        )

    def each(self, slots: Integers, finishes: Finishes) -> Integers:
        return self._in_order(slots, lambda own: self.sums(own[:, None], np.ones(1), finishes))

    def copy(self, slots: Integers) -> Integers:
        return self.sums(slots[..., None], np.ones(1), _KEPT)

    def products(self, left: Integers, right: Integers, finishes: Finishes) -> Integers:
        pairs = np.array(np.broadcast_arrays(left, right))
        sources, columns, width = self._read(pairs.reshape(2, -1, 1))
        form = Products.of(columns[0], columns[1], width)
        return self._add(sources, form, np.zeros(form.shape[0]), finishes).reshape(pairs.shape[1:])

    def dense(self, slots: Integers, weights: Numbers, bias: Numbers, ends: Finishes) -> Integers:
        """From [rows, inputs] to [outputs, rows], for weights [outputs, inputs]."""
        order = np.argsort(slots[0], kind="stable")
        slots, weights = slots[:, order], weights[:, order]
        sources, columns, width = self._read(slots)
        if np.array_equal(columns, [np.arange(width)]):
            return self._add(sources, Dense(weights), bias, ends)[:, None]
        places = np.arange(len(slots))[None]
        image, kernel = slots.T[None, None], weights[None, ..., None]
        return self.convolve(image, kernel, places, bias, ends).reshape(len(weights), -1)

    def convolve(
        self, slots: Integers, kernel: Numbers, windows: Integers, bias: Numbers, ends: Finishes
    ) -> Integers:
        """[batch, groups·outputs, places], with the tables of a `Convolution`."""
        sources, columns, width = self._read(slots)
        form = None
        with suppress(InputError):  # slots repeat, or are in an order that it does not take
            form = Convolution(kernel, columns, windows, width)
        if form is None:
            sources, columns, width = self._read(self.copy(slots))
            form = Convolution(kernel, columns, windows, width)
        shape = len(slots), len(bias), windows.shape[1]
        biases = np.broadcast_to(bias[:, None], shape).ravel()
        return self._add(sources, form, biases, ends).reshape(shape)

    def larger(self, a: Integers, b: Integers) -> Integers:
        slots, differ = a.copy(), a != b
        if differ.any():
            sources, pairs, width = self._read(np.column_stack([a[differ], b[differ]]))
            for layer in maximum_layers(sources, width, pairs, len(self._layers) + 1):
                slots[differ] = self._append(layer, _KEPT)
        return slots

    def program(
        self, results: Integers, inputs: Coding, outputs: Coding, span: int, takes_floats: bool
    ) -> IntegerProgram:
        """If it `takes_floats`, each runtime quantises them in its own way."""
        self.copy(results)
        micro, litert, earlier = zip(*((*own, own[0])[:3] for own in self._finishes), strict=True)
        kernels = [RuntimeKernels(MICRO, micro), RuntimeKernels(LITERT, litert, takes_floats)]
        kernels += [RuntimeKernels(EARLIER_MICRO, earlier)] * (earlier != micro)
        network = Network(self._starts[1], tuple(self._layers))
        program = IntegerProgram(network, tuple(kernels), inputs, outputs, span)
        for layer, sums, own in zip(self._layers, program.largest_sums, micro, strict=True):
            _require_32_bits(layer, sums, own.rule)
        return program

    def _in_order(self, slots: Integers, make: Callable[[Integers], Integers]) -> Integers:
        """Results in the order of their operands keep the next convolution's tables regular."""
        distinct, places = np.unique(slots, return_inverse=True)
        return np.asarray(make(distinct)[places].reshape(slots.shape))

    def _read(self, slots: Integers) -> tuple[tuple[int, ...], Integers, int]:
        """The sources that hold the slots, the column of each slot, and the number of columns."""
        starts = np.array(self._starts)
        owners = np.searchsorted(starts, slots, "right") - 1
        widths = np.diff(starts) * (np.bincount(owners.ravel(), minlength=len(starts) - 1) > 0)
        columns = slots - starts[owners] + (widths.cumsum() - widths)[owners]
        return tuple(np.flatnonzero(widths).tolist()), columns, int(widths.sum())

    def _add(self, sources: tuple[int, ...], form: Map, bias: Numbers, ends: Finishes) -> Integers:
        return self._append(Layer(sources, form, bias, node=self.node), ends)

    def _append(self, layer: Layer, finishes: Finishes) -> Integers:
        self._layers.append(layer)
        self._finishes.append(finishes)
        self._starts.append(self._starts[-1] + layer.units)
        return np.arange(*self._starts[-2:])


def _require_32_bits(layer: Layer, sums: Floats, rule: Rule) -> None:
    """A multiplier above 1 first shifts the sum to the left."""
    if isinstance(rule, RoundTwice):
        sums = sums * 2.0 ** np.maximum(np.frexp(rule.multiplier.ravel())[1] - 31, 0)
    if sums.max() >= 2**31:
        raise InputError(
            f"{layer.node}: its sums could overflow 32 bits; calibrate the model again"
        )
