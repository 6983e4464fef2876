"""A table as people save it gives the rows of the clean one, or a message that names the cause."""

import contextlib
from fractions import Fraction

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from netproof import InputError
from netproof.formats.data.reader import DataFile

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
        (CLEAN.replace("cat", "café").encode("latin-1"), ["line 2", "UTF-8"]),
    ],
)
def test_a_fault_is_named(read, content, words):
    with pytest.raises(InputError) as refusal:
        read(content)
    assert all(word in str(refusal.value) for word in ["rows.csv", *words]), refusal.value


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(17, len(CLEAN)), st.text(',;"\n\t .-e1x#\0', max_size=3))
def test_no_damage_drops_a_row_in_silence(read, place, text):
    damaged = CLEAN[:place] + text + CLEAN[place:]
    with contextlib.suppress(InputError):
        rows = read(damaged)
        assert len(rows) >= 2 or "\n#" in damaged
