import contextlib
import json
import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from channelchart.importers import import_dataset, import_to_file
from channelchart.support.errors import InputError


def test_dichasus_is_shifted_calibrated_and_arranged(dichasus):
    path, csi, _ = dichasus
    data = import_dataset(path)
    found = data.measurements
    np.testing.assert_allclose(found.csi, csi, atol=1e-5)
    assert found.timestamps_s.tolist() == [0, 1, 0.5, 1.5, 2, 2.5]
    assert data.positions[:, 0].tolist() == list(range(6))
    assert found.frequencies_hz[[0, 16, 31]].tolist() == [984e6, 1e9, 1015e6]
    assert found.shared_clock and not found.track.any()
    # Seen from +y, the left is +x.
    np.testing.assert_allclose(found.antenna_positions_m[0, [0, 3]], [[1.05, 2, 3.1], [0.95, 2, 2.9]])


def test_dichasus_without_its_json_files_says_so(dichasus):
    data = import_dataset(dichasus[0], spec="none", offsets="none")
    assert data.measurements.csi.shape == (6, 1, 8, 32)
    assert not data.measurements.shared_clock
    assert "uncalibrated" in data.provenance["import_notes"]


def test_files_join_as_tracks_and_thin_out_across_their_seam(dichasus, writer, tmp_path):
    path, csi, records = dichasus
    other = writer.write(tmp_path / "other.tfrecords", records)
    with pytest.raises(InputError, match="differ in calibration"):
        import_dataset([path, other])
    found = import_dataset([path, other], every=4, offsets=tmp_path / "reftx-offsets-run.json").measurements
    np.testing.assert_allclose(found.csi, csi[[0, 4, 2]], atol=1e-5)
    assert found.track.tolist() == [0, 0, 1]


def test_a_companion_file_is_never_overwritten(dichasus, tmp_path):
    with pytest.raises(InputError, match="also an input"):
        import_to_file(dichasus[0], tmp_path / "spec.json", force=True)


@pytest.fixture
def espargos(tmp_path, writer, random_csi):
    csi, rssi = random_csi(6, 2, 2, 2, 53), np.linspace(-70, -40, 8, dtype=np.float32).reshape(2, 2, 2)
    records = [
        {
            "csi": np.fft.fftshift(h / 10 ** (rssi[..., None] / 20), -1),
            "rssi": rssi,
            "pos": np.array([n, 0.0, 1]),
            "time": np.array(1.73e9 + n / 1000),
            "mac": bytes([10, 238, 245, 0, 0, 7 - n % 2]),
        }
        for n, h in enumerate(csi)
    ]
    return writer.write(tmp_path / "wifi.tfrecords", records), csi.reshape(6, 2, 4, 53)


def test_espargos_is_scaled_shifted_and_split_by_transmitter(espargos):
    path, csi = espargos
    found = import_dataset(path, carrier_hz=2.472e9).measurements
    np.testing.assert_allclose(found.csi, csi, rtol=1e-5)
    assert found.track.tolist() == [0, 1] * 3
    assert found.timestamps_s.tolist() == [1.73e9 + n / 1000 for n in range(6)]
    assert found.frequencies_hz[[26, 27]].tolist() == [2.472e9, 2.472e9 + 312.5e3]


def test_one_espargos_transmitter_can_be_kept(espargos):
    path, csi = espargos
    np.testing.assert_allclose(import_dataset(path, transmitter="0A:EE:F5:00:00:06").measurements.csi, csi[1::2], 1e-5)
    with pytest.raises(InputError, match="Choose from: 0a:ee:f5:00:00:06, 0a"):
        import_dataset(path, transmitter="ff")


def write_espargos(folder, writer, stored, **metadata):
    records = [
        {"csi": h, "rssi": np.zeros(h.shape[:3], np.float32), "time": np.array(1.0 * n)}
        for n, h in enumerate(stored.astype(np.complex64))
    ]
    (folder / "metadata.json").write_text(json.dumps({"antennas": [{}] * stored.shape[1]} | metadata))
    return writer.write(folder / "wifi.tfrecords", records)


@pytest.mark.parametrize(("in_time", "across"), [(False, False), (False, True), (True, False), (True, True)])
def test_espargos_metadata_says_what_is_synchronised(tmp_path, writer, random_csi, in_time, across):
    gains, delays_taps = random_csi(3, 2, 2, 2, 1), np.random.default_rng(0).uniform(-3, 3, (3, 2, 2, 2, 1))
    csi = gains * np.exp(-2j * np.pi * np.arange(-58, 59) * delays_taps / 117)
    metadata = {"time-synchronization": in_time, "synchronization-across-arrays": across}
    found = import_dataset(write_espargos(tmp_path, writer, np.fft.ifftshift(csi, -1), **metadata)).measurements
    assert found.shared_clock == (in_time and across)
    np.testing.assert_allclose(found.csi.reshape(csi.shape) / (csi if in_time else gains), 1, atol=0.02)


@pytest.mark.parametrize(("count", "stored_by"), [(117, np.fft.ifftshift), (53, np.fft.fftshift)])
def test_espargos_subcarriers_are_shifted_as_its_authors_shift_them(tmp_path, writer, random_csi, count, stored_by):
    csi = random_csi(4, 1, 2, 4, count)  # It has no continuity that could decide.
    found = import_dataset(write_espargos(tmp_path, writer, stored_by(csi, -1))).measurements
    np.testing.assert_array_equal(found.csi, csi.reshape(4, 1, 8, count))


@pytest.mark.parametrize("is_listed", [False, True])
def test_one_offsets_file_serves_a_whole_dichasus_dataset(dichasus, writer, tmp_path, is_listed):
    _, csi, records = dichasus
    offsets = (tmp_path / "reftx-offsets-run.json").rename(tmp_path / "reftx-offsets-dichasus-015x.json")
    files = [writer.write(tmp_path / f"dichasus-{number}.tfrecords", records) for number in ("0152", "0153")]
    found = import_dataset(files + [offsets] * is_listed).measurements
    np.testing.assert_allclose(found.csi, np.concatenate([csi, csi]), atol=1e-5)
    assert found.shared_clock
    assert not import_dataset(writer.write(tmp_path / "dichasus-0162.tfrecords", records)).measurements.shared_clock


def test_a_band_that_is_already_ascending_is_not_shifted_on_trust(tmp_path, writer, random_csi):
    csi = np.fft.fft(random_csi(8, 1, 2, 4, 4), 234)[..., :117].astype(np.complex64)

    def write(bands):
        records = [{"csi": h, "rssi": np.zeros((1, 2, 4), np.float32), "time": np.array(0.0)} for h in bands]
        return writer.write(tmp_path / "wifi.tfrecords", records)

    with pytest.raises(InputError, match="--subcarrier-order"):
        import_dataset(write(csi))
    for data in (
        import_dataset(write(csi), subcarrier_order="ascending"),
        import_dataset(write(np.fft.fftshift(csi, -1))),
    ):
        np.testing.assert_array_equal(data.measurements.csi, csi.reshape(8, 1, 8, 117))


@pytest.mark.parametrize("lost_bytes", [1, 4, 100, -5])
def test_a_last_record_cut_short_is_named(dichasus, tmp_path, lost_bytes):
    whole = dichasus[0].read_bytes()
    dichasus[0].write_bytes(whole[:-lost_bytes] if lost_bytes > 0 else whole[: len(whole) * 5 // 6 - lost_bytes])
    with pytest.raises(InputError, match=f"record 6 is cut short.* {len(whole) * 5 // 6} bytes"):
        import_to_file(dichasus[0], tmp_path / "out.h5")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"csi": np.zeros((8, 16, 2), np.float32)}, r"record 4 has `csi` of shape \(8, 16, 2\), not \(8, 32, 2\)"),
        ({"csi": np.zeros((8, 32, 2), np.complex64)}, "record 4 has `csi` of the unexpected type"),
        ({"time": b"noon"}, "record 4 has a `time` that is not a whole numeric tensor"),
        ({"pos-tachy": np.zeros(5)}, "record 4 has `pos-tachy` of shape"),
    ],
)
def test_a_record_unlike_the_others_is_named_and_the_old_output_stays(dichasus, writer, tmp_path, change, cause):
    path, _, records = dichasus
    records[3] |= change
    (output := tmp_path / "out.h5").write_text("old")
    with pytest.raises(InputError, match=cause):
        import_to_file(writer.write(path, records), output, force=True)
    assert output.read_text() == "old"
    assert not list(tmp_path.glob(".*"))


def test_every_flipped_byte_is_noticed(dichasus):
    path, whole = dichasus[0], dichasus[0].read_bytes()
    for at in [*range(20), *range(20, len(whole), 331), len(whole) - 1]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        with pytest.raises(InputError, match="damaged"):
            import_dataset(path)


def test_a_header_that_asks_for_terabytes_is_refused(tmp_path, writer):
    (path := tmp_path / "huge.tfrecords").write_bytes(writer.checked(struct.pack("<Q", 2**50)) + bytes(99))
    with pytest.raises(InputError, match="record 1 is cut short"):
        import_dataset(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("spec.json", "{", "Invalid JSON"),
        ("spec.json", {"antennas": [{"assignments": [[0, 8]]}]}, "antennas 0 to 7"),
        ("spec.json", {"antennas": [{"assignments": [[0, 1]]}, {"assignments": [[2]]}]}, "of one size"),
        ("spec.json", {"antennas": [{"location": [0, "a", 0]}]}, "antennas.0.location.1"),
        ("reftx-offsets-run.json", {"sto": [0], "cpo": [0]}, "each of 8 antennas"),
    ],
)
def test_a_wrong_json_file_is_named(dichasus, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        import_dataset(dichasus[0])


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=st.lists(st.tuples(st.integers(0, 149), st.integers(0, 255)), min_size=1, max_size=3))
def test_any_message_with_a_valid_checksum_imports_or_is_an_input_error(tmp_path, writer, edits):
    features = {"csi": np.ones((2, 4, 2), np.float32), "pos-tachy": np.ones(3), "time": 1.0}
    payload = bytearray(writer.example(features))
    for at, value in edits:
        payload[at % len(payload)] = value
    with contextlib.suppress(InputError):
        assert len(import_dataset(writer.write(tmp_path / "fuzz.tfrecords", [bytes(payload), features]))) == 2
