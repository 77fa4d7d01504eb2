from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
SHORT_TRAINING = Path(__file__).with_name("short_training.py")
# Parts of a notebook, and what makes them run sooner. Other tests check the methods' accuracy.
SMALLER = {
    "charting-without-anchors": {
        '"users.count": 3000': '"users.count": 240, "radio.subcarriers": 8',
        "< 2700": "< 200",
    },
    "compare-methods": {"CHANGES = {}": 'CHANGES = {"users.count": 300, "arrays.antennas": 8}'},
    "floor-plan-to-chart": {"count = 400": "count = 160"},
    "one-cell-to-four": {
        '"users.count": 1280, "radio.subcarriers": 8': '"users.count": 256, "radio.subcarriers": 2, "arrays.rows": 1'
    },
    "your-own-method": {'"users.count": 800': '"users.count": 256', "steps: int = 150": "steps: int = 5"},
}


def figures(notebook):
    return sum("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ()))


def execute(client, cells):
    client.nb = nbformat.v4.new_notebook(cells=cells)
    for number, cell in enumerate(cells):
        client.execute_cell(cell, number)
    return client.nb


@pytest.fixture(scope="module")
def client():
    """One kernel for all notebooks, since loading the libraries takes as long as a notebook does."""
    client = NotebookClient(nbformat.v4.new_notebook(), timeout=600)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MPLBACKEND", raising=False)
        patch.delenv("QUADRIGA_PATH", raising=False)
        with client.setup_kernel():
            execute(client, [nbformat.v4.new_code_cell(f"{SHORT_TRAINING.read_text()}\nshorten(setattr)")])
            yield client


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_notebook_runs_and_draws_the_figures_that_it_stores(path, client, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    stored = figures(notebook)
    for part, smaller in SMALLER.get(path.stem, {}).items():
        (cell,) = (cell for cell in notebook.cells if cell.cell_type == "code" and part in cell.source)
        cell.source = cell.source.replace(part, smaller)
    afresh = nbformat.v4.new_code_cell(f"import os\nos.chdir({str(tmp_path)!r})\n%reset -f")
    assert figures(execute(client, [afresh, *notebook.cells])) == stored > 0
