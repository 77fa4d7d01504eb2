from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
# A line of a notebook, and what makes it run sooner. Other tests check the methods' accuracy.
SMALLER = {"compare-methods": ("CHANGES = {}", 'CHANGES = {"users.count": 300, "fit.steps": 20}')}


def figures(notebook):
    return sum("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ()))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws_the_figures_that_it_stores(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.delenv("QUADRIGA_PATH", raising=False)
    notebook = nbformat.read(path, as_version=4)
    stored = figures(notebook)
    if path.stem in SMALLER:
        line, smaller = SMALLER[path.stem]
        (cell,) = (cell for cell in notebook.cells if line in cell.source)
        cell.source = cell.source.replace(line, smaller)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert figures(notebook) == stored > 0
