"""The exported C, as gcc and clang build it."""

import ctypes
import platform
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from models.graphs import bits, every_activation

from netproof.arithmetic.binary32 import run_reference
from netproof.formats.c.program import run_compiled
from netproof.formats.c.source import to_c
from netproof.learning.xor import reference_network
from netproof.model.errors import InputError
from netproof.model.network import Activation
from netproof.model.specification import Region, Row, Specification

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


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_bits_are_those_of_the_reference_order(compiler, level):
    command = " ".join([compiler, *STRICT, level, "-ffp-contract=off"])
    for network in (reference_network(), every_activation(leave_out=SMOOTH), every_activation()):
        inputs = awkward_inputs(network.inputs, 10_000)
        assert bits(run_compiled(network, inputs, command)) == bits(run_reference(network, inputs))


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


def test_a_missing_or_failing_compiler_is_named(compiler):
    network = reference_network()
    with pytest.raises(InputError, match="no-such-cc cannot be run"):
        run_compiled(network, np.float32([[0, 0]]), "no-such-cc -O2")
    with pytest.raises(InputError, match="needs IEEE arithmetic"):
        run_compiled(network, np.float32([[0, 0]]), f"{compiler} -ffast-math")
