"""The exported C, as gcc and clang build it."""

import ctypes
import platform
import re
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from models.graphs import Graph, bits, every_activation
from models.wholes import ML, graph

import netproof
from netproof.exporting.c.program import run_compiled
from netproof.exporting.c.source import to_c
from netproof.model.binary32 import run_reference
from netproof.model.convolution import Convolution
from netproof.model.errors import InputError
from netproof.model.maps import NOTHING, Dense, Sparse
from netproof.model.network import Activation, Layer, Network, maximum_layers
from netproof.model.specification import Ball, Region, Row, Specification
from netproof.training.xor import reference_network

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
SMOOTH = (Activation.SIGMOID, Activation.TANH)


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    return request.param


def build(compiler, folder, network, *flags, **extras):
    source = folder / "net.c"
    files = to_c(network, source, **extras)
    source.write_text(files.source)
    source.with_suffix(".h").write_text(files.header)
    command = [compiler, *STRICT, *flags, source, "-o", folder / "net.out"]
    return subprocess.run(command, capture_output=True, text=True)


def awkward_inputs(width, count):
    """Ordinary numbers, tiny ones, and any bits at all: infinities and NaNs too."""
    random = np.random.default_rng(0)
    ordinary = random.normal(size=(count, width)).astype(np.float32)
    anything = random.integers(0, 2**32, (count, width), np.uint32).view(np.float32)
    special = random.choice(np.float32([0, -0.0, 1e-45, np.inf, -np.inf, 3e38]), (200, width))
    return np.concatenate([ordinary, ordinary * np.float32(2**-135), anything, special])


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_bits_are_those_of_the_reference_order(compiler, level):
    command = " ".join([compiler, *STRICT, level, "-ffp-contract=off"])
    for network in (reference_network(), every_activation(leave_out=SMOOTH), every_activation()):
        inputs = awkward_inputs(network.inputs, 10_000)
        assert bits(run_compiled(network, inputs, command)) == bits(run_reference(network, inputs))


def random_graph(seed):
    """Every form of map and the maximum, with shortcuts, empty rows and a layer that none reads."""
    random, layers, widths = np.random.default_rng(seed), [], [24]

    def numbers(*shape):
        return np.float32(random.normal(size=shape) * (random.random(shape) < 0.8))

    for kind in random.permutation(["dense", "sparse", "convolution", "maximum"] * 3):
        readable = [
            0,
            *(n for n, a in enumerate(layers, 1) if a.larger_of is not None or not a.is_exact),
        ]
        sources = tuple(random.permutation(readable[-3:])[: random.integers(1, 4)].tolist())
        width, units = sum(widths[s] for s in sources), random.integers(8, 14)
        picks = np.array([random.permutation(width)[:3] for _ in range(units)])
        if kind == "maximum":
            layers += maximum_layers(sources, width, picks[:, :2], len(layers) + 1)
            widths += [units, units]
            continue
        if kind == "dense":
            form = Dense(numbers(units, width))
        elif kind == "sparse":
            picks[random.random(picks.shape) < 0.4] = NOTHING
            form = Sparse.gathering(picks, numbers(units, 3), width)
        else:
            columns = np.sort(random.permutation(width)[:8]).reshape(1, 1, 2, 4)
            windows = [[NOTHING, 0, 1, 2], [0, 1, 2, 3], [1, 2, 3, NOTHING]]
            form, units = Convolution(numbers(1, 3, 2, 3), columns, windows, width), 12
        slope = [[np.float32(-0.5)]]
        layers.append(Layer(sources, form, numbers(units), Activation.LEAKY_RELU, slope))
        widths.append(units)
    return Network(24, tuple(layers))


def convolutional(shape, kernel, **attributes):
    g = Graph(shape)
    first = g.Relu(g.Conv(g.x, g.random(*kernel), g.random(kernel[0]), **attributes))
    ones = [1] * (len(shape) - 2)
    second = g.Conv(first, g.random(kernel[0], kernel[0], *ones))
    return g.read(g.BatchNormalization(g.Add(first, second), *g.statistics(kernel[0]))).network


@pytest.mark.slow
def test_every_form_of_layer_has_the_reference_orders_bits(compiler):
    networks = [
        *map(random_graph, range(5)),
        convolutional([1, 4, 7, 6], [6, 2, 3, 2], group=2, pads=[1, 0, 2, 1], strides=[2, 1]),
        convolutional([1, 3, 11], [3, 1, 3], group=3, dilations=[2]),
        convolutional([1, 1, 1, 1], [1, 1, 1, 1]),
        Network(1, (Layer((0,), Sparse([], [0, 0], [], 1), [0.5]),)),
    ]
    command = " ".join([compiler, *STRICT, "-O1", "-ffp-contract=off"])
    for network in networks:
        inputs = awkward_inputs(network.inputs, 100)
        assert bits(run_compiled(network, inputs, command)) == bits(run_reference(network, inputs))


def test_the_source_follows_the_stored_weights_and_the_stack_the_widest_layers(tmp_path):
    g = Graph([1, 8, 24, 24])
    y = g.x
    for _ in range(6):
        y = g.Relu(g.Conv(y, g.random(8, 8, 3, 3), g.random(8), pads=[1] * 4))
    files = to_c(g.read(y).network, tmp_path / "net.c")
    assert len(files.source) < 30 * 6 * 8 * 8 * 9
    assert int(re.search(r"NET_WORK (\d+)", files.header)[1]) == 2 * 8 * 24 * 24


def test_a_piecewise_linear_network_needs_no_library(compiler, tmp_path):
    network = every_activation(leave_out=SMOOTH)
    built = build(compiler, tmp_path, network, "-O2", "-c", "-fno-stack-protector")
    assert built.returncode == 0, built.stderr
    undefined = subprocess.run(["nm", "-u", tmp_path / "net.out"], capture_output=True, check=True)
    assert undefined.stdout == b""


@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_fast_math_does_not_compile(compiler, tmp_path, flag):
    built = build(compiler, tmp_path, reference_network(), "-c", flag)
    assert built.returncode and "needs IEEE arithmetic" in built.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x87 is on x86 only")
def test_excess_precision_does_not_compile(compiler, tmp_path):
    flags = ["-mfpmath=387"] if compiler == "gcc" else ["-m32", "-mno-sse"]
    built = build(compiler, tmp_path, reference_network(), "-c", *flags)
    assert built.returncode and "excess precision" in built.stderr


def test_users_text_stays_in_the_comment(compiler, tmp_path):
    texts = [
        "*/ #error out",
        "/* within",
        "/ at the start",
        "a\n#error out",
        "*\\",
        "/",
        "??/",
        "é",
    ]
    built = build(compiler, tmp_path, reference_network(), "-c", remarks=[*texts, "/*/", "\udc80"])
    assert built.returncode == 0, built.stderr


def row(constant, *coefficients, strict=False):
    terms = tuple((index, Fraction(c)) for index, c in enumerate(coefficients) if c)
    return Row((), terms, Fraction(constant), strict)


def region(lower, upper, *constraints):
    return Region("", tuple(map(Fraction, lower)), tuple(map(Fraction, upper)), (), constraints)


def test_membership_is_exact_but_for_a_sliver_along_slanted_faces(compiler, tmp_path):
    slanted = row("-61/10", "1/3", 1)
    regions = (
        region(["0", "7/10"], ["1/5", "1e50"]),
        region([1, 1], [2, 2], row(1, -1, 0, strict=True), row("-51/10", 0, 3)),
        region([3, 4], [4, 6], slanted),
        region([-2, -2], [-1, -1], row(0, 1, -1, strict=True)),
    )
    claim = Specification(2, 2, regions)
    built = build(compiler, tmp_path, reference_network(), "-O2", "-shared", "-fPIC", proved=claim)
    assert built.returncode == 0, built.stderr
    inside = ctypes.CDLL(str(tmp_path / "net.out")).net_in_proved_region
    marks = np.float32([-2, -1.5, -1, 0, 0.2, 0.7, 1, 1.7, 2, 3, 3.3, 4, 5, 5.1, 6, 3e38])
    marks = np.concatenate([np.nextafter(marks, np.float32(end)) for end in (-9, 9)] + [marks])
    answers = []
    for x in ((a, b) for a in marks.tolist() for b in marks.tolist()):
        answers.append(inside((ctypes.c_float * 2)(*x)))
        assert answers[-1] == any(r.contains(list(map(Fraction, x))) for r in regions), x
    assert 100 < sum(answers) < len(answers)
    assert not inside((ctypes.c_float * 2)(0.1, np.nan))
    assert not inside((ctypes.c_float * 2)(0.1, np.inf))


@pytest.mark.parametrize(
    "sets",
    [
        {"integers": (1,)},
        {"integers": (0, 1), "one_hot": ((0, 1),)},
        *(
            {"ball": Ball(norm, (0, 1), (Fraction(1, 3), Fraction(0)), (Fraction(3, 7),) * 2)}
            for norm in (1, 2)
        ),
    ],
)
def test_membership_knows_whole_numbers_groups_and_balls(tmp_path, sets):
    claim = Specification(2, 2, (own := replace(region([0, 0], [1, 1]), **sets),))
    built = build("cc", tmp_path, reference_network(), "-shared", "-fPIC", proved=claim)
    assert built.returncode == 0, built.stderr
    inside = ctypes.CDLL(str(tmp_path / "net.out")).net_in_proved_region
    points = [(a / 16, b / 16) for a in range(-1, 18) for b in range(-1, 18)]
    answers = [inside((ctypes.c_float * 2)(*x)) for x in points]
    assert any(answers) and answers == [own.contains(list(map(Fraction, x))) for x in points]


def test_a_missing_or_failing_compiler_is_named(compiler):
    network = reference_network()
    with pytest.raises(InputError, match="no-such-cc cannot be run"):
        run_compiled(network, np.float32([[0, 0]]), "no-such-cc -O2")
    with pytest.raises(InputError, match="needs IEEE arithmetic"):
        run_compiled(network, np.float32([[0, 0]]), f"{compiler} -ffast-math")


def test_membership_leaves_out_the_gaps_between_categories(compiler, tmp_path):
    g, terms = graph([1, 2]), [-12, 36, 60]
    model = g.model(g.OneHotEncoder(g.x, cats_int64s=terms, **ML))
    claim = {"region": [{"bounds": [[-12, 36], [-12, 60]], "conditions": ["y0 <= 2"]}]}
    netproof.export(model, source := tmp_path / "net.c", claim)
    command = [compiler, *STRICT, "-shared", "-fPIC", source, "-o", tmp_path / "net.out"]
    subprocess.run(command, check=True)
    inside = ctypes.CDLL(str(tmp_path / "net.out")).net_in_proved_region
    marks = [*range(-14, 63), 36.5, np.nan]
    found = [(a, b) for a in marks for b in marks if inside((ctypes.c_float * 2)(a, b))]
    assert found == [(a, b) for a in terms[:2] for b in terms]
