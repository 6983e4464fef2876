"""What a claim computes around the runs of the model that is trained, with its gradient.

The claim's graph is cut at those runs. Their inputs are affine in the graph's. The rest is a
network of its own, whose inputs are the graph's and then the outputs of each run.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from netproof.claims.graph import ClaimGraph
from netproof.claims.layers import Layout
from netproof.claims.logic import linear
from netproof.claims.logic.linear import CONSTANT, ONE, Linear
from netproof.claims.program import OUTPUT, RUN, Node, keys_of, scaled
from netproof.model.errors import InputError
from netproof.model.forward import run_layers
from netproof.model.maps import Floats, Numbers, Sparse
from netproof.model.network import Network
from netproof.model.specification import Point
from netproof.search.gradients import ForwardPass, backpropagate
from netproof.training.scales import Scaling

_NOTHING_TO_TRAIN = "the claim says nothing of the outputs, so there is nothing to train for"


class ClaimTerms:
    """Points are the graph's inputs in the scale `points`. The model has its own two scales."""

    def __init__(self, graph: ClaimGraph, points: Scaling, inputs: Scaling, outputs: Scaling):
        self._points, self._inputs, self._outputs = points, inputs, outputs
        nodes, count, width = list(graph.nodes), graph.network.inputs, len(outputs.span)
        runs = [~k for k, node in enumerate(nodes) if node.kind == RUN and not node.parameters[0]]
        if not runs:
            raise InputError(_NOTHING_TO_TRAIN)
        self.runs = len(runs)
        names = list(map(graph.statement.names.input, range(len(inputs.span))))
        self._choices = [_on_inputs(state[name], nodes) for state in graph.states for name in names]
        forms = [_on_inputs(form, nodes) for key in runs for form in nodes[~key].operands]
        self._entry, self._offsets = _as_map(forms, count)
        for number, node in enumerate(nodes):
            if node.kind == OUTPUT and (run := keys_of(node.stored)[0]) in runs:
                given: tuple[Linear] = (
                    {count + runs.index(run) * width + int(node.parameters[0]): ONE},
                )
                nodes[number] = Node("identity", given, given, (), node.step, node.place)
        networks = [model.network for model in graph.models]
        endings = {number: model.network for number, model in graph.endings.items()}
        layout = Layout(nodes, count + len(runs) * width, networks, endings)
        layout.lay_out([{key: ONE} for key in graph.output_keys])
        self._network = Network(count + len(runs) * width, tuple(layout.layers))
        forms = [form for key in layout.homes for form in nodes[~key].stored]
        self.inputs_read = np.isin(np.arange(count), keys_of(forms))  # by the terms themselves

    def point_with(self, choices: Point) -> Floats:
        """In the user's units, the point at which the runs have these inputs, one run after the
        other. Each input of a run brings in at most one more of the graph's."""
        point = dict[int | None, Fraction]({CONSTANT: ONE})
        for form, value in zip(self._choices, choices, strict=False):
            for key in form.keys() - point.keys():
                point[key] = (value - sum(c * point.get(k, 0) for k, c in form.items())) / form[key]
        return np.array([point.get(key, 0) for key in range(self._entry.width)], np.float64)

    def entering(self, points: Numbers) -> Numbers:
        """The model's inputs [runs, points, inputs]."""
        values = self._entry.apply(self._points.unscaled(points).T).T + self._offsets
        values = values.reshape(len(points), self.runs, len(self._inputs.span)).swapaxes(0, 1)
        return self._inputs.scaled(values).astype(points.dtype)

    def entering_spread(self, spread: Numbers) -> Numbers:
        """How far `entering` moves, if the points move by up to `spread`."""
        values = self._entry.magnitudes.apply((self._points.span * spread).T).T
        values = values.reshape(len(spread), self.runs, len(self._inputs.span)).swapaxes(0, 1)
        return np.asarray(values / self._inputs.span, spread.dtype)

    def at_points(self, at_entering: Numbers) -> Floats:
        """A gradient at the points, given that at `entering`."""
        by_row = np.hstack(list(at_entering / self._inputs.span)).T
        gradient = np.zeros((self._entry.width, by_row.shape[1]))
        columns, gradient[columns] = self._entry.transposed(np.arange(len(by_row)), by_row)
        return gradient.T * self._points.span

    def run(self, points: Numbers, outputs: Numbers) -> "TermValues":
        """With the model's outputs [runs, points, outputs]."""
        return TermValues(self._network, (self._points, self._outputs), points, outputs)


class TermValues:
    """`values` [points, terms] are those that the claim's rows read."""

    def __init__(
        self, network: Network, scales: tuple[Scaling, Scaling], points: Numbers, outputs: Numbers
    ) -> None:
        self._network, self._scales, self._shape = network, scales, outputs.shape
        given = np.hstack([scales[0].unscaled(points), *scales[1].unscaled(outputs)])
        self._pass = ForwardPass(*run_layers(network, given.T, ()), np.zeros(0))
        self.values: Floats = self._pass.h[-1].T

    def gradient(self, at_values: Numbers) -> tuple[Floats, Floats]:
        """At the points and at the outputs. It is 0 where a term has no finite slope."""
        nothing = np.zeros(self._pass.h[0].shape)
        at_given = backpropagate(self._network, self._pass, nothing, at_values.T)[0].T
        at_given = np.where(np.isfinite(at_given), at_given, 0)
        (runs, count, width), (points, outputs) = self._shape, self._scales
        at_points, at_outputs = np.hsplit(at_given, [len(points.span)])
        at_outputs = at_outputs.reshape(count, runs, width).swapaxes(0, 1)
        return at_points * points.span, at_outputs * outputs.span


def _on_inputs(form: Linear, nodes: Sequence[Node]) -> Linear:
    parts = []
    for key, factor in form.items():
        if key is CONSTANT or key >= 0:
            parts.append({key: factor})
        elif nodes[~key].kind == "identity":
            parts.append(scaled(_on_inputs(nodes[~key].operands[0], nodes), factor))
        else:
            raise InputError("train needs the inputs of each run to be linear in the claim's")
    return linear.total(parts)


def _as_map(forms: Sequence[Linear], width: int) -> tuple[Sparse, Floats]:
    rows = [sorted((key, float(c)) for key, c in f.items() if key is not CONSTANT) for f in forms]
    entries = np.array([entry for row in rows for entry in row]).reshape(-1, 2)
    matrix = Sparse(entries[:, 1], np.cumsum([0, *map(len, rows)]), entries[:, 0], width)
    return matrix, np.array([float(form.get(CONSTANT, 0)) for form in forms])
