import pytest
from specs.claims import SAMPLES

from netproof.formats.instances import (
    Instance,
    locate,
    locate_models,
    parse_instances,
    read_instances,
)
from netproof.model.errors import InputError

CLEAN = (SAMPLES / "instances.csv").read_text()
EXPECTED = [
    Instance("nets/a.onnx", "claims/p1.vnnlib", 60),
    Instance("nets/b c.onnx", "claims/p2.toml", 0.5),
    Instance("nets/a.onnx", "claims/p3.vnnlib", 1200),
]


def rewritten(template):
    return "".join(template.format(*line.split(",")) for line in CLEAN.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n\r\n,,\r\n"),
        CLEAN.replace(",", " , ").rstrip(),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.5", "0,5"),
        "My suite, 2024\n\nONNX,VNN-LIB,Timeout (s)\n" + CLEAN,
        "Models and properties\n# old.onnx,old.vnnlib,1\n" + CLEAN,
        "timeout;note;property;network\n" + rewritten("{2};a, b;{1};{0}\n"),
        rewritten('"{}", "{}", "{}",\n'),
        rewritten(",{},{},{}\n"),
    ],
)
def test_ways_of_saving_give_the_same_rows(tmp_path, text):
    path = tmp_path / "instances.csv"
    path.write_bytes(text.encode("utf-8-sig"))
    assert read_instances(path) == EXPECTED


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.onnx", "expected a model, a specification"),
        ("a.onnx,p.vnnlib,soon", "the timeout: 'soon'"),
        ("a.onnx,p.vnnlib,-1", "negative"),
        ("a.onnx,p.vnnlib,0,5", "decimal point"),
    ],
)
def test_a_bad_row_carries_its_error_and_spoils_no_other(row, cause):
    bad, *rest = parse_instances(f"{row}\n{CLEAN}")
    assert bad.error.startswith("line 1: ") and cause in bad.error
    assert rest == EXPECTED


@pytest.mark.parametrize("timeout", ["1,200", "1.200", "3.000"])
def test_a_mark_that_could_group_thousands_is_not_guessed(timeout):
    assert "thousands" in parse_instances(f"a.onnx;p.vnnlib;{timeout}")[0].error


def test_a_row_without_suffixes_is_not_a_header():
    assert parse_instances("net1,prop1,60") == [Instance("net1", "prop1", 60)]


def test_the_timeout_is_optional():
    assert parse_instances("a.onnx,p.vnnlib") == [Instance("a.onnx", "p.vnnlib", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("onnx,vnnlib\n", "no instances"), ('"' + CLEAN, "line 1: a quotation mark")],
)
def test_a_file_that_would_lose_rows_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_instances(text)


def test_a_cell_finds_a_gzipped_file_behind_a_backslash(tmp_path):
    (tmp_path / "nets").mkdir()
    (tmp_path / "nets/a.onnx.gz").touch()
    assert locate("nets\\a.onnx", tmp_path) == tmp_path / "nets/a.onnx.gz"
    assert locate("b" * 999, tmp_path) == tmp_path / ("b" * 999)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_a_list_from_a_french_excel_finds_its_files(tmp_path, encoding):
    (tmp_path / "mon modèle.onnx").touch()
    text = "mon\N{NO-BREAK SPACE}modèle.onnx;coût €.vnnlib;1\N{NO-BREAK SPACE}200,5\r\n"
    (tmp_path / "instances.csv").write_bytes(text.encode(encoding))
    (instance,) = read_instances(tmp_path / "instances.csv")
    assert (instance.vnnlib, instance.timeout) == ("coût €.vnnlib", 1200.5)
    assert locate(instance.onnx, tmp_path).is_file()


@pytest.mark.parametrize(
    "row",
    [
        """"[('f', 'nets/a.onnx'), ('g', 'b, c.onnx')]",q.vnnlib,60""",
        """[('f', 'nets/a.onnx'), ('g', 'b, c.onnx')];q.vnnlib;60""",
        """[('f','nets/a.onnx'),('g','b,c.onnx')],q.vnnlib,60""",
        """"[[""f"", ""nets\\\\a.onnx""], [""g"", ""b, c.onnx""]]",q.vnnlib,60""",
        """"[(‘f’, ‘nets\\a.onnx’), (‘g’, ‘b, c.onnx’)]",q.vnnlib,60""",
    ],
)
def test_a_list_of_networks_however_it_is_typed(tmp_path, row):
    (instance,) = parse_instances(row)
    assert (instance.vnnlib, instance.timeout) == ("q.vnnlib", 60)
    second = "b, c.onnx" if "b, c" in row else "b,c.onnx"
    expected = {"f": tmp_path / "nets/a.onnx", "g": tmp_path / second}
    assert locate_models(instance.onnx, tmp_path) == expected


@pytest.mark.parametrize(
    "cell",
    ["[('f', str(1))]", "[('f', 'a.onnx', 1)]", "[('f', 'a.onnx')", "[(" * 5000, "[('f', '')]"],
)
def test_a_list_of_networks_is_only_ever_a_literal(tmp_path, cell):
    with pytest.raises(InputError, match="is not a list of networks"):
        locate_models(cell, tmp_path)
