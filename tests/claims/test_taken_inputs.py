"""No claim holds by way of a value that the model takes otherwise than its network does."""

import numpy as np
import pytest
from claims.classifiers import on, verdicts
from models.wholes import ML, floats, graph
from onnx import TensorProto as T

import netproof

LEVELS = np.float32([0, 1, 2, 3])
WHOLE = {"integers": ["x0"]}


def model_of(element, build):
    g = graph([1, 1], element)
    return g.model(build(g))


def encoder(element=T.INT64, **categories):
    def build(g):
        flags = g.Reshape(g.OneHotEncoder(g.x, **categories, **ML), [1, 3])
        return g.MatMul(flags, np.float32([[1], [2], [3]]))

    return model_of(element, build)


SAME = model_of(T.FLOAT, lambda g: g.Identity(g.x))
CUT = model_of(T.FLOAT, lambda g: g.Gather(LEVELS, g.Cast(g.x, to=T.INT64)))
GAPS = encoder(cats_int64s=[1, 3, 4])
BYTE = model_of(T.UINT8, lambda g: floats(g, g.x))
WRAPS = model_of(T.UINT8, lambda g: floats(g, g.Sub(g.x, np.uint8(16))))  # 15 gives 255
LARGE = model_of(T.INT64, lambda g: floats(g, g.Sub(g.Mul(g.x, 1000), 5)))


def around(point, radius, *conditions, keys=(), **region):
    stated = {"point": [point], "radius": radius, "conditions": list(conditions)}
    return {**dict(keys), "region": [stated | region]}


def calling(tmp_path, model):
    (path := tmp_path / "called.onnx").write_bytes(model.SerializeToString())
    return {"networks": {"V": str(path)}}


def test_a_move_stops_at_the_end_of_a_type():
    assert netproof.verify(BYTE, around(254, 9, "y0 <= 255.5"))
    assert netproof.verify(WRAPS, around(254, 9, "y0 <= 239.5"))


@pytest.mark.parametrize(("model", "point", "radius"), [(WRAPS, 17, 3), (LARGE, 16000, 5000)])
def test_a_move_does_not_stop_where_only_the_reading_does(model, point, radius):
    with pytest.raises(netproof.InputError, match="takes only whole numbers from"):
        netproof.verify(model, around(point, radius, "y0 <= 1e9"))
    with pytest.raises(netproof.InputError, match='what "any" means'):
        netproof.verify(model, around(point, 0, "y0' <= 1e9", change={"x0": "any"}))
    with pytest.raises(netproof.InputError, match="could move out of the range"):
        netproof.certify(model, [[point]], [0], radius=radius, tolerance=1e9)


def test_the_largest_radius_is_within_the_reading():
    found = netproof.radius(WRAPS, around(20, 0, "y0 <= 250"))
    assert (found.proved, found.at_limit) == (4, True)


@pytest.mark.parametrize(
    "claim",
    [
        around(1, 0.5, "y0 >= 0.9"),
        on([0, 3], "y0 >= 0.9", where=["x0 >= 0.5"]),
        on([0, 3], "y0 >= x0 - 0.1"),
        on([1, 2], "y0' >= y0 - 0.1", change={"x0": [-0.5, 0]}),
    ],
)
def test_a_float_that_is_cut_is_whole_only_if_the_claim_says_so(claim):
    with pytest.raises(netproof.InputError, match="cuts off any fraction"):
        netproof.verify(CUT, claim)
    assert netproof.verify(CUT, claim | WHOLE)


def test_whole_bounds_cover_the_fractions_that_are_cut():
    assert netproof.verify(CUT, on([1, 3], "y0 >= 0.9"))


def test_other_ways_to_move_a_float_that_is_cut(tmp_path):
    (query := tmp_path / "q.vnnlib").write_text(
        "(declare-const X_0 Real)(declare-const Y_0 Real)"
        "(assert (>= X_0 0))(assert (<= X_0 3))(assert (<= Y_0 (- X_0 0.5)))"
    )
    for job in (
        lambda: netproof.verify(CUT, query),
        lambda: netproof.radius(CUT, around(1, 0, "y0 >= 0.9")),
        lambda: netproof.certify(CUT, [[1]], [1], radius={0: 0.5}, tolerance=0.5),
    ):
        with pytest.raises(netproof.InputError, match=r"cuts .*fraction"):
            job()


def test_one_pair_of_bounds_is_for_categories_that_are_numbers_too():
    found = netproof.verify(GAPS, on([1, 3], "y0 <= 2.5"))
    assert found and "x0 is one of 1, 3, 4" in " ".join(found.notes)
    with pytest.raises(netproof.InputError, match="give it those as bounds"):
        netproof.verify(GAPS, on([1, 2], "y0 >= 0.5"))  # the encoder takes 2, and gives 0


def test_a_term_may_not_fall_between_categories(tmp_path):
    loop = {"integers": ["s"], "loop": {"state": ["s"], "next": ["s + 1"]}}
    keys = calling(tmp_path, GAPS)
    for model, claim in (
        (GAPS, on([1, 1], "y0 >= 0.5", steps=1, keys=loop)),
        (SAME, on([0, 1], "V(2) >= 0.5", keys=keys)),
        (SAME, on([1, 3], "V(x0) >= 0.5", keys=keys | WHOLE)),
    ):
        with pytest.raises(netproof.InputError, match="one of 1, 3, 4, but may be a number"):
            netproof.verify(model, claim)
    assert netproof.verify(GAPS, on([3, 3], "y0 >= 1.5", steps=1, keys=loop))
    assert netproof.verify(GAPS, on([1, 4], "abs(V(x0) - y0) <= 0.1", keys=keys))


def test_a_called_network_must_list_the_categories_alike(tmp_path):
    first, second = (encoder(T.STRING, cats_strings=list(order)) for order in ("abc", "cba"))
    claim = on({"x0": ["a", "b", "c"]}, "abs(V(x0) - y0) <= 0.1")
    assert netproof.verify(first, claim | calling(tmp_path, first))
    with pytest.raises(netproof.InputError, match="list its categories differently"):
        netproof.verify(first, claim | calling(tmp_path, second))


def test_margins_and_ranges_show_only_points_of_the_region():
    assert netproof.margin(GAPS, on([1, 4], "y0 >= x0 / 2")).point in ((1,), (3,))
    g = graph([1, 2])
    ball = {"point": [0.5, 0.5], "radius": 0.6, "norm": 2}
    found = netproof.ranges(g.model(floats(g, g.x)), on([0, 1], "y0 <= 5", **ball), timeout=2)
    assert not any(x is not None and np.isfinite(float(x)) for x in found.least_seen)
    assert verdicts(netproof.verify(GAPS, on([1, 4], "y0 >= x0 - 0.5"))) == ["violated"] * 2


INDEX = model_of(T.INT64, lambda g: g.Gather(LEVELS, g.x))
COUNT = model_of(T.INT64, lambda g: g.Add(g.Gather(LEVELS, g.Clip(g.x, 0, 3)), floats(g, g.x)))


def test_one_radius_moves_all_but_the_categories():
    with pytest.raises(netproof.InputError, match="none would move"):
        netproof.verify(INDEX, around(1, 2, "y0 <= 1.5"))
    for model, claim in (
        (INDEX, around(1, 2, "y0 <= 1.5", keys=WHOLE)),
        (CUT, around(1, 2, "y0 <= 1.5", keys=WHOLE)),
        (COUNT, around(10, 5, "y0 <= 14")),
    ):
        assert verdicts(netproof.verify(model, claim)) == ["violated"] * 2


def test_a_claim_that_reads_no_output_still_keeps_to_the_table():
    with pytest.raises(netproof.InputError, match="from 0 to 3"):
        netproof.verify(INDEX, on([0, 500], "x0^2 <= 100"))


def test_any_category_is_every_category():
    def with_a_cast(g):
        flags = g.OneHotEncoder(g.x, cats_int64s=[10, 50, 200], **ML)
        return g.Add(flags, floats(g, g.Cast(g.x, to=T.INT8)))

    with pytest.raises(netproof.InputError, match="too large for its other uses"):
        netproof.load(model_of(T.INT64, with_a_cast))
    table = np.arange(200, dtype=np.float32)
    doubled = model_of(
        T.UINT8,
        lambda g: g.Add(
            g.Gather(table, g.Cast(g.x, to=T.INT64)), floats(g, g.Add(g.x, np.uint8(99)))
        ),
    )
    with pytest.raises(netproof.InputError, match="only a category can be 'any'"):
        netproof.certify(doubled, [[1]], [1], radius={0: "any"}, tolerance=1e3)


def test_no_point_that_is_shown_is_in_a_gap(tmp_path):
    for keys in {}, calling(tmp_path, SAME):
        claim = on([1, 3], "(x0 - 1)*(x0 - 3) >= -0.5", keys=keys)
        assert netproof.verify(GAPS, claim, timeout=1).verdict != "violated"
    seen = netproof.ranges(GAPS, on([1, 3], "x0*(4 - x0) + 0*y0 <= 9"), timeout=1).greatest_seen
    assert max(seen) <= 3


def test_another_model_would_see_the_fraction_that_is_cut(tmp_path):
    other = {"other": calling(tmp_path, SAME)["networks"]["V"]}
    claim = on([0, 3], "abs(y0' - y0) <= 0.1", keys=other)
    with pytest.raises(netproof.InputError, match="cuts off any fraction"):
        netproof.verify(CUT, claim)
    assert netproof.verify(CUT, claim | WHOLE)


def test_a_call_may_not_give_named_inputs_in_another_order(tmp_path):
    g = graph([1, 1], T.FLOAT, z=(T.FLOAT, [1, 1]))
    model = g.model(g.Sub(g.x, "z"))
    keys = calling(tmp_path, model) | {"inputs": ["x", "z"]}
    assert netproof.verify(model, on([[2, 2], [1, 1]], "V(x, z) >= 0.5", keys=keys))
    with pytest.raises(netproof.InputError, match="keep their order"):
        netproof.verify(model, on([[2, 2], [1, 1]], "V(z, x) <= 0", keys=keys))
