"""Every input code is run on both interpreters, and held against the verdicts."""

import pickle
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from quantised.models import average_pool, float_model, quantised
from tflite.models import NONE, RUNTIMES, SHAPES, Net, every_point, input_grid, model, run

import netproof
from netproof.analyses.loading import load_problem
from netproof.checker import codes
from netproof.exporting.c.program import run_compiled
from netproof.model import certificate as c
from netproof.model.exact import enclose
from netproof.model.integer import rules
from netproof.model.verdict import Arithmetic, Assumption
from netproof.search import codes as code_search
from netproof.search.input_quantisers import input_quantisers

SAMPLES = Path(__file__).parent / "samples"
RESET = {"assume": "state-reset", "timeout": 60}
STRICT_C = (
    "cc -std=c99 -O1 -pedantic -Wall -Wextra -Werror -fsanitize=undefined -fno-sanitize-recover"
)


def box_of(content, first=(-128, -40), last=(-70, 19)):
    """Whole codes, each with all but the last tenth of its step on either side."""
    scale, zero = input_grid(content)
    ends = np.array([first, last]).T - zero + [-0.4, 0.4]
    return (ends * float(scale)).tolist()


def claim(bounds, *conditions, **more):
    region = {"bounds": bounds, "conditions": list(conditions), **more}
    return {"scores": False, "region": [region]}


def extremes(content, bounds, runtimes=RUNTIMES):
    points = every_point(content, bounds)
    y = np.array([run(content, points, runtime)[:, 0] for runtime in runtimes], float)
    return y.min(), y.max(), np.diff(np.unique(y)).min() / 2


def run_everything(problem, *steps):
    """A certificate whose proofs are only these steps."""
    variables = problem.network.starts[-1]
    proof = c.join([c.one_step(variables, *step) for step in steps or [(c.RUN_CODES, -1)]])
    part = c.Part(frozenset([Arithmetic.FLOAT32]), (proof,) * len(problem.specification.regions))
    digests = problem.network.digest, problem.specification.digest
    return c.Certificate(*digests, (part,), Fraction(1, 2**20), problem.assumptions)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("runtime", [None, *RUNTIMES])
def test_half_a_code_either_side_of_the_extremes(shape, runtime):
    seed = len(runtime or "")
    content = model(shape, seed=seed, ends=["int8", "float32", "uint8"][seed // 6])
    runtimes, bounds = [runtime] if runtime else RUNTIMES, box_of(content)
    least, most, half = extremes(content, bounds, runtimes)
    true = claim(bounds, f"y0 <= {most + half}", f"y0 >= {least - half}")
    assert list(netproof.verify(content, true, runtime=runtime, **RESET).proved) == ["float32"]
    for limit in f"y0 <= {most - half}", f"y0 >= {least + half}":
        found = netproof.verify(content, claim(bounds, limit), runtime=runtime, **RESET)
        x, y = found.counterexample.input, found.counterexample.output
        assert float(y[0]) in (least, most)
        assert any(run(content, [list(map(float, x))], r)[0].tolist() == list(y) for r in runtimes)
        problem = load_problem(content, claim(bounds, limit), runtime=runtime)
        forged = run_everything(problem)
        checked = netproof.check(problem.model, claim(bounds, limit), forged, assume="state-reset")
        assert "does not refute" in checked.reason


@pytest.mark.parametrize("shape", SHAPES)
def test_bounds_alone_contain_every_run_of_both_runtimes(shape, monkeypatch):
    monkeypatch.setattr(code_search, "_MOST_VARYING", 0)
    monkeypatch.setattr(code_search, "_QUICK", 0)
    content = model(shape, seed=3)
    bounds = box_of(content, (10, -40), (30, -20))
    least, most, half = extremes(content, bounds)
    loose = netproof.verify(content, claim(bounds, f"y0 <= {most + 40 * half}"), **RESET)
    assert loose and not loose.certificate.has_step(c.RUN_CODES)
    for limit in f"y0 <= {most - half}", f"y0 >= {least + half}":
        assert not netproof.verify(content, claim(bounds, limit), assume="state-reset", timeout=1)


def test_a_claim_that_only_one_runtime_breaks():
    """Their codes differ at some input, and there the claim takes one's side."""
    content = model("dense", seed=5)
    points = every_point(content, [[-2, 2], [-0.2, 0.2]])
    y = {runtime: run(content, points, runtime)[:, 0] for runtime in RUNTIMES}
    at = np.flatnonzero(y["litert"] != y["tflite-micro"])[0]
    for right, wrong in RUNTIMES, RUNTIMES[::-1]:
        gap = abs(y[right][at] - y[wrong][at])
        stated = claim(
            [[x, x] for x in points[at].tolist()], f"abs(y0 - {y[right][at]}) < {gap / 2}"
        )
        assert netproof.verify(content, stated, runtime=right)
        for runtime in wrong, None:
            assert netproof.verify(content, stated, runtime=runtime).verdict == "violated"


def test_earlier_versions_of_tflite_micro_are_covered_too():
    """They rounded the product of a dense layer's two scales, which here changes a code."""
    net = Net([1, 64], seed=7)
    content = net.file(net.dense(net.x, 2000, NONE, by_channel=False))
    program = netproof.load(content, runtime="tflite-micro").network.program
    points = net.random.uniform(-1, 1, (64, 1000)).astype(np.float32)
    given = program.quantise(points, program.kernels[0])
    latest, earlier = (program.bounds(given, kernels)[0] for kernels in program.kernels)
    unit, at = np.argwhere(latest != earlier)[0]
    assert run(content, points.T[[at]], "tflite-micro")[0, unit] == latest[unit, at]
    near = f"abs(y{unit} - {latest[unit, at]}) < 0.001"
    stated = claim([[x, x] for x in points[:, at].tolist()], near)
    assert netproof.verify(content, stated, runtime="tflite-micro").verdict == "unknown"


def test_a_class_is_decided_by_the_codes_of_the_softmax():
    """Scores one code apart are far too near for a proof about the scores."""
    net = Net([1, 3])
    net.graph.tensors[net.x].quantization.scale[0] = scale = 0.007
    content, zero = net.file(net.unary("SOFTMAX", net.x)), net.coding(net.x)[1]
    verdicts = set()
    for third in range(-120, 0, 9):
        point = ((np.array([1, 0, third]) - zero) * scale).tolist()
        wins = all((y := run(content, [point], runtime)[0])[0] > y[1] for runtime in RUNTIMES)
        stated = {"region": [{"point": point, "class": 0}]}
        found = netproof.verify(content, stated)
        assert found.verdict == ("holds" if wins else "violated")
        assert not wins or netproof.check(content, stated, found.certificate)
        verdicts.add(wins)
    assert verdicts == {True, False}


def test_three_free_inputs_are_bounded_and_then_run():
    net = Net([1, 3], seed=2)
    content = net.file(net.dense(net.dense(net.x, 12, 1), 1))
    program = netproof.load(content, runtime="tflite-micro").network.program
    zero, step = program.inputs.zero[0], program.inputs.step[0]
    slices = (
        np.indices((1, 256, 256)).reshape(3, -1) + np.array([[n, 0, 0]]).T for n in range(256)
    )
    most = max(program.bounds(x - 128 - zero, program.kernels[0])[1].max() for x in slices)
    half, bounds = program.outputs.step[0] / 2, [[-200 * step, 200 * step]] * 3
    for limit, verdict in (most + half, "holds"), (most - half, "violated"):
        stated = claim(bounds, f"y0 <= {limit}")
        assert netproof.verify(content, stated, runtime="tflite-micro").verdict == verdict


def test_a_loop_is_run_exactly_at_each_step():
    content = model("dense", seed=1)
    state = np.array([[0.3, -0.2]])
    for _ in range(5):
        state = (state + run(content, state, "tflite-micro")) / 2
    loop = {"state": ["a", "b"], "observe": ["a", "b"], "next": ["(a + y0) / 2", "(b + y1) / 2"]}
    for side, verdict in ("<=", "holds"), (">", "violated"):
        last = f"abs(a - {state[0, 0]}) {side} 0.0001"
        stated = {"loop": loop, "region": [{"point": [0.3, -0.2], "steps": 5, "finally": [last]}]}
        assert netproof.verify(content, stated, runtime="tflite-micro").verdict == verdict


@pytest.mark.parametrize("kind", ["int8", "float32"])
@pytest.mark.parametrize("arithmetic", ["real", "float32"])
def test_an_lstm_needs_its_state_reset(kind, arithmetic):
    content, stated = model("lstm", kind), claim([[0, 0.01], [0, 0.01]], "y0 <= 100")
    result = netproof.verify(content, stated, arithmetic=arithmetic).results[arithmetic]
    assert result.verdict == "unknown" and "--assume state-reset" in result.reason
    found = netproof.verify(content, stated, arithmetic=arithmetic, assume="state-reset")
    assert found and found.assumptions == {Assumption.STATE_RESET}
    assert not netproof.check(content, stated, found.certificate, arithmetic=arithmetic)


def test_a_float_input_that_overflows_the_quantiser_is_not_proved():
    net = Net([1, 1], ends="float32")
    content = net.file(net.x)
    assert run(content, [[1e12]], "tflite-micro") != run(content, [[1e3]], "tflite-micro") or (
        net.coding(net.x)[1] < 0  # then the sum wraps again, to the right end
    )
    assert netproof.verify(content, claim([[1, 1e6]], "y0 > 0"))
    assert not netproof.verify(content, claim([[1, 1e12]], "y0 > 0"), timeout=5)


def test_a_wrong_rule_withholds_the_verdict(monkeypatch):
    content, stated = model("residual"), claim([[-1, 1], [-1, 1]], "y0 <= 100")
    monkeypatch.setattr(rules.Average, "__call__", lambda self, sums: np.rint(sums / self.count))
    reason = netproof.verify(content, stated).results["float32"].reason
    assert "AVERAGE_POOL_2D" in reason and "where our rules give" in reason


def test_a_kernel_that_litert_does_not_delegate_withholds_its_verdict():
    net = Net([1, 2])
    y = net.binary("MUL", net.x, net.constant([2]))
    net.graph.tensors[y].quantization.scale[0] = 50
    content, stated = net.file(y), claim([[-1, 1], [-1, 1]], "y0 <= 100")
    assert "--runtime tflite-micro" in netproof.verify(content, stated).results["float32"].reason
    assert netproof.verify(content, stated, runtime="tflite-micro")


@pytest.mark.parametrize(
    "steps", [[(c.RUN_CODES, 0)], [(c.RUN_CODES, -1, [0])], [(c.RUN_CODES, -1)] * 2]
)
def test_malformed_steps_are_rejected(steps):
    content, stated = model("dense"), claim([[0, 0.1], [0, 0.1]], "y0 <= 100")
    problem = load_problem(content, stated)
    assert netproof.check(content, stated, run_everything(problem))
    assert "malformed" in netproof.check(content, stated, run_everything(problem, *steps)).reason


def test_a_step_with_too_many_codes_is_rejected_at_once():
    net = Net([1, 40])
    content, stated = net.file(net.dense(net.x, 1)), claim([-1, 1], "y0 <= 100")
    forged = run_everything(load_problem(content, stated))
    assert "too many codes" in netproof.check(content, stated, forged).reason


def test_every_combination_is_tried_once_whatever_the_batch(monkeypatch):
    monkeypatch.setattr(codes, "_NUMBERS", 0)
    problem = load_problem(model("dense"), claim([0, 1], "y0 <= 1"))
    first, last = np.array([[0, 5, 2], [1, 1, 7]]), np.array([[2, 4, 5], [3, 1, 9]])
    own = codes.CodeRun(problem, None, None)  # it needs only a network
    found = [
        (p, *x) for at, batch in own._every(first, last) for p, x in zip(at, batch.T, strict=True)
    ]
    ranges = [
        [range(a, b + 1) for a, b in zip(first[:, p], last[:, p], strict=True)] for p in range(3)
    ]
    assert sorted(found) == [(p, a, b) for p, (x, y) in enumerate(ranges) for a in x for b in y]


def test_ties_of_an_onnx_average_are_decided_over_the_reals():
    loaded = netproof.load(quantised(float_model(average_pool, 0), "qdq"))
    pitch = input_quantisers(loaded.network).pitch.tolist()
    bounds = [[-10.4 * step, 10.4 * step] for step in pitch]
    points = [
        [int(k) * Fraction(s) for k, s in zip(ks, pitch, strict=True)]
        for ks in np.indices((21, 21)).reshape(2, -1).T - 10
    ]
    most = max(enclose(loaded.network, x)[0][0] for x in points)
    for side, is_true in ("<=", True), ("<", False):
        stated = {"region": [{"bounds": bounds, "conditions": [f"y0 {side} {most}"]}]}
        forged = run_everything(load_problem(loaded, stated))
        forged = replace(forged, parts=(replace(forged.parts[0], arithmetics={"real"}),))
        assert bool(netproof.check(loaded, stated, forged)) == is_true


def test_the_stored_certificate_of_version_4():
    files = [SAMPLES / name for name in ("gated.tflite", "gated.toml", "gated.v4.cert")]
    assert files[2].read_bytes().startswith(b"netproof certificate 4\n")
    assert netproof.check(*files) and not netproof.check(*files, runtime="litert")


def test_a_model_survives_the_way_to_a_worker():
    loaded = netproof.load(model("classifier"), runtime="litert")
    assert pickle.loads(pickle.dumps(loaded)).with_softmax.digest == loaded.with_softmax.digest


@pytest.mark.skipif(shutil.which("cc") is None, reason="there is no C compiler")
@pytest.mark.parametrize("shape", SHAPES)
def test_the_c_has_the_codes_of_tflite_micro(shape):
    loaded = netproof.load(content := model(shape, seed=4, ends=["int8", "uint8"][len(shape) % 2]))
    network = (loaded.with_softmax if loaded.head else loaded).network
    points = every_point(content, [[-2, 2], [-0.2, 0.2]])
    points[::7] += input_grid(content)[0] / 2  # at a tie
    assert (run_compiled(network, points, STRICT_C) == run(content, points, "tflite-micro")).all()


@pytest.mark.skipif(shutil.which("arm-none-eabi-gcc") is None, reason="there is no cross compiler")
@pytest.mark.parametrize("shape", ["classifier", "lstm", "residual"])
def test_the_c_builds_for_a_cortex_m4_without_floats(shape, tmp_path):
    stated = claim([[0, 0.1], [0, 0.1]], "y0 <= 100")
    assert netproof.export(model(shape), tmp_path / "net.c", stated)
    flags = "-mcpu=cortex-m4 -mthumb -std=c99 -Os -Wall -Werror -DNET_NO_FLOAT -c net.c"
    subprocess.run(["arm-none-eabi-gcc", *flags.split()], cwd=tmp_path, check=True)
    needed = subprocess.check_output(["arm-none-eabi-nm", "-u", "net.o"], cwd=tmp_path, text=True)
    assert {*needed.split()} <= {"U", "memset", "memcpy"}
    assert ("softmax(" in (tmp_path / "net.c").read_text()) == (shape == "classifier")
