"""Integer inputs, lookups and text, against onnxruntime on the values that a user would give it."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from models.graphs import bits, session
from models.wholes import HOMES, ML, TABLE, WHOLE_CASES, floats, graph, loan, whole_case
from onnx import TensorProto as T
from onnx import helper

import netproof
from netproof.exporting.c.program import run_compiled
from netproof.formats.models import fitted_to
from netproof.model.evidence import Granted
from netproof.model.exact import enclose
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Evaluation


def taken(whole):
    near = [n for n in range(-4, 72) if whole.takes(n)]
    return sorted({*near[:9], *near[-1:], whole.least, whole.most})


def as_given(model, point, element):
    if element == T.STRING:
        names = [model.whole_inputs[i].categories[n] for i, n in enumerate(point)]
        return np.array([names], object)
    return np.array([point], helper.tensor_dtype_to_np_dtype(element))


@pytest.mark.parametrize("name", WHOLE_CASES)
def test_every_way_to_run_it_agrees_with_onnxruntime(name):
    g, y = whole_case(name)
    model, runtime = g.read(y), session(g.model(y))
    points = list(itertools.product(*map(taken, model.whole_inputs.values())))
    runs = [runtime.run(None, {"x": as_given(model, x, g.element)})[0] for x in points]
    expected, singles = np.float32([y.ravel() for y in runs]), np.float32(points)
    assert model.output_shapes == (runs[0].shape,) and model.float32_refusal is None
    assert np.array_equal(model.run(singles, Evaluation.NATIVE), expected)
    assert model.run(singles, Evaluation.IEEE) == pytest.approx(expected, rel=3e-7, abs=0)
    exact = [enclose(model.network, list(map(Fraction, x))) for x in points[::5]]
    assert np.array(exact, float)[..., 0] == pytest.approx(expected[::5], rel=3e-7, abs=0)
    anywhere = np.float32([[-0.4, 1e9], [2.5, -77], [5, 0]])
    objections = model.runtime.check_reading(model, anywhere, list(Arithmetic), Granted())
    assert not objections.reasons and not objections.notes


@pytest.mark.parametrize(
    ("name", "ranges"),
    [
        ("cast", [(-(2**53), 2**53)] * 2),
        ("image", [(0, 255)] * 2),
        ("embedding", [(0, 3)] * 2),
        ("offsets", [(1, 4), (-2, 1)]),
        ("mirrored", [(0, 1)] * 2),
        ("clamped", [(-(2**24), 2**24)] * 2),
        ("gaps", [(-2, 7)] * 2),
        ("imputed text", [(0, 1)] * 2),
    ],
)
def test_the_range_is_that_in_which_the_reading_is_right(name, ranges):
    g, y = whole_case(name)
    wholes = g.read(y).whole_inputs
    assert [(whole.least, whole.most) for whole in wholes.values()] == ranges
    assert wholes[0].is_category == (name not in ("cast", "image", "clamped"))
    assert wholes[0].values == (-2, 3, 7) * (name == "gaps")


def test_an_input_is_kept_from_values_at_which_its_arithmetic_wraps():
    g = graph([1, 2], T.UINT8)
    model = g.read(floats(g, g.Sub(g.x, np.uint8([128, 0]))))
    assert [whole[:2] for whole in model.whole_inputs.values()] == [(128, 255), (0, 255)]
    g = graph([1, 1])
    assert g.read(floats(g, g.Cast(g.x, to=T.INT8))).whole_inputs[0][:2] == (-128, 127)


def random_integers(random):
    """Integer arithmetic through narrow types, where most graphs could wrap."""
    kinds = [np.int8, np.uint8, np.int32, np.int64]
    g = graph(["batch", 2], helper.np_dtype_to_tensor_dtype(np.dtype(random.choice(kinds))))
    made = [g.x]
    for _ in range(random.integers(1, 6)):
        to = helper.np_dtype_to_tensor_dtype(np.dtype(kind := random.choice(kinds)))
        a, b = g.Cast(made[-1], to=to), g.Cast(str(random.choice(made)), to=to)
        b = b if random.random() < 0.4 else random.integers(-9 * (kind != np.uint8), 99, 2, kind)
        a, b = (a, b) if random.random() < 0.6 else (b, a)
        name = random.choice(["Add", "Sub", "Mul", "Clip", "Less", "Equal", "Where", "Gather"])
        if name == "Clip":
            made.append(g.Clip(g.Cast(made[-1], to=to), *random.integers(0, 12, 2, kind)))
        elif name == "Gather":
            made.append(g.Gather(random.integers(-9, 9, 7), g.Cast(made[-1], to=T.INT64)))
        elif name == "Where":
            made.append(g.Where(g.Cast(made[-1], to=T.BOOL), *(g.Cast(x, to=7) for x in (a, b))))
        else:
            made.append(getattr(g, name)(a, b))
    return g, floats(g, made[-1])


def test_nothing_wraps_within_the_ranges_of_random_graphs(rounds=150):
    read = 0
    for seed in range(rounds):
        g, y = random_integers(random := np.random.default_rng(seed))
        try:
            model = g.read(y)
        except netproof.InputError as error:
            assert "needs integers from" in str(error) or "no value" in str(error)
            continue
        each = [
            [*taken(w), *random.integers(w.least, w.most + 1, 4)]
            for w in model.whole_inputs.values()
        ]
        points = np.array(
            list(itertools.product(*each)), helper.tensor_dtype_to_np_dtype(g.element)
        )
        (expected,) = session(g.model(y), optimises=False).run(None, {"x": points})
        assert np.array_equal(model.run(np.float32(points), Evaluation.IEEE), expected), seed
        read += 1
    assert rounds / 3 < read < rounds


def test_claims_are_decided_as_every_category_has_it():
    g = graph([1, 2])
    hidden = g.Relu(g.MatMul(g.Flatten(g.Gather(g.random(6, 2), g.x)), g.random(4, 5)))
    proto = g.model(g.MatMul(hidden, g.random(5, 1)))
    runtime, points = session(proto), list(itertools.product(range(6), repeat=2))
    values = [runtime.run(None, {"x": np.array([x])})[0].item() for x in points]
    for room, verdict in (1e-3, "holds"), (-1e-3, "violated"):
        region = {"bounds": [0, 5], "conditions": [f"y0 <= {max(values) + room}"]}
        assert netproof.verify(proto, {"version": 2, "region": [region]}).verdict == verdict
    with pytest.raises(netproof.InputError, match="from 0 to 5"):
        netproof.verify(proto, {"version": 2, "region": [region | {"bounds": [0, 6]}]})


def test_a_cast_of_a_large_integer_rounds():
    g = graph([1, 1])
    model, x = g.model(floats(g, g.Mul(g.x, 3))), 2**24 - 1
    assert netproof.infer(model, [x]).output == (3 * x,)
    for arithmetic in "ieee", "native":
        assert netproof.infer(model, [x], arithmetic=arithmetic).output == (3 * x - 1,)


@pytest.mark.parametrize(
    ("element", "build", "cause"),
    [
        (T.INT64, lambda g: g.Div(g.x, 2), "not supported on integers"),
        (T.UINT8, lambda g: g.Add(g.x, g.Transpose(g.x)), "integers from 0 to 255"),
        (T.INT64, lambda g: g.Gather(TABLE, g.ReduceSum(g.x)), "integers from 0 to 3"),
        (T.INT64, lambda g: g.Add(g.x, 2**40), "up to 16,777,216"),
        (T.INT64, lambda g: g.Add(g.x, 0.5), "differ in type"),
        (T.INT64, lambda g: g.Reshape(TABLE, g.x), "not supported on integers"),
        (T.UINT8, lambda g: g.Gather(TABLE, g.Add(g.Cast(g.x, to=7), 9)), "no value of its input"),
        (T.INT64, lambda g: g.OneHotEncoder(g.x, cats_int64s=[1, 1], **ML), "all different"),
        (T.INT64, lambda g: g.OneHotEncoder(g.Neg(g.x), cats_int64s=[1, 5], **ML), "gaps"),
        (T.INT64, lambda g: g.OneHot(g.x, 2**40, [0, 1]), "too large"),
        (T.STRING, lambda g: floats(g, g.x), "between text and numbers"),
        (T.STRING, lambda g: g.Equal(g.x, g.x), "not supported on text"),
        (T.STRING, lambda g: g.x, "it is text"),
        (T.STRING, lambda g: g.OneHotEncoder(g.x, cats_strings=[b"\xff"], **ML), "UTF-8"),
        (
            T.STRING,
            lambda g: floats(
                g, g.LabelEncoder(g.x, keys_strings=["m"], values_int64s=[1], default_int64=0, **ML)
            ),
            "only one category of x0",
        ),
        (
            T.STRING,
            lambda g: g.Add(*(g.OneHotEncoder(g.x, cats_strings=[n], **ML) for n in "ab")),
            "other categories elsewhere",
        ),
        (T.FLOAT, lambda g: floats(g, g.Cast(g.x, to=7)), "only for an input that picks"),
        (T.FLOAT, lambda g: g.Gather(TABLE, g.Cast(g.Abs(g.x), to=7)), "only for an input"),
        (T.FLOAT, lambda g: g.Add(g.Gather(TABLE, g.Cast(g.x, to=7)), g.x), "takes it as a float"),
    ],
)
def test_what_is_not_read_exactly_is_refused(element, build, cause):
    g = graph([1, 2], element)
    with pytest.raises(netproof.InputError, match=cause):
        g.read(build(g))


@pytest.mark.parametrize("name", ["embedding", "one hot", "text", "Less"])
def test_one_row_stands_for_a_batch(name):
    for batch in "any", 3:
        g, y = whole_case(name, batch)
        row, alone = fitted_to(2, g.read(y)), (one := whole_case(name))[0].read(one[1])
        assert (row.digest, row.whole_inputs) == (alone.digest, alone.whole_inputs)
        x = np.float32([[1, 2]])
        assert np.array_equal(row.run(x, Evaluation.NATIVE), alone.run(x, Evaluation.NATIVE))


def test_a_lookup_in_the_rows_of_a_free_batch_is_refused():
    g = graph(["batch", 2])
    with pytest.raises(netproof.InputError, match="rows"):
        g.read(g.Gather(g.Sin(floats(g, g.x)), g.x))


def test_a_misread_category_withholds_the_verdict():
    g, y = whole_case("text")
    model = g.read(y)
    other = graph([1, 2], T.STRING)
    runtime = other.read(other.OneHotEncoder(other.x, cats_strings=HOMES[::-1], **ML)).runtime
    file = type(runtime.file)(**vars(runtime.file) | {"ends": model.runtime.file.ends})
    found = type(runtime)(file).check_reading(model, np.float32([[0, 0]]), [*Arithmetic], Granted())
    assert set(found.reasons) == {*Arithmetic}


@pytest.mark.parametrize("arithmetic", ["real", "ieee", "native"])
def test_infer_takes_categories_by_name(cli, tmp_path, arithmetic):
    (path := tmp_path / "loan.onnx").write_bytes(loan().SerializeToString())
    for point in ["3", "2", "rent or board"], ["[3, 2, 'rent or board']"], ["3", "2.0", "1"]:
        ran = cli("infer", path, *point, "--arithmetic", arithmetic, "--json")
        assert ran.json["output"] == ["9/2"]


@pytest.mark.parametrize(
    ("point", "cause"),
    [
        ([3, 2.5, "own"], "'late' is '2.5', but must be a whole number from -2147483648 to"),
        ([3, 2**31, "own"], "must be a whole number"),
        ([3, 2, "Own"], "'home' is 'Own', but must be one of 'own', 'rent or board', 'other'"),
        ([3, 2, 3], "must be one of"),
    ],
)
def test_infer_refuses_a_value_that_the_model_does_not_take(point, cause):
    with pytest.raises(netproof.InputError, match=cause):
        netproof.infer(loan(), point)


def test_a_number_is_no_position_among_names_that_are_numbers():
    g = graph([1, 1], T.STRING)
    model = g.model(g.OneHotEncoder(g.x, cats_strings=["1", "2"], **ML))
    assert netproof.infer(model, ["1"]).output == (1, 0)
    assert netproof.infer(model, [2]).output == (0, 1)
    with pytest.raises(netproof.InputError, match="one of '1', '2'"):
        netproof.infer(model, [0])


def test_a_native_run_takes_no_fraction():
    with pytest.raises(netproof.InputError, match=r"x1 is 0\.5, but must be a whole number"):
        netproof.load(loan()).run(np.float32([[0, 0.5, 0]]), Evaluation.NATIVE)


def test_show_and_the_c_name_the_categories(cli, tmp_path):
    (path := tmp_path / "loan.onnx").write_bytes(loan().SerializeToString())
    assert "x2 ('home') is one of 'own', 'rent or board'" in " ".join(cli("show", path).out.split())
    netproof.export(path, tmp_path / "net.c")
    assert "x2 = 1 for rent or board" in (tmp_path / "net.h").read_text()


@pytest.mark.parametrize("name", ["long table", "gaps", "product"])
def test_the_c_has_the_bits_of_the_reference_order(name):
    g, y = whole_case(name)
    model = g.read(y)
    points = np.float32(list(itertools.product(*map(taken, model.whole_inputs.values()))))
    compiled = run_compiled(model.network, points, "cc -ffp-contract=off")
    assert bits(compiled) == bits(model.run(points, Evaluation.IEEE))
