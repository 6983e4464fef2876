"""Our integer rules against the interpreters themselves, bit for bit, and within our own bounds."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tflite.models import NONE, RELU, RELU1, RELU6, RUNTIMES, SHAPES, Net, input_grid, model, run

import netproof
from netproof.model.evidence import Granted
from netproof.model.verdict import Arithmetic

PAIRS = np.indices((256, 256)).reshape(2, -1) - 128


def agree(content, points, runtimes=RUNTIMES, checked=32):
    points = np.asarray(points, np.float32)
    for runtime in runtimes:
        loaded = netproof.load(content, runtime=runtime)
        loaded = loaded.with_softmax if loaded.head else loaded
        assert loaded.float32_refusal is None
        kernels, program = loaded.network.program.kernels[0], loaded.network.program
        low, high = program.bounds(program.quantise(points.T, kernels), kernels)
        found = run(content, points, runtime).T
        assert ((low <= found) & (found <= high)).all()
        assert (low == high).mean() >= (1 if runtime == "tflite-micro" else 0.999)
        objections = loaded.runtime.check_reading(loaded, points[:checked], Arithmetic, Granted())
        assert objections == ({}, ())


def codes_of(content, codes):
    scale, zero = input_grid(content)
    return (codes - zero).astype(np.float32) * scale


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ends", ["int8", "uint8", "float32"])
def test_whole_models(shape, ends):
    points = np.random.default_rng(0).uniform(-1.3, 1.3, (1500, 2))
    agree(model(shape, seed=len(ends), ends=ends), points)


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
@settings(max_examples=12)
@given(
    seed=st.integers(0, 999),
    spread=st.floats(-3, 3),
    activation=st.sampled_from([NONE, RELU, RELU6]),
)
def test_two_operands_on_every_pair_of_codes(name, seed, spread, activation):
    net = Net([1, 2**16], seed=seed)
    other = net.tensor([1, 2**16], None, *net.grid(2**spread), PAIRS[1])
    content = net.file(net.binary(name, *[net.x, other][:: (-1) ** seed], activation))
    agree(content, [codes_of(content, PAIRS[0])])


@pytest.mark.parametrize("name", ["LOGISTIC", "TANH", "LEAKY_RELU", "RELU", "RELU6", "QUANTIZE"])
@settings(max_examples=15)
@given(seed=st.integers(0, 999), power=st.floats(-10, -1))
def test_one_operand_on_every_code(name, seed, power):
    net = Net([1, 256], seed=seed)
    net.graph.tensors[net.x].quantization.scale[0] = 2**power
    content = net.file(net.unary(name, net.x))
    agree(content, [codes_of(content, np.arange(-128, 128))])


@settings(max_examples=20)
@example(seed=231, count=36, axis=1)  # the order of a factor's roundings changes one code here
@given(seed=st.integers(0, 999), count=st.integers(1, 50), axis=st.sampled_from([1, 2]))
def test_a_mean_of_every_sum(seed, count, axis):
    sums = np.arange(-128 * count, 127 * count + 1)
    codes = (sums[:, None] + np.arange(count)) // count
    codes = codes.T if axis == 1 else codes
    net = Net([1, *codes.shape], seed=seed)
    content = net.file(net.reduce("MEAN", net.x, [axis]))
    agree(content, [codes_of(content, codes.ravel())])


@settings(max_examples=20)
@given(seed=st.integers(0, 999), power=st.floats(-8, 1), width=st.sampled_from([2, 3, 10, 200]))
def test_a_softmax(seed, power, width):
    net = Net([1, rows := 40_000 // width, width], seed=seed)
    net.graph.tensors[net.x].quantization.scale[0] = 1.1 * 2**power
    content = net.file(net.unary("SOFTMAX", net.x))
    codes = net.random.integers(-128, 128, (rows, width)) // net.random.integers(1, 30, (rows, 1))
    agree(content, [codes_of(content, codes.ravel())], checked=1)


@pytest.mark.parametrize("cell_power", [-18, -16, *range(-15, -8), -5])
@pytest.mark.parametrize(("cell_clip", "gain"), [(0.0, 3.0), (0.75, 3.0), (10.0, 40.0)])
def test_an_lstm_that_saturates_and_clips(cell_power, cell_clip, gain):
    net = Net([1, 6, 2], seed=-cell_power)
    content = net.file(net.lstm(net.x, 5, cell_power, cell_clip, gain))
    is_shared = netproof.load(content).float32_refusal is None
    assert is_shared == (-15 <= cell_power <= -9)
    agree(content, net.random.uniform(-1.3, 1.3, (200, 12)), RUNTIMES[: 1 + is_shared], 200)


@pytest.mark.parametrize("steps", [1, 2])
@pytest.mark.parametrize("gain", [3.0, 40.0])
def test_the_bounds_of_a_short_lstm_hold_without_the_help_of_its_depth(steps, gain):
    net = Net([1, steps, 2], seed=steps)
    content = net.file(net.lstm(net.x, 8, -9, gain=gain))
    agree(content, net.random.uniform(-1.3, 1.3, (2000, 2 * steps)), checked=2000)


@pytest.mark.parametrize("gain", [0.02, 3.0, 3000.0])
@pytest.mark.parametrize("by_channel", [True, False])
def test_multipliers_from_tiny_to_above_one(gain, by_channel):
    net = Net([1, 3000, 1], seed=1)
    y, weights = net.result([1, 3000, 16]), net.weights(net.x, (16, 1), 0, by_channel, gain)
    net.add("FULLY_CONNECTED", [net.x, *weights], y, "FullyConnected", keepNumDims=True)
    agree(net.file(y), [net.random.uniform(-1, 1, 3000)])


@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("by_channel", [True, False])
def test_the_last_bit_of_a_multiplier(name, by_channel, seed=0):
    """It changes about one code in 100,000."""
    net, channels = Net([1, 16, 16, 1], seed=seed), 2000
    shape = {"F": (channels, 1), "C": (channels, 1, 1, 1), "D": (1, 1, 1, channels)}[name[0]]
    inputs = [net.x, *net.weights(net.x, shape, shape.index(channels), by_channel, 2.0)]
    options = {"keepNumDims": True, "strideH": 1, "strideW": 1, "depthMultiplier": channels}
    table = name.title().replace("_", "")
    content = net.file(net.add(name, inputs, net.result([1, 16, 16, channels]), table, **options))
    agree(content, [codes_of(content, np.arange(-128, 128))])


def test_each_runtime_quantises_a_float_input_near_a_tie_in_its_own_way():
    net = Net([1, 1275], ends="float32")
    content = net.file(net.x)
    ties = codes_of(content, np.arange(-128, 127) + 0.5)
    points = [
        (ties.view(np.int32)[:, None] + np.arange(-2, 3, dtype=np.int32)).view(np.float32).ravel()
    ]
    assert (run(content, points, "litert") != run(content, points, "tflite-micro")).any()
    agree(content, points)


def test_a_clamp_that_ends_at_a_tie_is_left_to_tflite_micro():
    net = Net([1, 2])
    y = net.dense(net.x, 4, RELU1)
    net.graph.tensors[y].quantization.scale[0], net.graph.tensors[y].quantization.zeroPoint[0] = (
        2 / 129,
        0,
    )
    content = net.file(y)
    assert "--runtime tflite-micro" in netproof.load(content).float32_refusal
    agree(content, net.random.uniform(-1, 1, (300, 2)), ["tflite-micro"])


@pytest.mark.parametrize("shape", SHAPES)
def test_float_models_stay_within_their_budget_on_both_runtimes(shape):
    loaded = netproof.load(content := model(shape, "float32"))
    loaded = loaded.with_softmax if loaded.head else loaded
    points = np.random.default_rng(0).uniform(-2, 2, (200, 2)).astype(np.float32)
    assert loaded.runtime.check_reading(loaded, points, Arithmetic, Granted()) == ({}, ())
    ours = netproof.infer(loaded, points[0].tolist()).output
    for runtime in RUNTIMES:
        assert np.allclose(np.array(ours, float), run(content, points[:1], runtime), atol=1e-5)
