import csv

import numpy as np
import pytest

from channelchart.experiments.reproduce import EXPERIMENTS, catalogue, noisy_distances, reproduce, sammon_maps
from channelchart.experiments.reproduce import constrained_manifolds as table
from channelchart.experiments.reproduce.manifolds import MANIFOLDS, manifold


def test_no_name_lists_and_a_wrong_one_is_refused(cli):
    assert [line.split()[0] for line in cli("reproduce").out.splitlines()] == list(EXPERIMENTS)
    outcome = cli("reproduce", "tabel-2")
    assert outcome.code == 2
    assert "table-2" in outcome.err


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_name_has_its_function(name):
    module, function, _ = EXPERIMENTS[catalogue.experiment_name(name.upper().replace("-", " "))]
    assert callable(getattr(catalogue.import_module(f"{catalogue.__package__}.{module}"), function))


def test_the_command_saves_table_1_and_does_not_replace_it(cli, tmp_path):
    assert "0.25 (0.25)" in cli("reproduce", "table-1", "-o", tmp_path).out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["table-1.csv", "table-1.pdf", "table-1.png"]
    rows = list(csv.DictReader((tmp_path / "table-1.csv").read_text().splitlines()))
    assert [float(row["value"]) for row in rows] == [float(row["paper"]) for row in rows]
    assert cli("reproduce", "table-1", "-o", tmp_path).code == 2


def test_figure_2_is_the_papers_scenario():
    records = reproduce("fig2").records
    assert (len(records), sum(record["on_vip_curve"] for record in records)) == (2048, 234)


@pytest.mark.parametrize("name", MANIFOLDS)
def test_manifolds_have_the_papers_noise(name):
    noise = manifold(name)[0] - manifold(name, noise_variance=0)[0]
    assert noise.shape == (5000, 3)
    assert noise.var() == pytest.approx(0.05, rel=0.05)


def test_the_broken_roll_has_a_gap():
    turns = np.linalg.norm(manifold("broken-swiss-roll", noise_variance=0)[0][:, :2], axis=1) / (3 * np.pi) - 0.5
    assert np.diff(np.sort(turns)).max() == pytest.approx(0.2, abs=0.01)


def test_the_published_table_is_complete():
    published = table.published_table()
    assert all(len(published[name, kind, percent]) == 7 for name in MANIFOLDS for kind, percent in table.CELLS)
    assert published["twin-peaks", "FAD", 10]["KS"] == 0.0853


def test_constraints_lower_the_stress_in_a_small_table_2(monkeypatch):
    network = table.NETWORK.model_copy(update={"steps": 150, "restarts": 1})
    monkeypatch.setattr(table, "CELLS", (("none", 0), ("FAD", 10), ("FRD", 10)))
    text, records, _ = table.table_2(0, 1000, network, ["helix"])
    stress = {r["constraint"]: r["value"] for r in records if r["score"] == "KS"}
    assert max(stress["FAD"], stress["FRD"]) < 0.6 * stress["none"]
    assert "(0.203)" in text


def test_table_2_has_every_cell_and_no_title_runs_into_the_next():
    _, records, figure = table.table_2(0, 300, table.NETWORK.model_copy(update={"steps": 1, "restarts": 1}), ["helix"])
    assert len({(r["constraint"], r["percent"]) for r in records}) == 10
    assert max(axes.title.get_window_extent().width for axes in figure.axes) < figure.bbox.width / 10


def test_the_parametric_sammon_map_places_new_points():
    network = sammon_maps.NETWORK.model_copy(update={"steps": 400, "restarts": 1})
    _, (record,), _ = sammon_maps.figure_1(0, 1000, network, ["helix"])
    assert 1 <= record["ratio"] < 1.15


def test_the_second_papers_ranking_holds_at_low_noise():
    _, records, _ = noisy_distances.figure_1(0, graphs=5)
    assert [record["rank"] for record in records] == [record["paper"] for record in records]
    assert min(records, key=lambda record: record["median_rmsd"])["method"] == "auto"


def test_curves_of_time_and_error():
    _, timings, _ = noisy_distances.figure_3a(0, (20,))
    assert [record["method"] for record in timings] == [*noisy_distances.METHODS, "exact-mvu"]
    _, records, _ = noisy_distances.figure_3b(0, 1, (0, 0.5))
    assert all(quiet["rmsd"] < noisy["rmsd"] for quiet, noisy in zip(records[::2], records[4::2], strict=False))
