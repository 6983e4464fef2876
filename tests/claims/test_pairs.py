"""Two runs: against z3 over the reals, and against binary32 runs in other orders."""

from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import z3
from models.graphs import Graph, session
from problems import as_model
from proofs.subjects import PARAMETERS, activate, chain, outputs, random_network, shaped_network

import netproof
from netproof.analyses import reductions
from netproof.analyses.loading import load_problem
from netproof.checker.cell import first_cell, renew
from netproof.checker.claim import claims
from netproof.checker.rule import rebound
from netproof.claims.evaluation import GraphValues, evaluation_in
from netproof.formats.models import save_network
from netproof.model.certificate import Certificate, Part
from netproof.model.evidence import Gap
from netproof.model.forward import run_layers
from netproof.model.maps import Sparse
from netproof.model.network import Activation
from netproof.model.verdict import Arithmetic
from netproof.search.options import Deadline
from netproof.search.prover import TIME_RAN_OUT
from netproof.search.session import Searched

BOX = [-0.75, 0.75]


def pair(*conditions, bounds=BOX, other=None, **region):
    claim = {"region": [{"bounds": bounds, "conditions": list(conditions), **region}]}
    return claim | ({"other": other} if other else {})


def nudged(network, size, seed=0):
    random = np.random.default_rng(seed)

    def moved(values):
        return np.float32(values * (1 + size * random.normal(size=values.shape))).astype(float)

    layers = (replace(a, map=a.map.changed(moved), bias=moved(a.bias)) for a in network.layers)
    return replace(network, layers=tuple(layers))


def shuffled_run(random):
    """Runs a model of dense layers in binary32, with each sum in an order of its own."""

    def shuffled(model, inputs):
        values = [inputs[0]]
        for layer in model.network.layers:
            x = np.concatenate([values[source] for source in layer.sources])
            terms = np.column_stack([np.float32(layer.map.dense()) * x, np.float32(layer.bias)])
            z = random.permuted(terms, axis=1).cumsum(axis=1, dtype=np.float32)[:, -1]
            values.append(np.float32(layer.curve.values(z, np.float32(layer.parameters.T))))
        return values[-1][None]

    return shuffled


def tightened(graph, specification, arithmetic):
    claim = next(claims(graph, specification, frozenset([arithmetic]), Fraction(1, 2**20)))
    cell = first_cell(claim)
    for source in range(1, len(graph.widths)):
        assert renew(claim, cell, source)
        rebound(claim, cell, source, np.arange(*graph.starts[source : source + 2]))
    return cell


@pytest.mark.slow
@pytest.mark.parametrize("arithmetic", Arithmetic)
@pytest.mark.parametrize("size", [1e-7, 1e-3, 0.3])
@pytest.mark.parametrize("seed", range(5))
def test_the_bounds_of_the_twin_graph_hold_every_pair_of_runs(
    seed, size, arithmetic, tmp_path, monkeypatch
):
    kinds = (*PARAMETERS, Activation.TANH, Activation.SIGMOID)
    network = random_network(seed, (3, 6, 5, 2), kinds[seed:] + kinds[:seed])
    save_network(nudged(network, size * (seed % 2), seed), other := tmp_path / "other.onnx")
    random, width = np.random.default_rng(seed), 1e-6 if seed % 3 == 0 else 1
    claim = pair("y0' - y0 <= 1", "y1' - y1 <= 1", bounds=[0.3, 0.3 + width], other=other)
    claim["region"][0]["change"] = {"x0": [0, size], "x2": [-size, size]}
    save_network(network, tmp_path / "model.onnx")
    problem = load_problem(tmp_path / "model.onnx", claim)
    graph, specification = problem.network, problem.specification
    (region,) = specification.regions
    monkeypatch.setattr(GraphValues, "_rounded", staticmethod(shuffled_run(random)))
    with np.errstate(all="ignore"):
        cell = tightened(graph, specification, arithmetic)
    assert graph.outputs == 2 and any(layer.curve.is_bridge for layer in graph.layers)
    for _ in range(40):
        shares = map(Fraction, random.uniform(-0.3, 1.3, graph.inputs).clip(0, 1))
        x = tuple(
            a + s * (b - a) for a, b, s in zip(region.lower, region.upper, shares, strict=True)
        )
        runs = GraphValues(problem.graph, x, evaluation_in(arithmetic))
        for i, key in enumerate(problem.graph.output_keys, graph.starts[-2]):
            low, high = runs.value({key: Fraction(1)})
            assert cell.post_lower[i] <= high and low <= cell.post_upper[i]


def in_z3(network, x):
    h = list(x)
    for layer in network.layers:
        reads = [h[j] for j in network.columns(layer)]
        for unit, weights in enumerate(layer.map.dense()):
            terms = [z3.RealVal(Fraction(w)) * v for w, v in zip(weights, reads, strict=True)]
            z = z3.Sum(*terms, z3.RealVal(Fraction(layer.bias[unit])))
            h.append(activate(layer, unit, z, z3.If, z3.RealVal))
    return h[-1]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_verdict_on_a_change_agrees_with_z3(seed):
    network, step = random_network(seed, (2, 3, 3, 1)), Fraction(1, 4)
    x, d = z3.Reals("a b"), z3.Real("d")
    first, second = in_z3(network, x), in_z3(network, (x[0] + d, x[1]))

    def can_exceed(level):
        solver = z3.Solver()
        solver.add(*(z3.And(v >= -0.75, v <= 0.75) for v in x), d >= 0, d <= z3.RealVal(step))
        return solver.check(second - first > z3.RealVal(level)) == z3.sat

    low, high = Fraction(0), Fraction(16)
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (middle, high) if can_exceed(middle) else (low, middle)
    for level in (high + Fraction(1, 100), low - Fraction(1, 100)):
        claim = pair(f"y0' - y0 <= {level}", change={"x0": [0, step]})
        verified = netproof.verify(as_model(network), claim, timeout=60)
        assert verified.verdict == ("violated" if can_exceed(level) else "holds")
        assert not verified or netproof.check(
            as_model(network), claim, verified.certificate, reference=True
        )


def test_a_model_against_itself_is_proved_at_once_at_any_size(tmp_path):
    random = np.random.default_rng(0)
    shapes = (200, 30), (200, 200), (200, 200), (3, 200)
    network = chain(*((np.float32(random.normal(size=s)), np.ones(s[0])) for s in shapes))
    save_network(network, path := tmp_path / "model.onnx")
    claim = pair("y0' == y0", "abs(y2' - y2) <= 0", other=path)
    verified = netproof.verify(path, claim, arithmetic="real", timeout=60)
    assert verified and verified.cells <= 1


def test_in_binary32_two_runs_of_one_model_may_round_differently(tmp_path):
    save_network(random_network(0), path := tmp_path / "model.onnx")
    results = netproof.verify(path, pair("y0' == y0", other=path), timeout=20).results
    assert [result.verdict for result in results.values()] == ["holds", "unknown"]


def test_positive_weights_rise_and_one_negative_weight_does_not():
    random = np.random.default_rng(1)
    first, second = np.float32(random.normal(size=(12, 5))), np.float32(random.random((1, 12)))
    first[:, 2], claim = np.abs(first[:, 2]), pair("y0' >= y0", change={"x2": [0, 0.5]})
    assert netproof.verify(
        as_model(chain((first, [0] * 12), (second, [0]))), claim, arithmetic="real"
    )
    first[0, 2], second[0, 0] = -9, 3
    network = chain((first, [0] * 12), (second, [0]))
    trace = netproof.verify(as_model(network), claim, arithmetic="real").counterexample
    before, after = trace.choices[:5], trace.choices[5:]
    assert [a == b for a, b in zip(before, after, strict=True)] == [True, True, False, True, True]
    assert outputs(network, after)[0] < outputs(network, before)[0] == trace.run[0]["y0"]


def test_the_second_point_may_leave_the_region():
    claim = pair("y0' <= 1", bounds=[0, 1], change=[0, 0.5])
    assert netproof.verify(as_model(chain(([[1]], [0]))), claim).counterexample.run[1]["x0"] > 1


@pytest.mark.parametrize("form", ["sparse", "convolution", "max"])
def test_every_form_of_map_has_twins(form):
    network, random = shaped_network(0, form), np.random.default_rng(0)
    found = netproof.ranges(as_model(network), pair(change=[-0.01, 0.01]), timeout=0.5)
    points = [[Fraction(v) for v in x] for x in random.uniform(*BOX, (30, 4))]
    moves = [
        outputs(network, [v + Fraction(1, 100) for v in x])[0] - outputs(network, x)[0]
        for x in points
    ]
    assert found.names[2] == "y0' - y0"
    assert -1 < found.lower[2] <= min(moves) and max(moves) <= found.upper[2] < 1


def test_the_graph_of_a_sparse_layer_keeps_its_digest():
    """Stored certificates hash the first twin's sums as a dense matrix."""
    g = Graph([1, 3])
    scaled = g.Relu(g.Mul(g.Relu(g.x), np.float32([0.5, -2, 3])))
    model = g.model(g.MatMul(scaled, np.float32([[1], [0.25], [-1]])))
    assert isinstance(netproof.load(model).network.layers[1].map, Sparse)
    problem = load_problem(model, pair("y0' - y0 <= 1", change=[0, 0.125]))
    assert (
        problem.network.digest == "33207ed8522ce23d2b15005c57b21abe21b940a0210186cb131d3473fcc16cfb"
    )


def test_another_model_of_another_shape_and_its_certificate(tmp_path):
    paths, weights = [tmp_path / f"{name}.onnx" for name in "ab"], np.float32([[1], [0.5]])
    g, h = Graph([1, 2]), Graph([1, 2])
    paths[0].write_bytes(g.model(g.MatMul(g.Tanh(g.x), weights)).SerializeToString())
    paths[1].write_bytes((linear := h.model(h.MatMul(h.x, weights))).SerializeToString())
    true, false = (pair(f"abs(y0' - y0) <= {gap}", other=paths[1]) for gap in (0.175, 0.17))
    certificate = netproof.verify(paths[0], true).certificate
    assert netproof.check(paths[0], true, certificate, reference=True)
    trace = netproof.verify(paths[0], false, arithmetic="float32").counterexample
    (native,) = session(linear).run(None, {"x": np.float32([trace.input])})
    assert float(trace.run[1]["y0"]) == pytest.approx(native.item())
    paths[1].write_bytes(h.model(h.MatMul(h.x, weights * np.float32(1.001))).SerializeToString())
    assert "another network" in netproof.check(paths[0], true, certificate).reason


def test_models_that_are_far_apart_run_side_by_side(tmp_path, monkeypatch):
    monkeypatch.setattr(reductions, "_TRIAL", 0.0)
    network = random_network(1, (3, 10, 10, 1), kinds=[Activation.RELU])
    save_network(other := nudged(network, 0.3), tmp_path / "other.onnx")
    grid = np.reshape(np.meshgrid(*[np.linspace(*BOX, 41)] * 3), (3, -1))
    most = np.abs(run_layers(other, grid, ())[1][-1] - run_layers(network, grid, ())[1][-1]).max()
    true, false = (
        pair(f"abs(y0' - y0) <= {most * share:.4f}", other=str(tmp_path / "other.onnx"))
        for share in (1.05, 0.98)
    )
    monkeypatch.setattr(reductions, "_progress", lambda _: 0.0)
    model, proof = as_model(network), tmp_path / "proof"
    verified = netproof.verify(model, true, certificate=proof)
    assert verified and verified.certificate.network_digest != verified.problem.network.digest
    assert netproof.check(model, true, proof, arithmetic="both").accepted
    assert not netproof.check(model, false, proof).accepted
    assert netproof.verify(model, false).verdict == "violated"


def test_a_proof_side_by_side_is_kept_though_it_comes_with_a_gap():
    """One about the order of a final softmax does, for the sake of other reductions."""
    real, late = Arithmetic.REAL, {Arithmetic.REAL: Gap(TIME_RAN_OUT, 0.5)}
    proof = Certificate("", "", (Part(frozenset([real]), ()),), Fraction(0))
    answers = [Searched(gaps=late), Searched(gaps=late), Searched(proof, gaps={real: Gap("apart")})]
    problem = SimpleNamespace(apart=lambda: "apart", graph=None)
    found = reductions.search_pair(problem, [real], lambda *_: answers.pop(0), Deadline(None))
    assert found.certificate is proof
