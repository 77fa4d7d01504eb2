"""Runs the Python examples of the README and of every docs page, each page's in order."""

import re
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import savemat

import channelchart as cc

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if EXAMPLE.search(page.read_text())]


@pytest.fixture
def readers_own(tmp_path, monkeypatch, dichasus, random_csi):
    """The files and variables that the examples leave to the reader. `dichasus` writes run.tfrecords."""
    monkeypatch.chdir(tmp_path)
    savemat("channels.mat", {"H": random_csi(8, 100)})
    shutil.copy(ROOT / "tests/format_2/hall.h5", "hall.h5")
    shutil.copy(ROOT / "tests/format_2/hall.auto-surveyed.safetensors", "hall.safetensors")
    features = np.random.default_rng(0).normal(size=(220, 5))
    return {"cc": cc, "csi": random_csi(10, 1, 4, 2), "X": features[:200], "X_new": features[200:]}


@pytest.fixture
def simulators(monkeypatch, random_csi):
    """Stand-ins for Sionna RT and DeepMIMO, whose scenes are downloads, in the layouts that those return."""

    def devices(*position):
        return {"only": SimpleNamespace(position=np.array(position)[:, None], orientation=None)}

    panel = SimpleNamespace(num_ant=2, rotate=lambda wavelength, orientation: np.array([[0, 0], [-1, 1], [0, 0]]))
    places = {"receivers": devices(1, 2, 3), "transmitters": devices(0, 0, 9)}
    scene = SimpleNamespace(frequency=np.array([2e9]), wavelength=0.15, tx_array=panel, **places)
    paths = SimpleNamespace(cir=lambda **options: (random_csi(1, 1, 1, 2, 1, 1), np.full((1, 1, 1), 1e-7)))
    sionna_rt = SimpleNamespace(
        PathSolver=lambda: lambda scene: paths,
        subcarrier_frequencies=lambda count, spacing: spacing * (np.arange(count) - count // 2),
    )
    campus = SimpleNamespace(channel=random_csi(3, 1, 16, 16), rx_pos=np.eye(3), tx_pos=np.array([[0, 0, 5]]))
    campus.rt_params, campus.compute_channels = {"frequency": 3.5e9}, lambda given: setattr(campus, "ch_params", given)

    def parameters(bs_antenna, ofdm):
        return {"freq_domain": 1, "ofdm": ofdm, "bs_antenna": {"spacing": 0.5, "rotation": [0, 0, 0]} | bs_antenna}

    monkeypatch.setitem(sys.modules, "sionna.rt", sionna_rt)
    monkeypatch.setitem(
        sys.modules, "deepmimo", SimpleNamespace(load=lambda name: campus, ChannelParameters=parameters)
    )
    return {"scene": scene}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_of_a_page_run(page, readers_own, simulators, monkeypatch):
    runpy.run_path(ROOT / "tests/short_training.py")["shorten"](monkeypatch.setattr)
    names = readers_own | simulators | {"__name__": __name__}
    for example in EXAMPLE.findall(page.read_text()):
        exec(compile(example, str(page), "exec"), names)


def test_links_between_pages_and_to_the_source_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for target, heading in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if heading:
                titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert heading in {re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles}, (page, heading)
