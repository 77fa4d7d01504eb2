"""Labels, the protocol, the seeds' noise and LaTeX, on methods whose errors are known."""

import csv
import re
import shutil
import subprocess
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import channelchart as cc
from channelchart.experiments.entrants import entrants_of, split_overrides
from channelchart.experiments.latex_text import escaped
from channelchart.metrics.significance import paired_difference

AWKWARD = [r"[a_b] & 5% $x^2$ {#~}", r"* \input{nothing}", "λ=0.1, é ß 中 <|> --"]


@pytest.fixture(scope="module")
def data():
    """The CSI spells out the position. Tracks of 10 to 70 samples, and 40 static users, on two floors."""
    rng = np.random.default_rng(0)
    truth = np.c_[rng.uniform(10, 30, (200, 2)), rng.choice([1.0, 5.0], 200)]
    track = np.repeat([0, 1, 2, 3, -1], [10, 30, 50, 70, 40])
    plan = shapely.box(10, 10, 30, 30)
    measurements = cc.Measurements(truth[:, None, :, None] + 0j, None, np.arange(200), track, floor_plan=plan)
    dataset = cc.Dataset(measurements, truth)
    return dataset.with_anchors(dataset.reveal_anchors(0.1))


def off(measurements, seed, by=1.0, noise=0.0, dimensions=2, seen=None):
    """Misses along the last axis by `by`, and by `noise` more or less as the seed is even or odd."""

    def locate(new):
        if seen is not None:
            seen(new)
        return new.csi[:, 0, :dimensions, 0].real + np.eye(dimensions)[-1] * (by + noise * (-1) ** seed)

    return SimpleNamespace(locate=locate, in_metres=True)


def line(result, start):
    return next(row for row in str(result).splitlines() if row.startswith(start))


def test_one_method_runs_under_several_labels_and_settings(data):
    methods = {"a": off, "b": (off, {"by": 2}), "c.1": {"method": off, "by": 3}, "d": partial(off, by=4)}
    result = cc.compare(data, methods, overrides={"c.1.by": 5})
    assert {run["method"]: run["mean_m"] for run in result.runs()} == pytest.approx({"a": 1, "b": 2, "c.1": 5, "d": 4})


def test_the_more_specific_setting_wins():
    entrants = entrants_of(["fad", "σ=1=fad", "other=fad", "plain"])
    rest, changed = split_overrides({"σ=1.steps": 3, "fad.steps": 2, "fit.steps": 1, "radio.snr_db": 0}, entrants)
    assert {label: entrant.settings["steps"] for label, entrant in changed.items()} == {
        "fad": 2, "σ=1": 3, "other": 2, "plain": 1,
    }  # fmt: skip
    assert rest == {"radio.snr_db": 0}


def test_two_methods_of_one_name_are_refused_and_a_repeat_is_dropped():
    assert list(entrants_of(["fad-mad", "FAD&MAD", off, off])) == ["fad-mad", "off"]
    with pytest.raises(cc.InputError, match="Two methods are called 'off'"):
        entrants_of([off, partial(off, by=2)])


@pytest.mark.parametrize(
    ("level", "has", "note"),
    [
        ("all", (20, 160, True), "* off located with the file's anchors, tracks (later samples too) and floor plan."),
        ("tracks", (0, 160, True), "* off located with the file's tracks (later samples too) and floor plan."),
        ("sample", (0, 0, False), "Every method located each sample from its CSI alone."),
    ],
)
def test_the_table_says_what_each_method_was_given(data, level, has, note):
    seen = []
    result = cc.compare(data, [partial(off, seen=seen.append), "pca"], given=level)
    assert (len(seen[0].anchors), np.isfinite(seen[0].timestamps_s[:160]).sum(), seen[0].floor_plan is not None) == has
    assert note in str(result) and ("off*" in str(result)) == (level != "sample") and "pca*" not in str(result)
    assert result.results[0].evaluations["off"][0].protocol["anchors_left_out"] == 20


def test_every_seed_has_the_same_k_although_the_split_differs(data):
    result = cc.compare(data, off, seeds=4, hold_out=0.3)
    assert len({run.protocol["scored"] for run in result.results[0].evaluations["off"]}) > 1
    assert {r["score"]: r["seeds"] for r in result.records() if "TW" in r["score"]} == {"TW@1": 4, "TW@2": 4, "TW@3": 4}
    assert {"TW@5", "CT@5"} == {r["score"] for r in cc.compare(data, off, sizes=[5]).records() if "@" in r["score"]}


def test_a_score_that_some_seeds_lack_says_so(data):
    def flat_in_odd_seeds(measurements, seed):
        return off(measurements, seed, dimensions=3 - seed % 2)

    assert "[2 of 3 seeds]" in line(cc.compare(data, flat_in_odd_seeds, seeds=3), "mean vertical")


def test_errors_in_two_and_three_dimensions_are_marked_and_not_ranked(data):
    result = cc.compare(data, {"flat": off, "high": (off, {"dimensions": 3, "by": 2})}, seeds=2, given="sample")
    assert str(result).splitlines()[1].split() == ["flat", "(2-D)", "high", "(3-D)", "best"]
    assert line(result, "mean horizontal").split()[-7:] == ["1.00", "+-", "0.00", "0.000", "+-", "0.000", "high"]
    assert {row["score"] for row in result.differences()} == {"horizontal_mean_m"}


def test_a_difference_within_the_noise_of_the_seeds_is_a_tie(data, tmp_path, monkeypatch):
    methods = {"steady": (off, {"by": 2}), "noisy": (off, {"by": 2.1, "noise": 1}), "bad": (off, {"by": 9})}
    result = cc.compare(data, methods, seeds=[0, 1, 2, 3, 3])
    assert line(result, "mean error, m").endswith("  steady, noisy")
    assert re.findall(r"textbf\{([\d.]+)", result.latex(["mean_m"])) == ["2.00", "2.10"]
    monkeypatch.setattr("channelchart.plots.style.PRINT_DPI", 20)
    seeds, differences = (list(csv.DictReader(path.read_text().splitlines())) for path in result.save(tmp_path)[-2:])
    assert [float(row["mean_m"]) for row in seeds[4:8]] == pytest.approx([3.1, 1.1, 3.1, 1.1], abs=1e-5)
    assert all(float(row["fit_s"]) > 0 < float(row["locate_s"]) for row in seeds)
    assert [row["exceeds_noise"] for row in differences if row["score"] == "mean_m"] == ["0", "1", "1"]


def test_a_poor_method_does_not_lead_because_it_scatters(data):
    methods = {"best": (off, {"by": 1}), "second": (off, {"by": 2}), "wild": (off, {"by": 9, "noise": 7})}
    assert cc.compare(data, methods, seeds=2).results[0].standings.leaders("mean_m") == ["best"]


@given(st.integers(2, 9), st.integers(0, 99))
def test_the_paired_test_is_that_of_scipy(count, seed):
    from scipy.stats import ttest_rel

    first, second = np.random.default_rng(seed).normal(size=(2, count))
    ours, theirs = paired_difference(first, second), ttest_rel(first, second)
    assert (ours.p_value, ours.mean + ours.margin) == pytest.approx((theirs.pvalue, theirs.confidence_interval().high))


@given(st.lists(st.sampled_from("".join(AWKWARD)) | st.integers(0, 0x2FFF).map(chr), min_size=9).map("".join))
def test_escaped_text_has_only_harmless_commands(text):
    rest = re.sub(r"\\([&%$#_{}]|[`'^~=.\"](?=\{)|text(backslash|ascii\w+?)\{\})", "", escaped(text))
    rest = re.sub(r"\$(\\[a-zA-Z]+|[-<>|]|\{\}\^\\circ)\$|\\([urHvc]|ss|[oOlL]|ae|AE|oe|OE)(?=\{)", "", rest)
    assert rest.isascii() and not set(rest) & set("\\&%$#_^~\n") and rest.count("{") == rest.count("}")


@pytest.fixture(scope="module")
def awkward(data):
    named = replace(data, provenance={"scenario_name": "site_1 & 2"})
    return cc.compare(named, {label: (off, {"by": by}) for by, label in enumerate(AWKWARD, 1)}, seeds=2)


def test_a_table_takes_a_column_a_page_or_several_tables(awkward):
    def kinds(scores):
        return re.findall(r"\\begin\{(table\*?)\}", awkward.latex(scores))

    assert (kinds(["KS"]), kinds(["TW", "CT", "KS", "mean_m"])) == (["table"], ["table*"])
    assert len(kinds(awkward.results[0].standings.scores)) > 1
    assert r"{[}a\_b] \& 5\% \$x\textasciicircum{}2\$ \{\#\textasciitilde{}\}$^*$ & " in awkward.latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with IEEEtran and booktabs")
def test_the_tables_compile_and_fit_an_ieee_paper(awkward, tmp_path):
    tables = awkward.latex(["KS"]) + awkward.latex() + awkward.latex(awkward.results[0].standings.scores)
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{IEEEtran}}\usepackage{{booktabs}}\begin{{document}}Text{tables}\end{{document}}"
    )
    run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "t"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "Overfull" not in run.stdout, run.stdout
