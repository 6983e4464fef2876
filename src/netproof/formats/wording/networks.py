"""A network in plain words."""

from fractions import Fraction
from itertools import groupby
from typing import NamedTuple

import numpy as np

from netproof.claims.numbers import counted
from netproof.formats.onnx.labels import Labels, labels_of
from netproof.formats.onnx.outputs import choice_hint
from netproof.formats.wording.arithmetics import (
    ArithmeticWords,
    covered_runtimes,
    runtime_titles,
    units_notes,
)
from netproof.model.binary32 import running_layers
from netproof.model.convolution import Convolution
from netproof.model.errors import quoted
from netproof.model.maps import Floats
from netproof.model.network import Layer, Network
from netproof.model.verdict import Arithmetic
from netproof.runtimes.assumptions import BROKEN
from netproof.runtimes.model import Model

_EXCESS = "compare pairs: the excess of the first over the second"


class LayerWords(NamedTuple):
    reads: str  # "the input", "layer 2 and layer 1"
    units: int
    does: str  # "weighted sum, add a bias, ReLU"


def describe_layers(network: Network) -> list[LayerWords]:
    """Layer 1 comes first."""
    running = running_layers(network)
    return [
        LayerWords(
            " and ".join(f"layer {source}" if source else "the input" for source in layer.sources),
            layer.units,
            _words(layer) if number in running else _EXCESS,
        )
        for number, layer in enumerate(network.layers, start=1)
    ]


def model_notes(model: Model) -> list[str]:
    """Sentences on what a verdict about this model does and does not cover."""
    network, notes = model.network, [*model.notes, *units_notes([model])]
    own = ArithmeticWords.of([model]).name(Arithmetic.FLOAT32)
    if model.has_choice:
        notes.append(f"{choice_hint(model.tensors)}. Otherwise y numbers them all in a row.")
    notes += whole_input_notes(model)
    if model.head:
        name = model.ending.name if model.ending else model.head
        notes.append(f"The final {name} is cut off: the outputs are the scores before it.")
    if model.is_integer:
        notes.append(
            "The model is int8. These layers only bound its integer arithmetic, in which each "
            "runtime rounds in its own way."
        )
    if model.float32_refusal:
        notes.append(f"There is no {own} verdict: {model.float32_refusal}.")
    elif covered_runtimes([model]):
        notes.append(f"The {own} verdict covers {runtime_titles([model])}.")
        notes += (
            f"A verdict needs --assume {name.flag}: {BROKEN[name]}."
            for name in sorted(model.assumptions)
        )
    elif network.is_quantised or model.assumptions:
        notes += (
            f"A float32 verdict may need --assume {name.flag}: by default, {BROKEN[name]}."
            for name in sorted(model.assumptions)
        )
    elif folded := [str(n) for n, a in enumerate(network.layers, start=1) if a.extra_roundings]:
        layers = f"layer{'s' if folded[1:] else ''} {', '.join(folded)}"
        notes.append(f"The float32 verdict also covers a runtime that folds the steps of {layers}.")
    return notes


def whole_input_notes(model: Model) -> list[str]:
    """A sentence for each run of inputs that take the same whole values."""
    labels, notes = labels_of(model) if model.whole_inputs else Labels(), []
    names = labels.columns or labels.inputs or ()
    runs = groupby(enumerate(model.whole_inputs.items()), lambda n: (n[1][0] - n[0], n[1][1]))
    for (_, whole), run in runs:
        first, *rest = (place for _, (place, _) in run)
        name = f" ({quoted(names[first])})" if len(names) == model.inputs else ""
        subject = f"Each of x{first} to x{rest[-1]}" if rest else f"The input x{first}{name}"
        position = ", by its position from 0" * bool(whole.categories)
        notes.append(f"{subject} is {whole.wording}{position}.")
    return notes


def approximated_layers(network: Network) -> list[Layer]:
    """Those whose function error a result assumes. An integer program has exact rules instead."""
    inside = {n for first, p in network.programs.items() for n in range(first, first + p.span)}
    numbered = enumerate(network.layers, start=1)
    return [layer for n, layer in numbered if layer.is_approximated and n not in inside]


def assumed_errors(network: Network, function_error: Fraction) -> str:
    """What a float32 result assumes of each function, to follow "the runtime computes"."""
    scales: dict[str, Floats] = {}
    for layer in approximated_layers(network):
        curve, p = layer.curve, layer.parameters.T
        scale = np.subtract(curve.binary32_error(1, p), curve.binary32_error(0, p))
        scales[curve.title] = np.maximum(scale, scales.get(curve.title, 0))
    titles: dict[str, list[str]] = {}
    for title in sorted(scales, key=str.lower):
        titles.setdefault(_error_words(scales[title]), []).append(title)
    figure = f"{function_error}, about {float(function_error):.3g}"
    if set(titles) == {"ε"}:
        return f"{_listed(titles['ε'])} with an absolute error of at most {figure}"
    bounds = _listed([f"{_listed(names)} to within {bound}" for bound, names in titles.items()])
    meanings = {"|z|": "z is the argument", "|h|": "h is the exact value"}
    legend = [words for symbol, words in meanings.items() if symbol in bounds]
    return f"{bounds}, apart from rounding, where {_listed([*legend, f'ε is {figure}'])}"


def _error_words(scale: Floats) -> str:
    """Such as "ε·(1 + |h|)"."""
    terms = [
        f"{part:.4g}·{symbol}".removeprefix("1·").removesuffix("·") or "1"
        for part, symbol in zip(scale, ("", "|h|", "|z|"), strict=True)
        if part
    ]
    return f"ε·({' + '.join(terms)})" if terms[1:] else f"ε·{terms[0]}".removesuffix("·1")


def _listed(words: list[str]) -> str:
    last = ", and " if any(" and " in text for text in words) else " and "
    return last.join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _words(layer: Layer) -> str:
    if layer.larger_of is not None:
        return "the larger of each pair: add the excess to the second"
    words = filter(None, [*_sum_words(layer), layer.curve.in_words(layer.parameters.T)])
    return (", ".join(words) or "copy") + " (exact)" * layer.is_exact


def _sum_words(layer: Layer) -> list[str]:
    terms, factors = layer.map.terms, layer.map.values[layer.map.values != 0]
    if not terms.any():
        return ["constants"]
    if layer.is_product:
        words = ["multiply pairs" if terms[0] == 1 else f"sum {terms[0]:.0f} products of pairs"]
    elif (terms == 1).all():
        words = [] if (factors == 1).all() else [f"multiply by {_number(factors)}"]
    elif isinstance(layer.map, Convolution):
        words = [_convolution_words(layer.map)]
    elif (terms == 2).all() and len(layer.sources) > 1 and (factors == 1).all():
        words = ["add them"]
    elif (factors == 1).all() and terms.max() > 2:
        words = [f"sum {'' if (terms == terms[0]).all() else 'up to '}{terms.max():.0f} values"]
    else:
        words = ["weighted sum"]
    return words + ["add a bias"] * bool(layer.bias.any())


def _convolution_words(form: Convolution) -> str:
    groups, outputs, channels, offsets = form.values.shape
    if outputs == channels == 1 and (form.values == 1).all():
        return f"sum each window of {offsets}"
    words = f"convolution from {groups * channels} to {counted(groups * outputs, 'channel')}"
    return f"{words}{f' in {groups} groups' if groups > 1 else ''} over windows of {offsets}"


def _number(values: Floats) -> str:
    return f"{values[0]:g}" if (values == values[0]).all() else "a constant per unit"
