"""`exact integer sums` is asked for only where a pair of products may saturate."""

import csv

import numpy as np
import pytest
from models.graphs import Graph
from quantised.models import run

import netproof

EXACT = "exact-integer-sums"


def on_codes(g, x, scale=1.0, zero=0, kind=np.uint8):
    grid = np.float32(scale), np.array(zero, kind)
    return g.DequantizeLinear(g.QuantizeLinear(x, *grid), *grid)


def product(weights, shape, operator="MatMul", zero=0, kind=np.uint8, **attributes):
    """Its input is its codes, counted from the zero point. An output step is 1,024."""
    g = Graph(shape, opset=17)
    stored = g.DequantizeLinear(np.int8(weights), np.float32(1), np.int8(0))
    y = getattr(g, operator)(on_codes(g, g.x, 1, zero, kind), stored, **attributes)
    return g.model(on_codes(g, y, 1024, 0 if kind is np.int8 else 128, kind))


def bounded(bounds, **keys):
    return {"region": [{"bounds": bounds, "conditions": ["y0 <= 200000"], **keys}]}


@pytest.mark.parametrize(
    ("weights", "bounds", "is_needed"),
    [
        ([127, 127], [0, 129], False),  # 2·127·129 is 32,766
        ([127, 127], [[0, 129], [0, 130]], True),
        ([-128, -128], [0, 128], False),
        ([-128, -128], [[0, 128], [0, 129]], True),
        ([127, -127, 127, 1], [0, 255], False),
        ([0, 127, 127, 0], [0, 255], False),
        ([0, 0, 127, 127], [[0, 255], [0, 255], [0, 255], [0, 3]], False),
        ([0, 0, 127, 127], [[0, 255], [0, 255], [0, 255], [0, 4]], True),
    ],
)
def test_the_edge_of_saturation(weights, bounds, is_needed):
    model = product(np.array(weights)[:, None], [1, len(weights)])
    verified = netproof.verify(model, bounded(bounds))
    assert verified.results["real"] and bool(verified) != is_needed
    if is_needed:
        reason = verified.results["float32"].reason
        assert f"--assume {EXACT}" in reason and "session.x64quantprecision" in reason
    granted = netproof.verify(model, bounded(bounds), assume=[EXACT, "state-reset"])
    assert granted and granted.assumptions == ({"exact integer sums"} if is_needed else set())


def test_int8_codes_are_moved_up_as_x86_moves_them():
    model = product([[127], [127]], [1, 2], kind=np.int8)
    assert netproof.verify(model, bounded([-128, 1]))
    assert not netproof.verify(model, bounded([-128, 2]))


def test_regions_are_bounded_apart_and_a_second_run_counts():
    model = product([[127], [127]], [1, 2])
    left, right = bounded([[0, 255], [0, 3]]), bounded([[0, 3], [0, 255]])
    assert netproof.verify(model, {"region": left["region"] + right["region"]})
    second = ["y0' <= 200000"]
    assert netproof.verify(model, bounded([0, 100], change=[0, 29], conditions=second))
    assert not netproof.verify(model, bounded([0, 100], change=[0, 30], conditions=second))


def test_halving_the_box_finds_that_two_codes_are_never_large_together():
    g = Graph([1, 1], opset=17)
    x = on_codes(g, g.Concat(g.x, g.Sub([[200.0]], g.x), axis=1))
    y = g.MatMul(x, g.DequantizeLinear(np.int8([[127], [127]]), np.float32(1), np.int8(0)))
    assert netproof.verify(g.model(on_codes(g, y, 1024)), bounded([0, 200]))


def test_a_convolution_is_bounded_place_by_place():
    model = product(np.full((1, 1, 2), 127), [1, 1, 4], "Conv")
    assert netproof.verify(model, bounded([[0, 255], [0, 3], [0, 255], [0, 3]]))
    assert not netproof.verify(model, bounded([[0, 255], [0, 3], [0, 255], [0, 4]]))


def test_a_loop_may_leave_its_first_region():
    claim = bounded([0, 1], steps=2) | {"loop": {"state": ["a", "b"], "next": ["a + 99", "b + 99"]}}
    model = product([[127], [127]], [1, 2])
    assert netproof.verify(model, claim).results["float32"].verdict == "unknown"
    assert netproof.verify(model, claim, assume=EXACT)


def test_padding_reads_the_zero_point():
    model = product(np.full((1, 2, 3), 100), [1, 2, 2], "Conv", zero=200, pads=[1, 1])
    assert not netproof.verify(model, bounded([-200, -100]))
    model = product(np.full((1, 2, 2), 100), [1, 2, 2], "Conv", zero=100)
    assert netproof.verify(model, bounded([-100, 60]))


def alternating(random, shape):
    """Large weights whose signs differ within each pair along the last axis, and nowhere else."""
    signs = np.repeat(random.choice([-1, 1], (*shape[:-1], shape[-1] // 2 + 1)), 2, axis=-1)
    signs[..., 1::2] *= -1
    return signs[..., : shape[-1]] * random.integers(110, 128, shape)


@pytest.mark.parametrize("seed", range(48))
def test_onnxruntime_pairs_the_terms_that_we_pair(seed):
    """On a processor without VNNI, any other pairing of these weights would saturate."""
    random = np.random.default_rng(seed)
    pick, kind = random.choice, [np.uint8, np.int8][seed % 2]
    if seed % 3:
        groups, channels, outputs = pick([1, 1, 2, 16]), pick([1, 2, 3, 4, 8]), pick([1, 3, 16])
        kernel = random.integers(1, 4, pick([1, 2]))
        by_term = alternating(random, (groups * outputs, kernel.prod() * channels))
        weights = np.moveaxis(by_term.reshape(-1, *kernel, channels), -1, 1)
        shape, operator = [1, int(groups * channels), *[4] * len(kernel)], "Conv"
        attributes = {"group": int(groups), "pads": [int(pick(2))] * 2 * len(kernel)}
    else:
        shape, operator = [int(pick([1, 5])), int(pick([3, 6, 131, 401]))], pick(["Gemm", "MatMul"])
        attributes = {"transB": int(pick(2))} if operator == "Gemm" else {}
        weights = alternating(random, (pick([1, 7, 33]), shape[1]))
        weights = weights if attributes.get("transB") else weights.T
    model = product(weights, shape, operator, kind=kind, **attributes)
    low = -128 * (kind is np.int8)
    verified = netproof.verify(model, bounded([low, low + 255]))
    assert verified and not verified.assumptions
    x = low + random.integers(200, 256, shape)
    assert (run(model, x, True, settings=()) == run(model, x, False, settings=())).all()


def test_the_commands_ask_for_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").write_bytes(product([[127], [127]], [1, 2]).SerializeToString())
    (tmp_path / "c.toml").write_text(
        'version = 2\n[[region]]\nbounds = [0, 255]\nconditions = ["y0 <= 200000"]'
    )
    files, assume = ("m.onnx", "c.toml"), ("--assume", EXACT)
    ran = cli("verify", *files, *assume, "--certificate=c.cert", "--json")
    assert (ran.status, ran.json["assumptions"]) == (0, ["exact integer sums"])
    for command, status in [
        (["verify", *files], 3),
        (["check", *files, "c.cert"], 1),
        (["margin", *files, "--arithmetic=float32", "--timeout=1"], 3),
        (["range", *files, "--timeout=1"], 3),
        (["radius", *files, "--limit=1", "--precision=1"], 3),
        (["report", *files, "--out=page.html", "--timeout=2"], 3),
    ]:
        ran = cli(*command)
        assert ran.status == status and f"--assume {EXACT}" in " ".join(ran.out.split()), command
        assert cli(*command, *assume).status == 0, command
    assert cli("check", *files, "c.cert", "--arithmetic=real").status == 0
    assert cli("export", "m.onnx", "--spec=c.toml", "--out=net.c").status == 0
    ran = cli("verify", *files, "--assume=exact")
    assert ran.status == 2 and "choose exact-integer-sums, float-activations" in ran.err


@pytest.mark.parametrize("keeps_certificates", [False, True])
def test_certify_asks_for_it_row_by_row_and_radius_by_radius(tmp_path, keeps_certificates):
    """The first score passes 16 bits once the two inputs add up to 259."""
    model, rows = product([[127, 0], [127, 0]], [1, 2]), [[50, 50], [125, 125], [200, 200]]
    kept = {"certificates": tmp_path / "kept"} if keeps_certificates else {}
    netproof.certify(model, rows, [0, 0, 0], [1, 10], out=tmp_path / "rows.csv", **kept)
    with (tmp_path / "rows.csv").open() as file:
        found = sorted(csv.DictReader(file), key=lambda r: (r["row"], float(r["radius"])))
    assert [record["real"] for record in found] == ["holds"] * 6
    assert [record["float32"] for record in found] == ["holds"] * 3 + ["unknown"] * 3
    assert all(f"--assume {EXACT}" in record["reason"] for record in found[3:])
    assert netproof.certify(model, rows, [0, 0, 0], 10, assume=EXACT).holds == 3
