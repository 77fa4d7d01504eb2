"""Captures with made-up values, written byte by byte in each tool's layout and read through csiread."""

import struct
import sys

import numpy as np
import pytest

from channelchart.importers import import_dataset
from channelchart.support.errors import InputError

pytest.importorskip("csiread")

SPACING_HZ = 312.5e3
HT20 = np.r_[-28:0, 1:29]
LEGACY = np.r_[-26:0, 1:27]


def mac(number):
    return bytes([2, 0, 0, 0, 0, number])


def frame(sender=1, sequence=0):
    return bytes(10) + mac(sender) + bytes(6) + struct.pack("<H", sequence << 4)


def whole(*shape, seed=0):
    """Complex integers that fit every card."""
    parts = np.random.default_rng(seed).integers(10, 100, (2, *shape))
    return parts[0] - 1j * parts[1]


def packed(numbers, bits):
    return sum((int(number) % 2**bits) << bits * place for place, number in enumerate(numbers))


def intel(csi, time_us=0, rssi=(40, 40, 40), order=(0, 1, 2), is_wide=False):
    """`csi` is (30, chains, streams); chain i is antenna order[i]."""
    _, chains, streams = csi.shape
    tones = [packed(np.ravel([(v.real, v.imag) for v in tone.flat]), 8) << 3 for tone in csi]
    size = 60 * chains * streams + 12
    values = packed(tones, 3 + 16 * chains * streams).to_bytes(size, "little")
    status = (time_us % 2**32, 0, 0, chains, streams, *rssi, -90, 30, packed(order, 2), size, 0x800 * is_wide)
    return intel_record(0xBB, struct.pack("<IHHBBBBBbBBHH", *status) + values)


def intel_record(code, body):
    return struct.pack(">HB", len(body) + 1, code) + body


def atheros(csi, order="<", rssi=(50, 40, 128), payload=b""):
    values = packed(np.ravel([(v.imag, v.real) for v in csi.flat]), 10).to_bytes(csi.size * 5 // 2, "little")
    status = (1000, len(values), 2437, 0, 0, 0, 0, *csi.shape, 50, *rssi, len(payload))
    body = struct.pack(f"{order}QHH11BH", *status) + values + payload
    return struct.pack(f"{order}H", len(body)) + body


def nexmon(tones, values, width_mhz=20, time_s=0.0, core=0, sequence=0, sender=1, rssi=-50):
    """A Raspberry Pi's packet. The other bins hold weak noise, and the carrier's a large number."""
    bins = np.random.default_rng(sequence).normal(size=(64 * width_mhz // 20, 2)) @ [20, 20j]
    bins[0], bins[tones] = 30_000, values
    chanspec = {20: 0xD024, 40: 0xD826, 80: 0xE02A}[width_mhz]
    header = struct.pack("<HbB6sHHHH", 0x1111, rssi, 0x80, mac(sender), sequence << 4, core, chanspec, 0x65)
    body = bytes(6) + b"NEXMON" + bytes(30) + header + bins.view(float).round().astype("<i2").tobytes()
    return struct.pack("<IIII", 1_700_000_000 + int(time_s), round(time_s % 1 * 1e6), len(body), len(body)) + body


PCAP = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 2**16, 1)


def esp32(bins, secondary=0, time_us=0, is_espressif=False):
    numbers = [str(int(part)) for value in bins for part in (value.imag, value.real)]
    radio = f"02:00:00:00:00:01,-60,11,1,0,0,1,1,0,0,0,0,-93,0,6,{secondary},{time_us},0,101,0"
    if is_espressif:
        return f'CSI_DATA,7,{radio},128,0,"[{",".join(numbers)}]"\n'.encode()
    return f"CSI_DATA,AP,{radio},0,80.3,128,[{' '.join(numbers)} ]\n".encode()


def picoscenes(device, values, tones, antennas, selection=0, packet_format=1):
    def segment(name, version, body):
        content = bytes([len(name) + 1]) + name + b"\0" + struct.pack("<H", version) + body
        return struct.pack("<I", len(content)) + content

    basic = struct.pack("<HQhBHH4B5b", device, 10**6, 2437, 1, 20, 800, 0, 1, 0, antennas, -92, 42, 38, 40, 0)
    info = (device, packet_format, 20, 2437 * 10**6, 20 * 10**6, 312_500, tones, 1, antennas, 0, 1, selection, 0)
    csi = struct.pack("<HbHQQIH3BHBhI", *info, len(values)) + values
    body = struct.pack("<IHB", 0x20150315, 1, 2) + segment(b"RxSBasic", 1, basic) + segment(b"CSI", 3, csi)
    body += frame(3) + bytes(16)
    return struct.pack("<I", len(body)) + body


@pytest.fixture
def write(tmp_path):
    def capture(name, *records):
        (tmp_path / name).write_bytes(b"".join(records))
        return tmp_path / name

    return capture


def at_level(csi, level_dbm):
    """(antennas, subcarriers), with a mean power of that level on all antennas together."""
    return csi * np.sqrt(10 ** (level_dbm / 10) / np.mean(np.abs(csi) ** 2, axis=-1).sum())


def tones_of(measurements, carrier_hz):
    return ((measurements.frequencies_hz - carrier_hz) / SPACING_HZ).round().astype(int)


def path_response(tones):
    return 1000 * np.exp(-0.2j * tones)


def test_intel_is_scaled_to_its_rssi_and_sorted_by_antenna(write):
    csi = whole(30, 3, 1)
    path = write("a.dat", intel(csi, 0, order=(2, 0, 1)), intel(csi, 1000, rssi=(30, 30, 30)))
    found = import_dataset(path, carrier_hz=5.32e9, bandwidth_hz=20e6).measurements
    total_dbm = 40 + 10 * np.log10(3) - 44 - 30
    np.testing.assert_allclose(found.csi[0, 0], at_level(csi[:, [1, 2, 0], 0].T, total_dbm), rtol=1e-5)
    np.testing.assert_allclose(found.csi[1, 0], at_level(csi[..., 0].T, total_dbm - 10), rtol=1e-5)
    assert tones_of(found, 5.32e9)[[0, 1, 13, 14, 15, 16, 28, 29]].tolist() == [-28, -26, -2, -1, 1, 3, 27, 28]


def test_a_clock_that_wraps_keeps_counting(write):
    path = write("a.dat", *(intel(whole(30, 1, 1), 2**32 - 1500 + 1000 * n) for n in range(4)))
    np.testing.assert_allclose(np.diff(import_dataset(path).measurements.timestamps_s), 1e-3, rtol=1e-6)


def test_a_clock_that_stands_still_gives_no_times(write):
    found = import_dataset(write("a.dat", *[intel(whole(30, 1, 1), 4)] * 3)).measurements
    assert np.isnan(found.timestamps_s).all()


def test_packets_of_another_width_and_a_cut_end_are_left_out_with_a_note(write):
    narrow, wide = (intel(whole(30, 2, 1), is_wide=is_wide) for is_wide in (False, True))
    data = import_dataset(write("a.dat", wide, narrow, wide, wide[:50]), carrier_hz=5.31e9)
    assert tones_of(data.measurements, 5.31e9).tolist() == list(range(-58, 59, 4)) and len(data) == 2
    assert "1 packets of another" in data.provenance["import_notes"]
    assert "number 4, is cut short" in data.provenance["import_notes"]


def test_one_stream_is_kept(write):
    csi = whole(30, 2, 2)
    path = write("a.dat", intel(csi), intel(whole(30, 2, 1)))
    found = import_dataset(path, stream=1).measurements.csi
    assert len(found) == 1
    np.testing.assert_allclose(found[0, 0] / csi[..., 1].T, abs(found[0, 0, 0, 0] / csi[0, 0, 1]), rtol=1e-5)
    with pytest.raises(InputError, match="another --stream"):
        import_dataset(path, stream=2)


@pytest.mark.parametrize("order", "<>")
def test_atheros_chains_have_their_own_levels(write, order):
    csi = whole(56, 2, 1)
    found = import_dataset(write("a.dat", atheros(csi, order, payload=frame(9) + bytes(5000)))).measurements
    for antenna, level_dbm in enumerate((-45, -55)):
        np.testing.assert_allclose(found.csi[0, 0, antenna], at_level(csi[:, antenna].T, level_dbm)[0], rtol=1e-5)
    assert tones_of(found, 2437e6).tolist() == HT20.tolist()


def test_nexmon_cores_are_antennas_and_transmitters_are_tracks(write):
    packets = [
        nexmon(HT20, (core + 1) * path_response(HT20), time_s=n / 10, core=core, sequence=n, sender=n % 2)
        for n in range(4)
        for core in (0, 1)
    ]
    path = write("a.pcap", PCAP, *packets)
    found = import_dataset(path).measurements
    tones = tones_of(found, 5180e6)
    assert tones.tolist() == [tone for tone in LEGACY if abs(tone) not in (7, 21)]
    np.testing.assert_allclose(found.csi[3, 0], at_level(np.outer([1, 2], path_response(tones)), -50), rtol=2e-3)
    assert found.track.tolist() == [0, 1, 0, 1]
    np.testing.assert_allclose(found.timestamps_s - 1.7e9, [0, 0.1, 0.2, 0.3], atol=1e-6)
    assert len(import_dataset(path, transmitter="02-00-00-00-00-01")) == 2


VHT80 = np.r_[-122:-1, 2:123]


@pytest.mark.parametrize(
    ("filled", "count", "is_rotated"),
    [
        (LEGACY - 96, 48, False),
        (LEGACY + 32, 48, False),
        (np.r_[-58:-1, 2:59] + 64, 108, False),
        (np.r_[LEGACY - 96, LEGACY - 32], 98, False),
        (np.r_[LEGACY - 96, LEGACY - 32, LEGACY + 32, LEGACY + 96], 200, True),
        (VHT80, 234, True),
        (VHT80, 234, False),
    ],
    ids=["20 MHz", "another 20", "40 MHz", "20 twice", "20 four times", "80 MHz", "80 already turned back"],
)
def test_nexmon_keeps_the_subcarriers_that_the_frames_fill(write, filled, count, is_rotated):
    values = path_response(filled) * np.where(is_rotated & (filled < -64), -1, 1)
    path = write("a.pcap", PCAP, *(nexmon(filled, values, 80, time_s=n, sequence=n) for n in range(5)))
    found = import_dataset(path).measurements
    tones = tones_of(found, 5210e6)
    assert found.csi.shape == (5, 1, 1, count) and np.isin(tones, filled).all()
    np.testing.assert_allclose(found.csi[0, 0], at_level(path_response(tones)[None], -50), rtol=2e-3)


@pytest.mark.parametrize(("secondary", "is_espressif"), [(0, False), (0, True), (1, False), (2, True)])
def test_esp32_subcarriers_ascend_without_their_nulls(write, secondary, is_espressif):
    ascending = whole(64)
    line = esp32(ascending if secondary else np.fft.ifftshift(ascending), secondary, is_espressif=is_espressif)
    data = import_dataset(write("log.csv", b"I (310) boot: \xe2\x9c\x93\n", line, line[:200] + b"\n"))
    tones = tones_of(data.measurements, 2437e6)
    assert tones.tolist() == [tone for tone in LEGACY if tone != 1 or secondary or is_espressif]
    np.testing.assert_allclose(data.measurements.csi[0, 0], at_level(ascending[None, tones + 32], -60), rtol=1e-5)
    assert "1 packets cannot be read" in data.provenance["import_notes"]


def test_picoscenes_sorts_the_antennas_of_an_intel_5300(write):
    csi = whole(30, 2, 1)
    path = write("a.csi", picoscenes(0x5300, intel(csi)[23:], 30, 2, selection=0b0001))
    found = import_dataset(path).measurements
    np.testing.assert_allclose(found.csi[0, 0], at_level(csi[:, ::-1, 0].T, -50), rtol=1e-5)
    assert tones_of(found, 2437e6)[[0, 14, 29]].tolist() == [-28, -1, 28]


def test_picoscenes_leaves_out_the_pilots_of_an_ax200(write):
    values = np.where(np.isin(abs(HT20), (7, 21)), 77, path_response(HT20)).view(float).round().astype("<i2").tobytes()
    found = import_dataset(write("a.csi", picoscenes(0x2000, values, 56, 1))).measurements
    expected = at_level(path_response(tones_of(found, 2437e6))[None], -50)
    np.testing.assert_allclose(found.csi[0, 0], expected, rtol=2e-3)
    assert found.csi.shape[-1] >= 49
    with pytest.raises(InputError, match="PicoScenes toolbox"):
        import_dataset(write("a.csi", picoscenes(0x2000, values[:208], 52, 1, packet_format=0)))


def pcap_of(write, name, numbers, late_s=0.0):
    """Packet n arrives at n / 10 s, with a level that tells its number."""
    packets = (nexmon(HT20, 1000, time_s=n / 10 + late_s, sequence=n, rssi=-40 - n) for n in numbers)
    return write(name, PCAP, *packets)


def packet_numbers(found):
    return np.nan_to_num(-40 - 20 * np.log10(abs(found.csi[:, :, 0, 0])), nan=-1).round().T.tolist()


def test_receivers_that_overlap_in_time_become_arrays(write):
    files = [pcap_of(write, "north.pcap", [0, 1, 2, 4, 5]), pcap_of(write, "south.pcap", [1, 2, 3, 4, 6], 0.01)]
    found = import_dataset(files).measurements
    assert packet_numbers(found) == [[0, 1, 2, -1, 4, 5, -1], [-1, 1, 2, 3, 4, -1, 6]]
    assert import_dataset(files, join="runs").measurements.csi.shape[:2] == (10, 1)


def test_captures_one_after_another_are_runs_with_a_position_each(write, text):
    files = [pcap_of(write, "a.pcap", [0, 1]), pcap_of(write, "b.pcap", [10, 11, 12])]
    data = import_dataset([*files, text("x,y\n1,1\n5,2\n")])
    assert data.measurements.track.tolist() == [0, 0, 1, 1, 1] and data.positions[:, 0].tolist() == [1, 1, 5, 5, 5]
    with pytest.raises(InputError, match="no packets of one transmitter at the same time"):
        import_dataset(files, join="receivers")


def test_receivers_with_clocks_of_their_own_are_joined_by_sequence_numbers(write):
    def capture(name, numbers, start_us):
        frames = (intel_record(0xC1, frame(1, n)) for n in numbers)
        packets = (intel(np.ones((30, 1, 1)), start_us + 1000 * n, rssi=(34 - n, 0, 0)) for n in numbers)
        return write(name, *map(bytes.__add__, frames, packets, strict=True))

    files = [capture("a.dat", range(8), 5000), capture("b.dat", range(2, 9), 2**32 - 4500)]
    with pytest.raises(InputError, match="--join runs, or --join receivers"):
        import_dataset(files)
    found = import_dataset(files, join="receivers").measurements
    assert packet_numbers(found) == [[*range(8), -1], [-1, -1, *range(2, 9)]]


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.pcap", b"\n\r\r\n" + bytes(40), {}, "editcap"),
        ("a.pcap", PCAP, {}, "no whole packets"),
        ("a.dat", intel(whole(30, 1, 1)) + bytes(9), {}, "record 2 is damaged"),
        ("a.dat", intel(whole(30, 1, 1)), {"transmitter": "02"}, "names none"),
        ("a.dat", intel(whole(30, 1, 1)), {"axes": "sample"}, "no use for this --axes"),
        ("a.csv", b'CSI_DATA,7,1a:00:00:00:00:00,-23,11,"[0,0]"\n', {}, "ESP32-C5"),
    ],
    ids=range(6),
)
def test_mistakes_name_their_cause(write, name, content, options, cause):
    with pytest.raises(InputError, match=cause):
        import_dataset(write(name, content), **options)


def test_the_extra_is_named_where_csiread_is_missing(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "csiread", None)
    with pytest.raises(InputError, match=r"channelchart\[captures\]"):
        import_dataset(write("a.dat", intel(whole(30, 1, 1))))
