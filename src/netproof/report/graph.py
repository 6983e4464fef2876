"""A network as the page's scripts run it. Each map keeps its form, and weights travel as bits."""

import base64

import numpy as np

from netproof.formats.formulas import FormulaTree, formula_tree
from netproof.model.binary32 import running_layers
from netproof.model.convolution import Convolution
from netproof.model.curve import Curve
from netproof.model.maps import Floats, Integers, Sparse
from netproof.model.network import Layer, Network
from netproof.model.products import Products

Data = dict[str, object]

# Those that scripts/forward.js knows by name. It computes others from their formulas.
BROWSER_ACTIVATIONS = {
    "relu", "leaky_relu", "abs", "clip", "divide", "standardise", "sigmoid", "tanh", "floor",
    "quantise", "step",
}  # fmt: skip
_PLAIN_FORMULAS: dict[str | None, FormulaTree] = {"z": "z", "0.0f": 0.0}  # by their C


def unknown_activations(network: Network) -> list[str]:
    """A model with any gets a page without the explorer."""
    names = {layer.activation for layer in network.layers if _formula(layer.curve) is None}
    return sorted(names - BROWSER_ACTIVATIONS)


def _formula(curve: Curve) -> FormulaTree | None:
    return formula_tree(curve) or _PLAIN_FORMULAS.get(curve.c_expression)


def kind_of(layer: Layer) -> str:
    """In a word or two."""
    if layer.larger_of is not None:
        return "max"
    if layer.curve.wording == "":
        return "product" if layer.is_product else "linear"
    return layer.curve.title


def stored_numbers(network: Network) -> int:
    return sum(
        table.size
        for layer, *_ in running_layers(network).values()
        for table in (layer.map.values, *layer.map.layout, layer.bias, layer.parameters)
    )


def layers_data(network: Network) -> list[Data]:
    running = running_layers(network)
    places = {number: place for place, number in enumerate([0, *running])}
    return [
        {
            "number": number,
            "kind": kind_of(run.layer),
            "units": run.layer.units,
            "sources": [places[source] for source in run.sources],
            "sumsDoubles": run.sums_doubles,
            "givesDoubles": run.gives_doubles,
            "roundsWeights": run.layer.rounds_weights,
        }
        | _layer_data(run.layer)
        for number, run in running.items()
    ]


def _layer_data(layer: Layer) -> Data:
    if layer.larger_of is not None:
        tables = {"pairs": _indices(layer.larger_of)}
        return {"form": "maximum", "tables": tables}
    form, linear = "dense", layer.map
    tables = {"bias": packed(layer.bias), "parameters": packed(layer.parameters)}
    if isinstance(linear, Sparse):
        form = "sparse"
        tables |= {"starts": _indices(linear.starts), "columns": _indices(linear.columns)}
        tables["values"] = packed(linear.values)
    elif isinstance(linear, Products):
        form, tables["pairs"] = "products", _indices(linear.pairs)
    elif isinstance(linear, Convolution):
        assert linear.term_order is not None
        form = "convolution"
        tables |= {"columns": _indices(linear.columns), "windows": _indices(linear.windows)}
        tables |= {"values": packed(linear.values), "order": _indices(linear.term_order)}
        tables["shape"] = _indices(np.array([len(linear.columns), *linear.values.shape]))
    else:
        tables["values"] = packed(linear.dense().T)
    formula = _formula(layer.curve)
    return {"form": form, "tables": tables, "activation": layer.activation, "formula": formula}


def packed(values: Floats) -> Data:
    with np.errstate(over="ignore"):
        return _words(values, "f4" if (values.astype(np.float32) == values).all() else "f8")


def _indices(table: Integers) -> Data:
    return _words(table, "i4")


def _words(table: Floats | Integers, kind: str) -> Data:
    return {"kind": kind, "base64": base64.b64encode(table.astype(f"<{kind}").tobytes()).decode()}
