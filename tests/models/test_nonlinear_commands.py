"""Curves, products and exact layers in every command that does not search."""

import shutil
from dataclasses import replace
from pathlib import Path

import gmpy2
import numpy as np
import pytest
from models.formulas import FORMULAS
from models.graphs import Graph, bits
from models.nonlinear import every_curve, mixed
from problems import as_model

import netproof
from netproof.exporting.c.program import run_compiled
from netproof.formats.onnx.writer import to_onnx
from netproof.formats.wording.networks import describe_layers
from netproof.model.binary32 import run_reference
from netproof.model.errors import InputError
from netproof.model.network import Network

STRICT = "-std=c99 -O2 -ffp-contract=off -Wall -Wextra -pedantic -Werror"
RANDOM = np.random.default_rng(0)
EDGES = [0.0, -0.0, 1e-45, -1e-40, 1e-5, 3e38, -3e38, 100, -100, np.inf, -np.inf, np.nan]
LINE = np.float32([*EDGES, *RANDOM.uniform(-1, 1, 200), *RANDOM.normal(0, 6, 200)])[:, None]


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    return f"{request.param} {STRICT}"


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def saved(build, low, high, condition="y0 <= 100"):
    g = Graph([1, 1], opset=20)
    model = g.model(build(g))
    for node in model.graph.node:
        node.name = f"my_{node.op_type.lower()}"
    Path("m.onnx").write_bytes(model.SerializeToString())
    region = f'[[region]]\nname = "r"\nbounds = [[{low}, {high}]]\nconditions = ["{condition}"]'
    Path("c.toml").write_text(f"version = 1\ninputs = 1\noutputs = 1\n{region}\n")


def flat(text):
    return " ".join(text.split())


def test_the_reference_order_rounds_each_formula_once():
    network, x = every_curve(), LINE[len(EDGES) :: 10]
    units = [(layer, p) for layer in network.layers[:-1] for p in layer.parameters.tolist()]
    for outputs, (layer, p) in zip(run_reference(network, x).T, units, strict=True):
        with gmpy2.context(precision=300), np.errstate(over="ignore"):
            sums = (np.float32(0.9) * x[:, 0]).tolist()
            truth = [FORMULAS[layer.activation].function(*map(gmpy2.mpfr, (z, *p))) for z in sums]
            rounded = np.float32(list(map(float, truth)))
        roundings = 3 * (layer.activation == "standardise")
        np.testing.assert_allclose(outputs, rounded, roundings / 2**24, 1e-45, err_msg=repr(layer))


@pytest.mark.parametrize("is_exact", [False, True])
def test_c_has_the_reference_bits_for_every_curve(compiler, is_exact):
    network = every_curve(is_exact)
    assert bits(run_compiled(network, LINE, compiler)) == bits(run_reference(network, LINE))


@pytest.mark.parametrize("ends_exactly", [False, True])
def test_c_has_the_reference_bits_for_products_and_exact_layers(compiler, ends_exactly):
    network, x = mixed(ends_exactly), np.float32(np.random.default_rng(1).normal(size=(500, 3)))
    reference = run_reference(network, x)
    assert bits(run_compiled(network, x, compiler)) == bits(reference)
    exact = np.array(netproof.infer(as_model(network), x[0].tolist()).output, float)
    assert reference[0] == pytest.approx(exact, abs=1e-5)


def test_the_header_names_the_functions_whose_last_bit_matters(cli):
    saved(lambda g: g.Sqrt(g.Exp(g.Gelu(g.x))), 0, 1)
    assert cli("export", "m.onnx", "--out", "net.c").status == 0
    header = flat(Path("net.h").read_text().replace("\n *", ""))
    assert "last bit" in header and "other bits: erfc (in GELU); exp." in header
    saved(lambda g: g.Sqrt(g.Softsign(g.HardSwish(g.x))), 0, 1)
    assert cli("export", "m.onnx", "--out", "net.c").status == 0
    assert "last bit" not in Path("net.h").read_text()


def test_show_tells_products_and_exact_layers_apart():
    words = [layer.does for layer in describe_layers(mixed())]
    assert words[1:3] == [
        "sum 2 products of pairs, add a bias",
        "weighted sum, add a bias, sin (exact)",
    ]
    assert words[5].startswith("compare pairs") and words[7].startswith("multiply pairs")


@pytest.mark.parametrize("number", [2, 3])
def test_onnx_is_not_written_for_a_product_or_an_exact_layer(number):
    layer = mixed().layers[number - 1]
    layer = replace(layer, sources=(0,), activation="identity")
    with pytest.raises(InputError, match="cannot be written as ONNX"):
        to_onnx(Network(layer.map.shape[1], (layer,)))


@pytest.mark.parametrize(
    ("operator", "x"), [("Log", -1), ("Log", 0), ("Sqrt", -1), ("Reciprocal", 0), ("Exp", 10**9)]
)
def test_an_undefined_value_names_its_node(cli, operator, x):
    saved(lambda g: g.Neg(getattr(g, operator)(g.x)), x, x)
    node = f"'my_{operator.lower()}' ({operator})"
    for command in (
        ["infer", "m.onnx", x],
        ["margin", "m.onnx", "c.toml"],
        ["margin", "m.onnx", "c.toml", "--arithmetic", "float32"],
    ):
        ran = cli(*command)
        assert ran.status == 2 and node in flat(ran.err), command
    ran = cli("infer", "m.onnx", x, "--arithmetic", "ieee")
    assert ran.status == 0 and node in flat(ran.out)


def test_a_point_without_outputs_has_no_class():
    g = Graph([1, 2])
    with pytest.raises(InputError, match=r"no class.*\(Log\)"):
        netproof.radius(g.read(g.Log(g.x)), point=[1, -1])


def test_every_command_takes_a_region_that_leaves_the_domain(cli):
    saved(lambda g: g.Sqrt(g.x), -1, 2)
    assert cli("compare", "m.onnx", "c.toml", "--points", 50).status == 3
    assert cli("margin", "m.onnx", "c.toml", "--timeout", 5).status in (2, 3)
    assert cli("export", "m.onnx", "--spec", "c.toml", "--out", "net.c").status == 1
    assert cli("report", "m.onnx", "c.toml", "--out", "p.html", "--timeout", 5).status == 1
    assert "my_sqrt" in Path("p.html").read_text("utf-8")


def test_the_margin_of_a_smooth_curve_is_found():
    """GELU is least at -0.75179, where it is -0.169971207."""
    saved(lambda g: g.Gelu(g.x), -3, 3, "y0 >= -0.2")
    found = netproof.margin("m.onnx", "c.toml", timeout=60)
    assert 0.030028 < found.lower <= 0.030028793 and 0.030028792 <= found.upper < 0.03003
