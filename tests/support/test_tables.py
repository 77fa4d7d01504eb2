import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channelchart.support.errors import InputError
from channelchart.support.tables import read_table, read_text, write_table

CLEAN = "i,j,distance\n0,1,1.5\n1,2,-1234.25\n"
EDGE = ("i", "j", "distance")


def table_of(folder, content, required=EDGE, optional=(), **options):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, required, optional, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("Mesures à Genève, été\n" + CLEAN).encode("cp1252"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "# " + CLEAN.replace(",", " "),
        CLEAN.replace("\n", ",\n") + ",,,\n\n",
        CLEAN.replace("-", "\u2212"),
        CLEAN.upper(),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Survey,,\n,,\n" + CLEAN,
        "# i and j are nodes and distance is a range\n" + CLEAN,
        '"i","j","distance"\n"0","1","1,5"\n\n# checked\n"1","2","-1234,25"',
        'Distance (m),note,J,I\n1.5,"two\nlines",1.0,0\n-1.23425E3,,2,1\n',
        "i j distance [mm]\n0   1   1500\n1   2   -1234250\n",
    ],
)
def test_files_as_people_save_them_give_the_clean_values(tmp_path, content):
    table = table_of(tmp_path, content)
    assert table.integers("i").tolist() == [0, 1]
    assert table.integers("j").tolist() == [1, 2]
    assert table.numbers("distance").tolist() == [1.5, -1234.25]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("i,j,distance\n", "no rows"),
        ("0,1,1.5\n", "needs a header line with the columns i,j,distance"),
        ("i,j,distance,Distance\n0,1,2,3\n", "two columns give distance"),
        ("i;j;distance\n0;1;1,234\n", "line 2: distance '1,234' could hold a thousands"),
        ("i;j;distance\n0;1;1,5\n0;2;1.234\n", "line 3: distance '1.234' could hold a thousands"),
        ("i,j,distance\n0,1,1,5\n", "line 2: 4 values under 3"),
        ("i,j,distance\n\n0,1\n", "line 3: distance '' is not a finite"),
        ("i,j,distance\n0,1,(1.5)\n", r"'\(1.5\)' is not a number"),
        ("i,j,distance\n0,1,inf\n", "not a finite"),
        ("i,j,distance\n0,1,3 m\n", "'3 m' is not a number"),
        ("i,j,distance\n#DIV/0!,1,3\n", "'#DIV/0!' is not a number"),
        ("i,j,distance\n0.5,1,3\n", "not a whole number"),
        ('i,j,distance,note\n0,1,3,"open\n1,2,3,\n', "never closed"),
        (CLEAN + CLEAN, "line 4"),
        (bytes(range(256)) * 20, "not a text file"),
    ],
)
def test_ambiguous_or_broken_files_name_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        table = table_of(tmp_path, content)
        table.numbers("distance"), table.integers("i")


def test_optional_columns_aliases_and_missing_values(tmp_path):
    content = "Time (ms)\n1500,5\nn/a\n"
    table = table_of(tmp_path, content, (), ("x", "time_s"), aliases={"time_s": ["t"]})
    assert "x" not in table
    np.testing.assert_allclose(table.numbers("time_s", missing=True), [1.5005, np.nan])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["Dië Dégé-Roçröbô", "惑嘲垮访", "Movo 👨‍🎨 ✅", "two\nlines"])
def test_names_in_short_files_keep_their_letters(tmp_path, name, encoding):
    content = f'i,j,distance\n"{name}",Hall,1234.5\nHall,Roof,1500.25\n"{name}",Roof,2000.5\n'
    assert table_of(tmp_path, content.encode(encoding)).texts("i") == [name, "Hall", name]


def test_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        read_text(tmp_path / "absent.toml")


def test_written_text_cannot_become_a_formula(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, {"name": ["=1+1", "@a", "-3", "a,b"], "ok": np.array([1, 0, 1, 0], bool)})
    assert path.read_text() == "name,ok\n'=1+1,1\n'@a,0\n-3,1\n\"a,b\",0\n"


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_numbers_survive_a_round_trip(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("table") / "out.csv"
    write_table(path, {"x": np.array(values), "y": values})
    table = read_table(path, ["x", "y"])
    assert table.numbers("x").tolist() == table.numbers("y").tolist() == values


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*EDGE, CLEAN, *",;\t \n\r\"'#.-e01\0(é"]), max_size=25))
def test_any_text_gives_finite_numbers_or_an_input_error(tmp_path_factory, pieces):
    with contextlib.suppress(InputError):
        table = table_of(tmp_path_factory.getbasetemp(), "".join(pieces))
        assert np.isfinite(table.numbers("distance")).sum() == len(table)


def test_one_of_several_groups_of_columns(tmp_path):
    groups = [("x", "y"), ("range",)]
    assert table_of(tmp_path, "i x\ni,Range (feet)\n0,10\n", ["i"], one_of=groups).numbers("range") == [3.048]
    with pytest.raises(InputError, match="columns i,x,y or i,range, but"):
        table_of(tmp_path, "i,x\n0,1\n", ["i"], one_of=groups)
