"""A table as people save it gives the rows of the clean one, or a message that names the cause."""

import contextlib
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from netproof import InputError
from netproof.formats.data.reader import DataFile
from netproof.formats.data.records import lines_of
from netproof.formats.reading import MEBIBYTE

CLEAN = "mean size,b,kind\n0.5,-1.25,cat\n1200,0.1,a dog\n"
ROWS = [(Fraction(1, 2), Fraction(-5, 4), "cat"), (1200, Fraction(1, 10), "a dog")]


@pytest.fixture
def read(tmp_path):
    def rows_of(content, label="kind"):
        path = tmp_path / "rows.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        rows = DataFile(path, label, ["mean size", "b"]).read()
        return [(*rows.exact(n), rows.labels[n]) for n in range(len(rows))]

    return rows_of


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        "\N{BYTE ORDER MARK}" + CLEAN,
        "Pets of 2025\n\n" + CLEAN,
        "Pets of 2025,,\n,,\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,\n"),
        '"mean size","b","kind"\n"0.5","-1.25","cat"\n"1,200",0.1,"a dog"\n',
        "Kind,B,Mean_Size\ncat,-1.25,.5\na dog,1e-1,1.2E3\n",
        ",mean size,b,kind\n0,0.5,\N{MINUS SIGN}1.25,cat\n1,1200,0.1,a dog\n",
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "# Pets of 2025\n# " + CLEAN,
    ],
)
def test_the_same_rows(read, content):
    assert read(content) == ROWS


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["empty"]),
        (CLEAN.split("0.5")[0], ["no rows"]),
        (CLEAN.replace("0.1", ""), ["row 2", "column 'b'", "empty"]),
        (CLEAN.replace("0.5", "n/a"), ["row 1", "column 'mean size'", "'n/a'"]),
        (CLEAN.replace("0.5", "nan"), ["row 1", "not a finite number"]),
        (CLEAN.replace("cat", ""), ["row 1", "label is empty"]),
        (CLEAN.replace("0.5", "0,5"), ["row 1", "more cells"]),
        (CLEAN.replace(",a dog", ""), ["row 2", "ends before"]),
        (CLEAN.replace("cat", '"cat'), ["line 2", "quotation"]),
        (CLEAN.replace("kind", "sort"), ["no column 'kind'"]),
        (CLEAN.replace(",b,", ",c,"), ["lacks", "'b'"]),
        (CLEAN + CLEAN, ["repeats the header"]),
        ("mean size;b;kind\n1,200;2;cat\n", ["line 2", "decimal or thousands"]),
        (CLEAN.encode("utf-16-be"), ["not text", "UTF-8"]),
    ],
)
def test_a_fault_is_named(read, content, words):
    with pytest.raises(InputError) as refusal:
        read(content)
    assert all(word in str(refusal.value) for word in ["rows.csv", *words]), refusal.value


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    "words", [("Temp °C", "Prix €", "usé"), ("a", "b", "ß"), ("µm", "år", "naïve – œuf")]
)
def test_accents_and_signs_survive_each_encoding(tmp_path, encoding, words):
    path = tmp_path / "rows.csv"
    path.write_bytes("{};{};kind\r\n1,5;2;{}\r\n".format(*words).encode(encoding))
    table = DataFile(path, "kind")
    assert (*table.columns, *table.read().labels) == words


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("place", [MEBIBYTE - 1, MEBIBYTE, 2 * MEBIBYTE + 5])
def test_the_first_accent_may_come_late_or_lie_across_two_pieces(tmp_path, encoding, place):
    text = ("x" * 998 + "\r\n") * (place // 1000) + "x" * (place % 1000) + "€é\r\n" * 300_000
    (path := tmp_path / "rows.csv").write_bytes(text.encode(encoding))
    assert list(lines_of(path)()) == text.splitlines(keepends=True)


def test_a_large_table_is_never_whole_in_memory(tmp_path):
    (path := tmp_path / "rows.txt").write_bytes((("é" + "1" * 998 + "\n") * 2**15).encode("utf-16"))
    next(lines_of(path)())  # imports the library
    tracemalloc.start()
    count = sum(1 for _ in lines_of(path)())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2**15 and peak < path.stat().st_size / 4


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({"header": "a b kind"}, "kind"),
        ({"header": "a b kind"}, "last"),
        ({"header": "a,b,kind"}, "kind"),
        ({"header": "a, b, kind", "delimiter": "\t"}, "kind"),
        ({"header": "a b kind", "delimiter": ","}, "kind"),
        ({"header": "a,b,kind", "delimiter": ","}, "last"),
        ({"header": "a b kind", "comments": ""}, "kind"),
        ({"header": "Two rows of a kind\na b kind", "footer": "the end", "fmt": "%8.2f"}, "kind"),
    ],
)
def test_what_savetxt_writes(tmp_path, options, label):
    np.savetxt(path := tmp_path / "rows.txt", [[0.5, -2, 0], [3, 0.25, 1]], **options)
    rows = (table := DataFile(path, label)).read()
    assert table.columns == ("a", "b") and rows.values.tolist() == [[0.5, -2], [3, 0.25]]
    assert list(map(float, rows.labels)) == [0, 1]


@pytest.mark.parametrize("remark", ["checked", ""])
def test_a_column_of_remarks_is_to_be_ignored(tmp_path, remark):
    (path := tmp_path / "rows.csv").write_text(f"a,kind,My notes\n1,cat,{remark}\n2,dog,fine\n")
    with pytest.raises(InputError, match="--ignore 'My notes'"):
        DataFile(path, "kind").read()
    assert DataFile(path, "kind", ignore=["My notes"]).read().values.tolist() == [[1], [2]]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(17, len(CLEAN)), st.text(',;"\n\t .-e1x#\0', max_size=3))
def test_no_damage_drops_a_row_in_silence(read, place, text):
    damaged = CLEAN[:place] + text + CLEAN[place:]
    with contextlib.suppress(InputError):
        rows = read(damaged)
        assert len(rows) >= 2 or "\n#" in damaged
