"""Tables that could be misread: each gives its right value, or a message with its line and what settles it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spherenets.io.tables import Choices, read_table

OCTAVE = "# name: {}/# type: matrix/# rows: 2/# columns: 2/ 1 2/ 3 {}///"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A slash in the text is a line break."""
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(text, saved_as="utf-8", **choices):
        path.write_bytes(text.replace("/", "\n").encode(saved_as))
        return read_table(path, Choices(**choices))

    return read


@pytest.mark.parametrize(
    ("text", "drop", "cause"),
    [
        ("a b y/1 2 7/3  9", "y", "row 3: it has 2 cells, but there are 3 columns"),
        ("a,b,y/1,2,7/3,9", "y", "row 3: it has 2 cells, but there are 3 columns"),
        ('a,b,y/"1,5",2,7/"3,5",9', "y", "row 3: it has 2 cells, but there are 3 columns"),
        ('x,note/1,"a/2,b/3,"c/4,d', "note", "row 2: a quotation mark is not closed before row 4"),
        ('x,note/1,"a/2,b/3,"c"/4,d', "note", "row 2: a quotation mark is not closed"),
        ('x,note,y/1,"a,5/2,b,6/3,2",7', "note", "row 2: a quotation mark is not closed before row 4"),
        ('x note/1 "a/2 b/3 "c/4 d', "note", "row 2: a quotation mark is not closed before row 4"),
        ('x,a,b/1,"a,"b"/2,c,d', "a,b", "row 2: a quotation mark is not closed"),
        ("id,a/p,1/q,2//id,b/r,3/s,4", "id", "row 5, column 'a': 'b' is not a finite number"),
    ],
)
def test_a_fault_in_a_dropped_column_is_not_passed_over(table, text, drop, cause):
    with pytest.raises(ValueError, match=cause):
        table(text, drop=[drop]).numbers()


@pytest.mark.parametrize(
    ("text", "cause", "choices", "values"),
    [
        ("0,5/1,25", "row 1 .* --decimal point or --decimal comma", {"decimal": "comma"}, [[0.5], [1.25]]),
        ("3,5/1,25", "row 1 .* --decimal point or --decimal comma", {"decimal": "point"}, [[3, 5], [1, 25]]),
        ("x/2/1,25", "row 3 .* --decimal point or --decimal comma", {"decimal": "comma"}, [[2], [1.25]]),
        ("x;y/1.250;2", "row 2, column 'x': .* thousands or a decimal", {"decimal": "comma"}, [[1250, 2]]),
        ("a,b/1,2//x,y,z/3,4,5/6,7,8", "row 2 has numbers above .* --skip 3", {"skip": 3}, [[3, 4, 5], [6, 7, 8]]),
        ("1 2//3 4 5/6 7 8", "row 1: it has 2 cells", {"skip": 1}, [[3, 4, 5], [6, 7, 8]]),
        ("id,a/p,1/q,2/x,y,z/3,4,5/6,7,8/9,1,2", "row 2 has .* --skip 3", {"skip": 5}, [[6, 7, 8], [9, 1, 2]]),
        (OCTAVE.format("A", 4) + OCTAVE.format("B", 5), "row 9: .* second .* --skip 8", {"skip": 8}, [[1, 2], [3, 5]]),
        ("# a b/1 2/# c d/3 4", "row 3: .* second table; .* --skip 2", {"skip": 2}, [[3, 4]]),
        ("x,y/m,kg/1,2", "rows 1 and 2 may each be the header; .* --skip 1", {"skip": 1}, [[1, 2]]),
        ("a/n.d./1", "rows 1 and 2 may each be the header", {"skip": 2}, [[1]]),
        ("a/<0.5/1", "row 2, column 'a': '<0.5' is not a finite number", {"skip": 2}, [[1]]),
        ("<0.5/1/2", "row 1, column '1': .* add --header", {"header": True}, [[1], [2]]),
        ("0 1/1 0", "row 1 may be names or data; add --header or --no-header", {"header": False}, [[0, 1], [1, 0]]),
        ("2020,2021/1.25,1", "row 1 may be names or data", {"header": True}, [[1.25, 1]]),
        ("5 10/.1 .2/.3 .4/.5 .6", "row 1 may be names", {"header": True}, [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]]),
        ("a\tb/1\t20/3\t1.500", "row 3, column 'b': .* thousands", {"decimal": "comma"}, [[1, 20], [3, 1500]]),
        ("x,x/1,2/0.5,1", "row 2 may hold more names, .* --header", {"header": True}, [[1, 2], [0.5, 1]]),
        ("x y/3 1 0/1 0 1", "row 1 may be a title, .* --header or --no-header", {"header": True}, [[1, 0], [0, 1]]),
    ],
)
def test_what_is_ambiguous_is_refused_and_a_flag_settles_it(table, text, cause, choices, values):
    with pytest.raises(ValueError, match=cause):
        table(text).numbers()
    assert table(text, **choices).numbers().tolist() == values


@pytest.mark.parametrize("labels", [("Mean", "SD"), ("Total", "Average", "Min", "Max"), ("mean", "Std. Dev.")])
@pytest.mark.parametrize("rows", [None, 2])
def test_the_last_rows_of_summaries_are_left_out(table, labels, rows):
    found = table("id,x/a,1/b,2/" + "".join(f"{label},9/" for label in labels), drop=["id"], rows=rows)
    assert found.numbers().tolist() == [[1], [2]]
    assert [repr(label) in note for label, note in zip(labels, found.notes, strict=True)] == [True] * len(labels)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"0.5","1.5"/1,2', ["0.5", "1.5"]),
        ("# of rooms,price/1,2", ["# of rooms", "price"]),
        ("# of rooms, price/1 2", ["# of rooms", "price"]),
        ("# of rooms price/1 2", ["# of rooms", "price"]),
        ('"0,5";"1,5"/1;2', ["0,5", "1,5"]),
        ("# a, b/1 2", ["a", "b"]),
        ("# a, b/1,2", ["a", "b"]),
        ("# a,b/1 2", ["a", "b"]),
        ('"two/lines",b/1,2', ["two\nlines", "b"]),
    ],
)
def test_names_are_read_whole(table, text, names):
    found = table(text)
    assert (found.names, found.numbers().tolist()) == (names, [[1, 2]])


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1251", name) for name in ("рост", "вес", "Цена", "кг")),
        *(("gbk", name) for name in ("身高", "体重", "年龄")),
        *(("shift_jis", name) for name in ("身長", "体重", "価格", "サイズ")),
    ],
)
def test_names_in_another_encoding_ask_for_it(table, encoding, name):
    text = f"x,{name}/1,2"
    with pytest.raises(ValueError, match="add --encoding NAME"):
        table(text, encoding)
    assert table(text, encoding, encoding=encoding).names == ["x", name]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,0/0,1/-1,0", [[1, 0], [0, 1], [-1, 0]]),
        ("1,0/.6,.8/-.6,.8/.8,.6", [[1, 0], [0.6, 0.8], [-0.6, 0.8], [0.8, 0.6]]),
        ("Title//1,0.5/2,0.7", [[1, 0.5], [2, 0.7]]),
        ("Samples: 2/Runs: 4/x y z/1 2 3/4 5 6/7 8 9", [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("1.125\t2/1.500\t3", [[1.125, 2], [1.5, 3]]),
    ],
)
def test_what_only_looks_alike_is_read(table, text, values):
    assert table(text).numbers().tolist() == values


PIECES = [*'01.,;"# \t///x-\0?', "\x1b[2J", "\x9b", "1.5", "Total", "1,2/", "x,y/"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.sampled_from([None, True, False]))
def test_any_text_gives_numbers_or_a_message_that_is_safe_to_print(table, text, header):
    try:
        found = table(text, header=header)
        said = [str(found.numbers().shape), *found.notes]
    except ValueError as error:
        said = [str(error)]
        assert "table.csv" in said[0]
    assert all(map(str.isprintable, said))


def test_a_list_of_names_is_safe_to_print(table):
    with pytest.raises(ValueError, match="has no column") as caught:
        table(",".join(f"\x1b[2J{name}?" for name in "abcdefghijklmn") + "/" + "5," * 14).find("target")
    assert str(caught.value).isprintable()
