import io
import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from spherenets.io import delimited
from spherenets.io.tables import Choices, read_table

VALUES = [[1, 0], [0, 1], [0.5, 2.25]]
NAMED, UNNAMED = pd.DataFrame(VALUES, columns=["x", "y"]), pd.DataFrame(VALUES)


@pytest.fixture
def table(tmp_path):
    def read(text, encoding="utf-8", **choices):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "table.csv", Choices(**choices))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n-3,4.25\n",
        "\ufeffX;Y\r\n1,5;2\r\n-3;4,25\r\n",
        "My points\n\nx\ty\n\n1.5\t2\n\t\n-3\t4.25",
        "My points, 2024,\nx,y,\n1.5,2,\n,,\n-3,4.25,\n",
        '"x","y"\n"1,5","2"\n"-3","4,25"\n',
        "# x y\n1.5   2\n-3  4.25\n",
        " x , y \n 1.5 , 2 \n \u22123 , 425E-2 \n",
        ",x,y\n0,1.5,2\n1,-3,4.25\n",
        "My points, measured\nx,y\n1.5,2\n-3,4.25\n",
        "Run 3 of 5, 2024\nx,y\n1.5,2\n-3,4.25\n# end\n",
        "sep=;\nx;y\n1,500;2\n-3;4,250\n",
        "y|x\n2|1.5\n4.25|-3\n",
    ],
)
def test_files_as_people_save_them_give_the_clean_result(table, text):
    names, x, y = table(text).split("y")
    assert ([name.lower() for name in names], x.tolist(), y.tolist()) == (["x"], [[1.5], [-3]], [2, 4.25])


@given(
    arrays(float, st.tuples(st.integers(1, 5), st.integers(1, 4)), elements=st.floats(-1e9, 1e9)),
    st.sampled_from(",;\t "),
)
def test_saved_arrays_come_back(tmp_path_factory, values, separator):
    folder = tmp_path_factory.mktemp("tables")
    np.savetxt(folder / "a.txt", values, delimiter=separator)
    np.save(folder / "a.npy", values)
    assert all(np.array_equal(read_table(folder / name).numbers(), values) for name in ("a.txt", "a.npy"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,z\n1,2\n", "its columns are 'x', 'z'"),
        ("x,y\n1,2\n3,\n4,5\n", "row 3, column 'y': the cell is empty"),
        ("x,y\n1,two\n3,4\n4,5\n", "row 2, column 'y': 'two'"),
        ("x,y\n1,2\nNaN,4\n", "row 3, column 'x': 'NaN'"),
        ("x,y\n1,2\n1,2\n3,4,5\n", "row 4: it has 3 cells"),
        ("x\ty\n1,234\t2\n", "thousands or a decimal"),
        ("x,y\n#DIV/0!,2\n3,4\n5,6\n", "row 2, column 'x'"),
        ("x,y,y\n1.5,2,3\n", "2 columns named"),
        ("x,y\n", "no rows of numbers"),
        ('x,y\n1,2\n"3,4\n5,6\n', "row 3: a quotation mark is not closed"),
        ("x,y\n" + "1,2\n" * 300 + "\n3,4\x005\n", "row 303, column 'y'"),
        ("x;y\n1,5;2.5\n", "row 2, column 'y': '2.5' .* another decimal mark"),
        ("x,y\n1_2,3\n4,5\n", "'1_2' is not a finite number"),
        ("x,y\n1e999,3\n4,5\n", "'1e999' is not a finite number"),
        ("x,y\n" + "1,2\n" * 300 + "3,4,5\n", "row 302: it has 3 cells"),
        ("x,y\na,1\nb,2\nSD,3\nTotal,6\n", "row 4: 'SD' may be a summary"),
        ("x,y\na,1\nb,2\nMean,3\nSkew,6\n", "row 4: 'Mean' may be a summary"),
        (NAMED.set_axis(["sepal length", "y"], axis=1).to_string(), "quote a name that has a space"),
        (NAMED.rename_axis("id").to_string(), "row 2: it has 1 cell"),
        ("x;y\n1.234,5;2\n", "add --decimal comma"),
        ("id,x,y\nab,1,2\n", "--drop 'id'"),
        ("x,y\n1,cat\n2,dog\n", "column 'y': 'cat' is not a finite number; write the column as numbers"),
        ("y\n1,5\n2,5\n", "--decimal point or --decimal comma"),
        ("y,2020,2021\n1,2,3\n", "add --header"),
        ("PK\x03\x04\x14\x00\x00\x00\x08\x00\x00\x00!\x00\x01\x02" * 9, "no rows of numbers as text"),
    ],
)
def test_faults_are_named(table, text, cause):
    with pytest.raises(ValueError, match=cause):
        table(text).split("y")


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="NumPy array of numbers"):
        read_table(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "text",
    [
        '"x" "y"\n"1" 1 0\n"2" 0 1\n"3" 0.5 2.25\n',  # R's write.table, and below with its options
        '"x"\t"y"\n"1"\t1\t0\n"2"\t0\t1\n"3"\t0.5\t2.25\n',
        '"x","y"\n"7",1,0\n"2",0,1\n"4",0.5,2.25\n',
        "x y\n1 1 0\n2 0 1\n3 0.5 2.25\n",
        '"x" "y"\n"a b" 1 0\n"c" 0 1\n"d" 0,5 2,25\n',
        '"1" 1 0\n"2" 0 1\n"3" 0.5 2.25\n',
        '"2020","2021"\n1,0\n0,1\n0.5,2.25\n',
        "Results of 2024\n1,0\n0,1\n0.5,2.25\n",
        "# Created by Octave 9\n# name: A\n# type: matrix\n# rows: 3\n# columns: 2\n 1 0\n 0 1\n 0.5 2.25\n\n\n",
        "# x y\n1 0\n# 7 7\n0 1\n# x y\n0.5 2.25\n# the end\n",
        "My points\n1 0\n0 1\n0.5 2.25\n",
        NAMED.to_string(),
        NAMED.set_axis([5, 3, 5]).to_string(),
        NAMED.set_index([[0, 0, 1], [0, 1, 0]]).to_csv(),
        NAMED.to_csv(index_label=False),
        UNNAMED.to_string(),
        UNNAMED.to_string(index=False),
        UNNAMED.to_csv(),
        UNNAMED.to_csv(index=False),
        UNNAMED.to_csv(sep=";", decimal=","),
        UNNAMED.rename(columns={1: "y"}).to_csv(index=False),
        pd.read_csv(io.StringIO(UNNAMED.to_csv())).to_csv(),
    ],
)
def test_row_names_and_default_names_are_no_data(table, text):
    assert table(text).numbers().tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "values", "said"),
    [
        ("0,1\n1.0,0.5\n", [[1, 0.5]], "--no-header"),
        ("x y\n1 1 0\n2 0 1\n", [[1, 0], [0, 1]], "--no-header"),
        ("Unnamed: 0,x\n0,5\n", [[5]], "'Unnamed: 0' is a saved index"),
        (",x\na,1\nb,2\nTotal,3\n\n", [[1], [2]], "row 4, 'Total', is left out"),
        (",x\na,1\nb,2\nAll,3\n", [[1], [2]], "row 4, 'All', is left out"),
        ("X,x\n1,5\n2,5\n3,5\n", [[1, 5], [2, 5], [3, 5]], "--drop 'X'"),
    ],
)
def test_what_is_assumed_is_said(table, text, values, said):
    found = table(text)
    assert found.numbers().tolist() == values
    assert [said in note for note in found.notes] == [True]


@pytest.mark.parametrize(
    ("text", "choices", "values"),
    [
        ("0,1\n1,0\n", {"header": True}, [[1, 0]]),
        ("0,1\n1.0,0.5\n", {"header": False}, [[0, 1], [1, 0.5]]),
        ("0,1\n1,0\n0.5,0.5\n", {}, [[0, 1], [1, 0], [0.5, 0.5]]),
        ("x y\n3 1 0\n1 0 1\n", {"header": True}, [[1, 0], [0, 1]]),
        ("My points\n1 1 0\n2 0 1\n", {"header": False}, [[1, 1, 0], [2, 0, 1]]),
        ("Title\ny,2020\n1,2\n", {"header": True}, [[1, 2]]),
        ("1,125;2,250\n", {}, [[1.125, 2.25]]),
        ("1,125\t2,250\n", {"decimal": "point"}, [[1125, 2250]]),
        ("1,125\t2.250,5\n", {"decimal": "comma"}, [[1.125, 2250.5]]),
        ("id,x\nND,1\nSD,2\n", {"drop": ["id"]}, [[1], [2]]),
        ("id,x\nmean,1\nmedian,2\nmean,3\nmedian,4\n", {"drop": ["id"]}, [[1], [2], [3], [4]]),
        ("id,x\na,1\n# 2,2\n# a comment\n", {"drop": ["id"]}, [[1], [2]]),
        ("id,tags,x\n1,a|b;c,5\n7,d|e;f,6\n", {"drop": ["tags"]}, [[1, 5], [7, 6]]),
        ("x\n1,5\n2\n", {"decimal": "comma"}, [[1.5], [2]]),
        ('"Set A, B"\n"1,5",2\n"2,5",3\n', {}, [[1.5, 2], [2.5, 3]]),
        ('id,x,y\n"a,\n\nb",1,True\n5" pipe,3,FALSE\n', {"drop": ["ID"]}, [[1, 1], [3, 0]]),
        ("221 Baker Street,1,2\n10 Downing Street,3,4\n", {"drop": ["1"]}, [[1, 2], [3, 4]]),
        ('a,b,c,"d,e"\n1,2,3,4\n', {"columns": ["d,e", "a:c"], "drop": ["b"]}, [[4, 1, 3]]),
    ],
)
def test_choices_settle_it(table, text, choices, values):
    found = table(text, **choices)
    assert (found.numbers().tolist(), found.notes) == (values, [])


@pytest.mark.parametrize("row", ["NA,NA,1", "NaN,nan,null", "#DIV/0!,#DIV/0!,#N/A", "#WERT!,1,2", "?,?,1", "####,1,2"])
@pytest.mark.parametrize("header", ["", "x,y,z\n"])
def test_a_first_row_with_missing_values_is_no_header(table, header, row):
    with pytest.raises(ValueError, match=rf"row {1 + bool(header)}, column '[1x]': .* is not a finite number"):
        table(f"{header}{row}\n1,2,3\n4,5,6\n").numbers()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("names", [["größe", "y"], ["Å", "ø"], ["T °C", "m²"], ["prix €", "été"], ["µg/m³", "ação"]])
def test_short_files_with_accents(table, encoding, names):
    found = table("\t".join(names) + "\r\n1\t2\r\n", encoding)
    assert (found.names, found.numbers().tolist()) == (names, [[1, 2]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("padding", range(4))
def test_the_examined_part_of_a_file_cuts_no_character(table, monkeypatch, encoding, padding):
    monkeypatch.setattr("spherenets.io.text._EXAMINED", 200 + padding)
    found = table("größe,函\n" + "1,函函函\n" * 50, encoding, drop=["函"])
    assert (found.names, found.numbers().sum()) == (["größe", "函"], 50)


@pytest.mark.parametrize(("encoding", "cause"), [("utf-9", "unknown"), ("hex", "unknown"), ("ascii", "is not in the")])
def test_a_wrong_encoding_is_named(table, tmp_path, encoding, cause):
    table("größe\n1\n")
    with pytest.raises(ValueError, match=f"{cause} encoding '{encoding}'"):
        read_table(tmp_path / "table.csv", Choices(encoding=encoding))


def test_text_in_a_dropped_column_needs_no_encoding(table):
    assert table("x,note\n" + "1,привет мир\n" * 30, "cp1251", drop=["note"]).numbers().sum() == 30


def test_every_number_is_rounded_as_python_rounds_it(table):
    """The keys of study cells depend on the last bit, and on the sign of zero."""
    rng = np.random.default_rng(0)
    numbers = rng.standard_normal(3000) * 10.0 ** rng.integers(-300, 300, 3000)
    texts = [*map(repr, numbers.tolist()), *(f"{x:.25e}" for x in numbers), "9007199254740993", "5e-324"]
    found = table("x,y\n" + "".join(f"{text},-0\n" for text in texts)).numbers()
    assert found.tobytes() == np.array([[float(text), -0.0] for text in texts]).tobytes()


def test_blocks_keep_rows_and_line_numbers(table, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CELLS", 6)
    monkeypatch.setattr(delimited, "_FEWEST_BLOCK_ROWS", 1)
    text = "id;x\n" + "".join(f'"a\nb";{i}\n;\n' for i in range(20)) + "c;0,5\n"
    assert table(text, drop=["id"]).numbers().ravel().tolist() == [*range(20), 0.5]
    with pytest.raises(ValueError, match="row 63: it has 3 cells"):
        table(text + "d;1;2\n", drop=["id"]).numbers()


def test_a_subset_follows_the_seed_in_text_and_in_arrays(table, tmp_path):
    np.save(tmp_path / "a.npy", values := np.arange(5.0, 205).reshape(100, 2))
    text = pd.DataFrame(values, columns=["x", "y"]).to_csv()
    first, other = (table(text, rows=10, rng=seed).numbers().tolist() for seed in (1, 2))
    assert first == read_table(tmp_path / "a.npy", Choices(rows=10, rng=1)).numbers().tolist() != other
    assert len(first) == 10
    assert first == [row for row in values.tolist() if row in first]
    assert len(table(text, rows=500).numbers()) == len(table(text).numbers(most_rows=100)) == 100
    assert table(text).numbers(most_rows=99, needed=2).tolist() == values[:2].tolist()
    with pytest.raises(ValueError, match="which is 99; --rows N"):
        table(text).numbers(most_rows=99)


def test_a_large_array_is_not_converted_to_be_refused_or_sampled(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (60_000, 784))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="--rows N"):
            read_table(tmp_path / "a.npy").numbers(most_rows=4000)
        assert read_table(tmp_path / "a.npy", Choices(rows=100)).numbers(most_rows=4000).shape == (100, 784)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_pipe_is_read():
    out, into = os.pipe()
    os.write(into, b"x,y\n1,2\n")
    os.close(into)
    assert read_table(f"/dev/fd/{out}").numbers(most_rows=5).tolist() == [[1, 2]]
    os.close(out)
