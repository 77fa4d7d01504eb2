import csv
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from channelchart.cli.app import run

CLEAN = "i,j,distance\n2,10,3\n10,7,4.5\n2,7,5\n"


def embedded(tmp_path, text, *options, encoding="utf-8"):
    (tmp_path / "edges.csv").write_bytes(text.encode(encoding))
    assert run(["embed", str(tmp_path / "edges.csv"), "-o", str(tmp_path / "out.csv"), "--force", *options]) == 0
    header, *rows = csv.reader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines())
    return header, [row[0] for row in rows], np.array([row[1:] for row in rows], float)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        ("Survey of May\r\n\r\nI;J;Distance\r\n2;10;3\r\n;;\r\n10;7;4,5\r\n2;7;5\r\n", "utf-8-sig"),
        ("From\tTo\tRange (mm)\n2\t10\t3000\n10\t7\t4500\n2\t7\t5000\n", "utf-16"),
        ("# i j distance\n2.000e+00 1.000e+01 3\n10.0 7.0 4.5\n2 7 5\n", "ascii"),
    ],
)
def test_files_as_people_save_them(tmp_path, text, encoding):
    header, nodes, positions = embedded(tmp_path, text, encoding=encoding)
    assert (header, nodes) == (["node", "x", "y"], ["2", "7", "10"])
    np.testing.assert_allclose(pdist(positions), [5, 3, 4.5], atol=1e-4)


def test_names_stay_text_and_anchors_with_heights_make_it_3d(tmp_path):
    anchors = tmp_path / "anchors.csv"
    anchors.write_text("node,x,y,z\n007,0,0,0\n7,2,0,0\nTür,0,2,0\n=1+1,0,0,2\n", encoding="utf-8")
    edges = "i,j,distance\n" + "".join(f"tag,{name},{3**0.5}\n" for name in ("007", "7", "Tür", "=1+1"))
    header, nodes, positions = embedded(tmp_path, edges, "--anchors", str(anchors))
    assert (header, nodes) == (["node", "x", "y", "z"], ["007", "7", "'=1+1", "Tür", "tag"])
    np.testing.assert_allclose(positions[-1], [1, 1, 1], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "output", "message"),
    [
        (CLEAN, "edges.csv", "also an input"),
        (CLEAN.replace("distance", "distance (ns)"), "out.csv", "not in a unit of distance"),
        (CLEAN + ",7,1\n", "out.csv", "line 5"),
        (CLEAN + "Door,2,1\n7,door,5\n", "out.csv", "only in letter case"),
        (CLEAN + "3,4,1\n", "out.csv", "2 pieces, of 3 and 2 nodes"),
    ],
)
def test_mistakes_exit_with_2_and_write_nothing(tmp_path, capsys, text, output, message):
    edges = tmp_path / "edges.csv"
    edges.write_text(text)
    assert run(["embed", str(edges), "-o", str(tmp_path / output), "--force"]) == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_the_default_loads_no_heavy_library(tmp_path):
    (tmp_path / "edges.csv").write_text(CLEAN)
    script = (
        "import sys; from channelchart.cli.app import run; assert run(['embed', 'edges.csv', '-o', 'out.csv']) == 0;"
        "assert not {'torch', 'sklearn', 'cvxpy', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 0


def test_a_sentinel_is_named_and_counted(tmp_path, capsys):
    _, _, positions = embedded(tmp_path, CLEAN + "7,2,9999\n")
    np.testing.assert_allclose(pdist(positions), [5, 3, 4.5], atol=1e-4)
    said = capsys.readouterr()
    assert "9999 from 7 to 2" in said.err
    assert "from 4 distances (1 left out)" in said.out
