import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import channelchart as cc
from channelchart.cli.app import COMMANDS
from channelchart.methods.auto.locator import AutoLocator

TINY = ("--set", "layers=[16]", "--set", "steps=20")


@pytest.fixture
def folder(small_dataset, tmp_path, monkeypatch, cli):
    """A working folder with a dataset d.h5 and a model m.safetensors."""
    monkeypatch.chdir(tmp_path)
    small_dataset.save("d.h5")
    assert cli("fit", "d.h5", "-o", "m.safetensors", "--method", "fad-mad", *TINY).code == 0
    return tmp_path


def test_the_commands_agree_with_python(folder, cli, small_dataset):
    model = cc.fit(small_dataset, "fad-mad", settings={"layers": [16], "steps": 20})
    assert "300 positions in metres" in cli("locate", "m.safetensors", "d.h5", "-o", "p.csv").out
    table = np.genfromtxt("p.csv", delimiter=",", names=True)
    np.testing.assert_array_equal(np.c_[table["x"], table["y"]], model.locate(small_dataset))
    report = json.loads(cli("evaluate", "m.safetensors", "d.h5", "--json").out)
    assert report["scores"] == cc.evaluate(model, small_dataset).scores


@pytest.mark.parametrize(("anchors", "count"), [("0.1", 30), ("5%", 15), ("a.csv", 3)])
def test_anchors_on_the_command_line_replace_the_files(folder, cli, anchors, count):
    (folder / "a.csv").write_text("index,x,y\n0,70,-50\n30,100,0\n59,130,50\n")
    assert cli("fit", "d.h5", "-o", "n.safetensors", "--method", "fad", "--anchors", anchors, *TINY).code == 0
    assert len(cc.load_model("n.safetensors").history.anchors) == count


def test_evaluate_repeats_the_split_of_fit(folder, cli):
    split = ("--hold-out", 0.3, "--split", "time")
    cli("fit", "d.h5", "-o", "n.safetensors", "--method", "fad", "--seed", 4, *split, *TINY)
    report = json.loads(cli("evaluate", "n.safetensors", "d.h5", "--json", *split).out)
    assert (report["scored"], report["scored_in_training"]) == (90, 0)


@pytest.mark.parametrize(
    "words",
    [
        ["d.h5"],
        ["hall-u"],
        *(["m.safetensors", "d.h5", "--kind", k] for k in ("chart", "errors", "error-map", "tracks")),
    ],
)
def test_every_kind_of_plot(folder, cli, words):
    assert cli("plot", *words, "-o", "f.svg").code == 0
    assert "<svg" in (folder / "f.svg").read_text()


def test_a_second_compare_keeps_the_first(folder, cli):
    for _ in range(2):
        assert "fingerprint" in cli("compare", "d.h5", "--methods", "fingerprint").out
    assert sorted(path.parent.name for path in folder.glob("results/*/comparison.csv")) == ["compare-1", "compare-2"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nothing.h5 -o n", "does not exist"),
        ("fit d.h5 -o m.safetensors", "--force"),
        ("fit d.h5 -o d.h5 --force", "also an input"),
        ("fit d.h5 -o n --method fad --set stepz=1", "did you mean 'steps'"),
        ("fit d.h5 -o n --method fad --set steps", "KEY=VALUE"),
        ("fit d.h5 -o n --method fad --seed -1", "seed"),
        ("fit d.h5 -o n --max-speed -1", "top speed"),
        ("fit d.h5 -o n --device tpu", "no device"),
        ("fit d.h5", "--output"),
        ("locate d.h5 m.safetensors -o n", "not a channelchart model"),
        ("locate m.safetensors m.safetensors -o n", "not an HDF5"),
        ("locate m.safetensors d.h5 -o m.safetensors --force", "also an input"),
        ("evaluate m.safetensors d.h5 -k 150", "below half"),
        ("plot m.safetensors -o n.png", "a model and a dataset"),
        ("plot d.h5 -o n.gif", ".png"),
        ("compare vanila-los", "Did you mean 'vanilla-los'"),
        ("nonsense", "nonsense"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(folder, cli, line, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    outcome = cli(*line.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err and outcome.err.count("channelchart:") == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert f"channelchart {command}" in cli(command, "--help").out


def test_help_info_and_locate_load_neither_torch_nor_scikit_learn(folder):
    lines = ["--help", "fit --help", "info d.h5", "info m.safetensors", "locate m.safetensors d.h5 -o p.csv"]
    code = (
        f"import sys\nfrom channelchart.cli.app import run\nassert not any(run(line.split()) for line in {lines})\n"
        "print(sorted({'torch', 'sklearn', 'matplotlib'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "[]"


def test_locating_by_geometry_loads_nothing_that_only_training_needs(tmp_path):
    samples = Path(__file__).parents[1] / "format_2"
    model = cc.load_model(samples / "hall.auto-surveyed.safetensors")
    slots = [slot for slot, piece in enumerate(model.locator.evidence) if piece.name in ("area", "bearings", "delays")]
    evidence = tuple(model.locator.evidence[slot] for slot in slots)
    locator = AutoLocator(evidence, (1.0,) * len(slots), model.locator.motion, model.locator.grid)
    replace(model, locator=locator).save(tmp_path / "m.safetensors")
    code = (
        "import atexit, sys\nfrom channelchart.cli.app import main\n"
        "slow = {'pydantic', 'pytest', 'scipy.optimize', 'scipy.spatial', 'scipy.sparse', 'scipy.ndimage'}\n"
        "atexit.register(lambda: print(sorted(slow & sys.modules.keys()), sys.modules['numpy'].testing.__name__))\n"
        "main()"
    )
    words = ["locate", tmp_path / "m.safetensors", samples / "hall.h5", "-o", tmp_path / "p.csv"]
    printed = subprocess.check_output([sys.executable, "-c", code, *words], text=True)
    assert printed.splitlines()[-1] == "[] numpy.testing"


def test_every_public_name_exists():
    assert all(callable(getattr(cc, name)) for name in cc.__all__ if name != "__version__")


def test_fit_and_evaluate_hold_out_the_same_whole_places(cli, tmp_path, small_dataset):
    packets = small_dataset.rows(np.repeat(np.arange(100, 150), 4))
    csi = packets.measurements.csi * np.random.default_rng(0).uniform(0.99, 1.01, (200, 1, 1, 1))
    data, model = tmp_path / "survey.h5", tmp_path / "survey.safetensors"
    cc.Dataset(cc.Measurements(csi), packets.positions).save(data)
    cli("fit", data, "-o", model, "--method", "fingerprint", "--anchors", 0.5, "--hold-out", 0.2)
    result = json.loads(cli("evaluate", model, data, "--hold-out", 0.2, "--json").out)
    assert (result["scored"], result["scored_in_training"]) == (40, 0)
    assert result["scores"]["median_m"] > 3
