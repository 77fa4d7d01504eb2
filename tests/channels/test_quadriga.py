"""The bridge. With Octave alone, a stand-in plays QuaDRiGa; with QUADRIGA_PATH, QuaDRiGa itself runs too."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec

import numpy as np
import psutil
import pytest

from channelchart.channels import simulate
from channelchart.channels.quadriga import generator, installation
from channelchart.scenario import load_scenario
from channelchart.support.errors import InputError

needs_octave = pytest.mark.skipif(
    not (installation.octave_command() and find_spec("oct2py")), reason="needs Octave and oct2py"
)
needs_quadriga = pytest.mark.skipif(not os.environ.get("QUADRIGA_PATH"), reason="QUADRIGA_PATH is not set")

FREE_SPACE = """
ranges = sqrt(sumsq(permute(points, [3 1 2]) - (site.offsets + site.position(:))', 2));
delays = ranges / 299792458;
gains = exp(-2i * pi * delays * site.carrier_hz) ./ ranges;
"""
CLEAN = {"radio.snr_db": np.inf, "radio.subcarriers": 3}
# Two users whose rows alternate and run backwards in time, one who is parked, one seen once, and a static user.
AWKWARD = {
    "kind": "points",
    "points_m": [[200 + 3 * k, 50 * (k % 2)] for k in range(40)] + [[300, 9]] * 5 + [[310, 0], [320, 0]],
    "times_s": [*range(45, 0, -1), 0, None],
    "user": [0, 1] * 20 + [2] * 5 + [3, -1],
}


@pytest.fixture
def stand_in(tmp_path):
    """Makes a quadriga_src whose function of this body shadows the bridge's own; its path is awkward on purpose."""

    def make(body):
        source = tmp_path / 'it\'s; "here"' / "quadriga_src"
        for folder in ("@qd_builder", "config"):
            (source / folder).mkdir(parents=True)
        (source / "config" / "BERLIN_UMa_LOS.conf").touch()
        header = "function [gains, delays] = channelchart_paths(site, points, starts, seeds)"
        (source / "channelchart_paths.m").write_text(f"{header}\n{body}\nend\n")
        return source

    return make


def octaves():
    return [child for child in psutil.Process().children(recursive=True) if "octave" in child.name()]


def test_everything_that_is_missing_is_named(monkeypatch):
    monkeypatch.delenv("QUADRIGA_PATH", raising=False)
    monkeypatch.setenv("OCTAVE_EXECUTABLE", "no-such-octave")
    monkeypatch.setattr(installation, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"apt install octave.*channelchart\[quadriga\].*QUADRIGA_PATH"):
        simulate("quadriga-los")


def test_the_octave_command_may_hold_spaces_or_arguments(tmp_path, monkeypatch):
    (program := tmp_path / "my octave").touch(0o755)
    for named, arguments in ((str(program), []), (f"'{program}' run 'a b'", ["run", "a b"])):
        monkeypatch.setenv("OCTAVE_EXECUTABLE", named)
        assert installation.octave_command() == [str(program), *arguments]
    monkeypatch.setenv("OCTAVE_EXECUTABLE", "'octave")
    with pytest.raises(InputError, match=r"OCTAVE_EXECUTABLE.*No closing quotation"):
        installation.octave_command()


@needs_octave
def test_octave_runs_behind_a_wrapper_and_ends_with_it(stand_in, monkeypatch):
    wrapper = ["sh", "-c", 'WORD=wrapped "$@"; exit', "sh", *installation.octave_command()]
    monkeypatch.setenv("OCTAVE_EXECUTABLE", shlex.join(wrapper))
    source = stand_in("error('%s %d', getenv('WORD'), getpid);")
    with pytest.raises(InputError, match=r"wrapped \d+") as caught:
        simulate("quadriga-los", 0, {"channel.quadriga_path": source, "tracks": [], "users.count": 2}, workers=1)
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(re.findall(r"wrapped (\d+)", str(caught.value))[0])).status() == "zombie"


@needs_octave
def test_an_argument_that_octave_refuses_is_reported(stand_in, monkeypatch):
    monkeypatch.setenv("OCTAVE_EXECUTABLE", shlex.join([*installation.octave_command(), "--no-such-option"]))
    with pytest.raises(InputError, match="--no-such-option"):
        simulate("quadriga-los", 0, {"channel.quadriga_path": stand_in("")}, workers=1)


@needs_octave
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("3GPP_38.901_UMi_NLOS_O2I", "3GPP_38.901"),
        ("mmMAGIC_UMi_LOS_O2I", "mmMAGIC"),
        ("3GPP_38.901_UMi_NLOS", None),
        ("3GPP_3D_UMa_LOS_O2I", None),
    ],
)
def test_indoor_users_get_buildings_that_stay_with_the_site(stand_in, name, model):
    (source := stand_in("")).joinpath("config", f"{name}.conf").touch()
    overrides = {"channel.generator": "quadriga", "channel.quadriga_path": source, "channel.environment": name.lower()}
    scenario = load_scenario("four-cells", overrides | {"site_seed": 5, "tracks": [], "users.count": 2})
    today, tomorrow = (generator.Quadriga.set_up(scenario, seed, 1).sites for seed in (0, 1))
    assert [site["seed"] for site in today] == [site["seed"] for site in tomorrow]
    buildings = [site.get("buildings", {}) for site in today + tomorrow]
    assert buildings == [buildings[0]] * 8
    assert buildings[0].get("model") == model


@needs_octave
def test_a_wrong_folder_or_scenario_is_named(stand_in):
    source = stand_in("")
    with pytest.raises(InputError, match="Did you mean 'berlin_uma_los'"):
        simulate("quadriga-los", 0, {"channel.quadriga_path": source.parent, "channel.environment": "berlin_uma_lso"})
    with pytest.raises(InputError, match="as a name, not a table"):
        simulate("quadriga-los", 0, {"channel.quadriga_path": source, "channel.environment.paths": 3})
    with pytest.raises(InputError, match="folder named quadriga_src"):
        simulate("quadriga-los", 0, {"channel.quadriga_path": source.rename(source.with_name("other"))})


@needs_octave
def test_every_row_comes_back_in_its_place(stand_in, monkeypatch):
    monkeypatch.setattr(generator, "TRACK_ROWS", 32)
    arrays = [{"layout": "line", "antennas": 4, "position_m": [x, 7, 10]} for x in (-20, 700)]
    overrides = CLEAN | {"tracks": [AWKWARD], "users.count": 65, "arrays": arrays}
    data = simulate("quadriga-los", 0, overrides | {"channel.quadriga_path": stand_in(FREE_SPACE)}, workers=2)
    np.testing.assert_allclose(data.measurements.csi, simulate("vanilla-los", 0, overrides).measurements.csi, rtol=1e-5)
    assert data.provenance["generator"] == "quadriga"
    assert not octaves()


@needs_octave
@pytest.mark.parametrize(
    ("body", "message"), [("error('no such path');", "no such path"), ("kill(getpid, 9);", "died")]
)
def test_a_failure_in_octave_leaves_no_process_and_no_file(stand_in, cli, tmp_path, body, message):
    setting = f"channel.quadriga_path={stand_in(body)}"
    outcome = cli("simulate", "quadriga-los", "-o", tmp_path / "out" / "d.h5", "--workers", 1, "--set", setting)
    assert (outcome.code, message in outcome.err) == (2, True)
    assert not octaves()
    assert not list((tmp_path / "out").iterdir())


@needs_octave
def test_an_interrupt_leaves_no_process_and_no_file(stand_in, tmp_path):
    source = stand_in("fclose(fopen('busy', 'w')); pause(100);")
    (folder := tmp_path / "out").mkdir()
    command = [sys.executable, "-c", "from channelchart.cli.app import main; main()"]
    command += ["simulate", "quadriga-los", "-o", "d.h5", "--workers", "2"]
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"QUADRIGA_PATH": str(source)}) as process:
        while not (folder / "busy").exists() and process.poll() is None:
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 130
    assert workers
    assert not any(worker.is_running() for worker in workers)
    assert [path.name for path in folder.iterdir()] == ["busy"]


@needs_quadriga
def test_free_space_agrees_with_the_closed_form_for_turned_sector_arrays():
    overrides = CLEAN | {"tracks": [], "users.count": 4, "channel.environment": "freespace", "arrays.roll_deg": 5}
    overrides |= {"impairments.random_phase": False, "impairments.link_timing_offset_s": 0, "arrays.rows": 2}
    ours, theirs = (
        simulate("four-cells", 0, overrides | {"channel.generator": name}, workers=1).measurements.csi
        for name in ("vanilla", "quadriga")
    )
    np.testing.assert_allclose(theirs, ours * 0.1499 / (4 * np.pi), rtol=0.03)


@needs_quadriga
def test_workers_and_cuts_do_not_change_tracks(monkeypatch):
    overrides = CLEAN | {"tracks": [AWKWARD], "users.count": 47, "arrays.antennas": 2}
    whole = simulate("quadriga-los", 0, overrides, workers=1).measurements.csi
    monkeypatch.setattr(generator, "TRACK_ROWS", 30)
    cut = simulate("quadriga-los", 0, overrides, workers=2).measurements.csi
    np.testing.assert_allclose(cut[:-1], whole[:-1], atol=1e-3 * abs(whole).mean())
    np.testing.assert_allclose(whole[40], whole[44], rtol=1e-5)


@needs_quadriga
@pytest.mark.parametrize("consistency_m", [0, 20])
def test_chunks_share_their_maps_but_their_phases_only_with_consistency(monkeypatch, consistency_m):
    monkeypatch.setattr(generator, "STATIC_ROWS", 3)
    points = [[200, 0], [400, 100], [300, -300]]
    overrides = CLEAN | {
        "tracks": [{"kind": "points", "points_m": points * 2}],
        "users.count": 6,
        "radio.subcarriers": 256,
    }
    csi = simulate(
        "quadriga-nlos", 0, overrides | {"channel.spatial_consistency_m": consistency_m}, workers=2
    ).measurements.csi
    assert np.allclose(csi[:3], csi[3:], rtol=1e-4, atol=0) == bool(consistency_m)
    gains_db = 10 * np.log10(np.mean(abs(csi) ** 2, axis=(1, 2, 3)))
    np.testing.assert_allclose(gains_db[:3], gains_db[3:], atol=1)


@needs_quadriga
@pytest.mark.parametrize(
    ("name", "least_db", "most_db"),
    # TR 38.901 at 2 GHz: an outer wall takes 11.8 or 22.3 dB, a metre indoors 0.5 dB, and the scatter is 4.4 or 6.5 dB.
    [
        ("3GPP_38.901_UMa_LOS_O2I", 11.8, 41.3),
        ("3GPP_38.901_RMa_NLOS_O2I", 11.8, 21.2),
        ("mmMAGIC_UMi_LOS_O2I", 11.8, 60),
    ],
)
def test_a_building_takes_the_same_loss_in_every_call_and_at_every_array(monkeypatch, name, least_db, most_db):
    monkeypatch.setattr(generator, "STATIC_ROWS", 3)
    points = [[200, 0], [400, 100], [300, -300], [250, 200], [200, 0]]
    walk = {"kind": "points", "points_m": [[200 + k, 0] for k in range(4)], "times_s": [0, 1, 2, 3]}
    overrides = CLEAN | {
        "tracks": [{"kind": "points", "points_m": points}, walk],
        "users.count": 9,
        "arrays": [{"layout": "line", "antennas": 2, "position_m": [x, 7, 10]} for x in (-20, 700)],
        "channel.environment": name,
    }
    indoors = simulate("quadriga-los", 0, overrides, workers=1)
    monkeypatch.setattr(generator, "BUILDINGS", {})
    outdoors = simulate("quadriga-los", 0, overrides, workers=1)
    losses_db = 20 * np.log10(abs(outdoors.measurements.csi / indoors.measurements.csi)).mean(axis=(2, 3))
    assert least_db < losses_db.min() < losses_db.max() < most_db
    # mmMAGIC adds a little for each array's elevation.
    np.testing.assert_allclose(losses_db[:, 0], losses_db[:, 1], atol=0.5 if "mmMAGIC" in name else 1e-3)
    at_one_place = losses_db[(indoors.positions[:, 0] < 205)]
    assert len(at_one_place) == 6
    np.testing.assert_allclose(at_one_place - at_one_place[0], 0, atol=1e-2)
