import csv

import numpy as np
import pytest

import channelchart as cc

TINY = {"fit.layers": [16], "fit.steps": 20}


def test_the_papers_figures_stand_beside_ours_only_on_its_own_scenario():
    result = cc.compare("vanilla-los", ["fad", "plain"], overrides=TINY)
    assert {r["method"]: r["paper"] for r in result.records() if r["score"] == "KS"} == {"fad": 0.2514, "plain": 0.362}
    assert "Changed for fad: layers=[16], steps=20" in str(result)
    changed = cc.compare("vanilla-los", "fad", overrides=TINY | {"radio.snr_db": 20, "users.count": 300})
    assert all(record["paper"] is None for record in changed.records())


def test_several_seeds_give_a_mean_and_a_spread(small_dataset, tmp_path):
    result = cc.compare(small_dataset, "fad", seeds=[0, 1], overrides=TINY)
    runs = [cc.fit(small_dataset, "fad", seed=seed, settings={"layers": [16], "steps": 20}) for seed in (0, 1)]
    errors = [cc.evaluate(model, small_dataset)["mean_m"] for model in runs]
    table, png, pdf, *_ = result.save(tmp_path)
    (row,) = (row for row in csv.DictReader(table.read_text().splitlines()) if row["score"] == "mean_m")
    assert (float(row["value"]), float(row["std"])) == pytest.approx((np.mean(errors), np.std(errors, ddof=1)))
    assert (png.read_bytes()[1:4], pdf.read_bytes()[:4]) == (b"PNG", b"%PDF")


def test_held_out_samples_are_never_trained_on(small_dataset):
    (result,) = cc.compare(small_dataset, "fad-mad", hold_out=0.25, overrides=TINY).results
    protocol = result.evaluations["fad-mad"][0].protocol
    assert (protocol["scored"], protocol["scored_in_training"], protocol["anchors_left_out"]) == (60, 0, 0)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"fit.step": 1}, "Did you mean 'steps'"),
        ({"plain.steps": 1}, "not among"),
        ({"radio.snr_db": 1}, "finished dataset"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(small_dataset, overrides, message):
    with pytest.raises(cc.InputError, match=message):
        cc.compare(small_dataset, "fad", overrides=overrides)
