import tracemalloc
from itertools import islice
from multiprocessing import active_children

import numpy as np
import pytest

from channelchart.channels import links, simulate, simulate_blocks, simulation, stored_scenario
from channelchart.channels.vanilla import Vanilla
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS
from channelchart.scenario import load_scenario
from channelchart.support.errors import InputError
from channelchart.support.limits import keep_freed_memory

WALKERS = [{"kind": "random-walk", "users": 3, "samples": 8, "speed_mps": 1, "interval_s": 1}]
WIDE = {"radio.subcarriers": 5, "radio.bandwidth_hz": 50e6}
CASES = [
    ("vanilla-los", WIDE),
    ("berlin-los", {}),
    ("berlin-nlos", {"arrays.antennas": 7, **WIDE}),
    ("four-cells", {"arrays.rows": 2, **WIDE}),
    ("ceiling", {"channel.spatial_consistency_m": 0, **WIDE}),
]


@pytest.mark.parametrize(("name", "overrides"), [*CASES, ("office", WIDE)])
def test_chunks_and_workers_change_no_bit(name, overrides):
    scenario = load_scenario(name, {"users.count": 28, "tracks": WALKERS, **overrides})
    whole = simulate(scenario, 3, workers=1)
    for chunk_size, workers in ((1, 1), (5, 3), (27, 2)):
        cut = simulate(scenario, 3, chunk_size=chunk_size, workers=workers)
        np.testing.assert_array_equal(cut.measurements.csi, whole.measurements.csi)
        np.testing.assert_array_equal(cut.measurements.anchors.index, whole.measurements.anchors.index)
        np.testing.assert_array_equal(cut.line_of_sight, whole.line_of_sight)


@pytest.mark.parametrize(("name", "overrides"), CASES[2:4])
def test_processes_change_no_bit_and_end_with_the_simulation(monkeypatch, name, overrides):
    monkeypatch.setattr(links, "SECONDS_FOR_PROCESSES", 0)
    overrides = {"users.count": 80, "tracks": WALKERS, "radio.snr_over": "link", **overrides}
    scenario, others = load_scenario(name, overrides), set(active_children())
    blocks = simulate_blocks(scenario, chunk_size=4, workers=2)
    csi = np.concatenate([block.measurements.csi for block in islice(blocks, 6)])
    assert len(set(active_children()) - others) == 2
    blocks.close()
    assert set(active_children()) == others
    np.testing.assert_array_equal(csi, simulate(scenario, workers=1).measurements.csi[:24])


@pytest.mark.parametrize("bandwidth_hz", [1e6, 400e6])
def test_vanilla_is_the_closed_form_even_past_the_resolved_delay(bandwidth_hz):
    overrides = {"users.count": 300, "radio.snr_db": np.inf, "radio.subcarriers": 4, "radio.bandwidth_hz": bandwidth_hz}
    data = simulate("vanilla-los", overrides=overrides)
    measured = data.measurements
    ranges = np.linalg.norm(data.positions[:, None] - measured.antenna_positions_m[0], axis=-1)[:, None, :, None]
    expected = np.exp(-2j * np.pi * ranges * measured.frequencies_hz / SPEED_OF_LIGHT_MPS) / ranges
    np.testing.assert_allclose(measured.csi, expected, rtol=1e-5)
    assert measured.frequencies_hz.mean() == 2e9


def test_a_sector_array_hears_best_where_it_faces():
    def gain_db(azimuth_deg, downtilt_deg):
        overrides = {"tracks": [{"kind": "points", "points_m": [[0, 100, -90]]}], "users.count": 1}
        overrides |= {"radio.snr_db": np.inf, "arrays.element": "sector", "arrays.antennas": 1}
        overrides |= {"arrays.azimuth_deg": azimuth_deg, "arrays.downtilt_deg": downtilt_deg}
        return 20 * np.log10(abs(simulate("vanilla-los", 0, overrides).measurements.csi.item()) * 100 * 2**0.5)

    assert [gain_db(90, 45), gain_db(90, 12.5), gain_db(-90, 0)] == pytest.approx([8, 5, -22], abs=1e-3)


def test_a_dataset_describes_its_site():
    data = simulate("vanilla-los", seed=5)
    measured = data.measurements
    assert (measured.max_speed_mps, measured.user_height_m, measured.shared_clock) == (5, 1.5, True)
    assert len(measured.anchors) == 205
    np.testing.assert_array_equal(measured.anchors.positions_m, data.positions[measured.anchors.index])
    assert [data.provenance[key] for key in ("scenario_name", "generator", "seed")] == ["vanilla-los", "vanilla", 5]


def test_the_seed_moves_the_users_and_the_snr_does_not():
    first, louder = (simulate("vanilla-los", 1, {"radio.snr_db": snr}) for snr in (0, 30))
    np.testing.assert_array_equal(first.positions, louder.positions)
    assert (first.positions[300:, 0] != simulate("vanilla-los", 2).positions[300:, 0]).all()


def test_a_stored_scenario_cannot_name_files_or_code():
    provenance = simulate("vanilla-los", 0, {"users.count": 2, "channel.quadriga_path": "mine"}).provenance
    assert "quadriga_path" not in provenance["scenario"]
    text = provenance["scenario"].replace('"generator"', '"quadriga_path": "theirs", "generator"')
    assert stored_scenario({"scenario": text, "seed": 0})[0].channel.quadriga_path is None
    with pytest.raises(InputError, match="unknown key 'base'"):
        stored_scenario({"scenario": '{"base": "other.toml"}', "seed": 0})


def test_streaming_holds_far_less_than_the_csi(monkeypatch, tmp_path):
    monkeypatch.setattr(simulation, "SPOOL_IN_MEMORY_BYTES", 1000)
    scenario = load_scenario("vanilla-los", {"users.count": 4000, "radio.subcarriers": 64})
    keep_freed_memory()  # Its one untouched block is no memory in use, but tracemalloc would count it.
    tracemalloc.start()
    blocks = simulate_blocks(scenario, chunk_size=20, workers=2, scratch=tmp_path)
    total = sum(block.measurements.csi.nbytes for block in blocks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < total / 4


def test_only_a_scenario_with_walls_stores_a_floor_plan(caplog):
    assert simulate("hall-hole", 0, {"users.count": 2}).measurements.floor_plan is None
    data = simulate("office", 0, {"users.count": 8, "channel.generator": "vanilla"})
    assert data.measurements.floor_plan.equals(load_scenario("office").open_ground)
    assert "vanilla generator ignores walls" in caplog.text


class Shaded(Vanilla):
    name = "shaded"

    def line_of_sight(self, chunk, array):
        return self.users.positions_m[chunk, array % 2] > self.scenario.channel.options["edge_m"]


def test_a_package_adds_a_generator_whose_line_of_sight_is_stored(tmp_path, monkeypatch):
    (info := tmp_path / "shade-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shade\nVersion: 1.0")
    (info / "entry_points.txt").write_text(f"[channelchart.generators]\nshaded = {__name__}:Shaded\nodd = math:pi")
    overrides = {"users.count": 30, "tracks": [], "channel.generator": "shaded", "channel.options.edge_m": 8}
    with pytest.raises(InputError, match="Unknown generator 'shaded'"):
        load_scenario("hall", overrides)
    monkeypatch.syspath_prepend(tmp_path)
    data = simulate("hall", 0, overrides, chunk_size=7)
    np.testing.assert_array_equal(data.line_of_sight, data.positions[:, [0, 1, 0, 1]] > 8)
    with pytest.raises(InputError, match="subclass"):
        simulate("hall", 0, overrides | {"channel.generator": "odd"})


def test_a_site_seed_keeps_the_place_while_the_users_change():
    there = {"tracks": [{"kind": "points", "points_m": [[3, 4], [9, 9]]}], "users.count": 4, "radio.snr_db": np.inf}
    there |= {"impairments.random_phase": False, "impairments.user_timing_offset_s": 0}
    monday, tuesday, elsewhere = (
        simulate("hall", day, there | {"site_seed": n}) for day, n in ((1, 5), (2, 5), (1, 6))
    )
    np.testing.assert_array_equal(monday.measurements.csi[:2], tuesday.measurements.csi[:2])
    assert (monday.positions[2:, 0] != tuesday.positions[2:, 0]).all()
    np.testing.assert_array_equal(monday.positions, elsewhere.positions)
    assert (monday.measurements.csi != elsewhere.measurements.csi).all()
