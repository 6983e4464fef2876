"""Columns of text are categories, and columns of damaged numbers are not."""

import numpy as np
import pytest

from netproof import InputError
from netproof.formats.data.arrays import DataArrays
from netproof.formats.data.categories import TextColumn
from netproof.formats.data.reader import DataFile

PEOPLE = "income,sex,home,ok\n1.5,m,own,1\n2,F,rent,0\n3,f,with parents,1\n"
SEX = TextColumn.of_group("sex", ["sex_f", "sex_m"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rows.csv"


def with_text(path, content, stated=()):
    path.write_text(content)
    return DataFile(path, "ok", text=DataFile(path, "ok").text_columns(stated))


@pytest.mark.parametrize("content", [PEOPLE, PEOPLE.replace(",", ";").replace(".", ",")])
def test_text_becomes_one_hot_inputs_in_its_place(path, content):
    rows = (table := with_text(path, content)).read()
    homes = "home_own", "home_rent", "home_with parents"
    assert table.columns == ("income", "sex_F", "sex_m", *homes)
    assert rows.values.tolist() == [[1.5, 0, 1, 1, 0, 0], [2, 1, 0, 0, 1, 0], [3, 1, 0, 0, 0, 1]]
    assert [list(rows.exact(k)) for k in range(3)] == rows.values.tolist()


def test_a_list_of_rows_is_read_as_its_file(path):
    cells = [[1.5, "m", "own"], [2, "F", "rent"], [3, "f", "with parents"]]
    text = DataArrays(cells, [1, 0, 1]).text_columns()
    (rows,) = DataArrays(cells, [1, 0, 1], text=text).blocks()
    assert np.array_equal(rows.values, with_text(path, PEOPLE).read().values)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1", "2", "3o"], "row 3 .*'3o' is not a finite number"),
        (["l", "2", "3"], "row 1 .*'l' is not a finite number"),
        (["n/a", "?", '"1,5"'], "row 1 .*not a finite number"),
        (["1.5", '"2,5"', "3"], "decimal comma"),
        (["1,5", "2,5", "3,5"], "more cells"),
        (["n/a", "n/a", "n/a"], "not a finite number"),
        (["nan", "nan", "inf"], "not a finite number"),
        (["a", "", "b"], "row 2 .*empty"),
        (['"$1,200"', "$900", "n/a"], "numbers with units"),
        (["12%", "15 %", "7.5%"], "numbers with units"),
        (["5 kg", "6 kg", "7 kg"], "numbers with units"),
        (["2024-01-31", "2024-02-01", "2024-02-02"], "dates"),
        ([f"name {k}" for k in range(50)], "50 different texts"),
    ],
)
def test_what_is_no_column_of_categories(path, cells, words):
    with pytest.raises(InputError, match=words):
        with_text(path, "a,b,ok\n" + "".join(f"1,{cell},1\n" for cell in cells)).read()


def test_bands_are_categories_and_numbers_are_if_the_user_says_so(path):
    table = with_text(path, "age,children,ok\n18-25,3+,1\n26-35,10,0\n65+,2,1\n", ["children"])
    assert [column.categories for column in table.encoding.text.values()] == [
        ("18-25", "26-35", "65+"),
        ("2", "10", "3+"),
    ]


@pytest.mark.parametrize("content", [PEOPLE, "ok,sex_m,income,sex_f\n1,1,1.5,0\n0,0,2,1\n1,0,3,1"])
def test_a_group_is_read_from_text_or_from_its_own_columns(path, content):
    path.write_text(content)
    table = DataFile(path, "ok", ["sex_m", "income", "sex_f"], text={"sex": SEX})
    assert table.columns == ("sex_m", "income", "sex_f")
    assert table.read().values.tolist() == [[1, 1.5, 0], [0, 2, 1], [0, 3, 1]]


def test_a_model_that_takes_text_gets_positions_by_its_exact_names(path):
    path.write_text(PEOPLE)
    homes = {"home": TextColumn((" rent", "with parents", "own"))}
    assert DataFile(path, "ok", ["home"], text=homes).read().values.tolist() == [[2], [0], [1]]
    with pytest.raises(InputError, match=r"row 2 \(line 3\), column 'sex'.* 'F'; .* 'f', 'm'"):
        DataFile(path, "ok", ["sex"], text={"sex": TextColumn(("f", "m"))}).read()
