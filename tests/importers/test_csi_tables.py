"""CSV files that hold the CSI itself."""

import numpy as np
import pytest

from channelchart.importers import import_dataset
from channelchart.support.errors import InputError

LEVELS_DBM = np.array([[-50, -71, np.nan], [-55, np.nan, np.nan], [np.nan, -64, -80], [-61, -60, -77]])


def table(columns, separator=","):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def numbered(pattern, values, numbers=None):
    return {pattern.format(n): column for n, column in zip(numbers or range(len(values.T)), values.T, strict=True)}


def levels_of(data):
    return 20 * np.log10(abs(data.measurements.csi[:, :, 0, 0]))


def rss_table(titles=("ap1", "ap2", "ap3"), not_heard=100, **others):
    cells = [[not_heard if np.isnan(level) else level for level in column] for column in LEVELS_DBM.T]
    return table(dict(zip(titles, cells, strict=True)) | others)


@pytest.mark.parametrize(
    "columns",
    [
        lambda h: numbered("amplitude_{}", abs(h)) | numbered("phase_{}", np.angle(h)),
        lambda h: numbered("Phase {} (deg)", np.angle(h, True)) | numbered("Amp {} (dB)", 20 * np.log10(abs(h))),
        lambda h: dict(sorted((numbered("sc{}_re", h.real) | numbered("sc{}_im", h.imag)).items())),
        lambda h: numbered("I{}", h.real) | numbered("Q{}", h.imag),
        lambda h: numbered("csi{}", h),
        lambda h: numbered("H{}", np.array([[f"{v.real}{v.imag:+}i" for v in row] for row in h])),
    ],
)
def test_a_column_for_each_subcarrier(text, random_csi, columns):
    csi = random_csi(6, 12).astype(complex)
    side = {"rssi": [-40] * 6, "Time (ms)": range(0, 600, 100), "x": range(6), "y": [2] * 6}
    data = import_dataset(text(table(columns(csi) | side)))
    np.testing.assert_allclose(data.measurements.csi[:, 0, 0], csi, rtol=1e-5)
    np.testing.assert_allclose(data.measurements.timestamps_s, np.arange(6) / 10)
    assert data.positions[:, 0].tolist() == list(range(6)) and "Not used: rssi" in data.provenance["import_notes"]


def test_titles_give_antennas_and_the_numbers_of_subcarriers(text, random_csi):
    csi, tones = random_csi(5, 2, 4), [-3, -1, 1, 2]
    columns = numbered("ant1_sub{}", csi[:, 0], tones) | numbered("ant2_sub{}", csi[:, 1], tones)
    found = import_dataset(text(table(columns)), carrier_hz=2e9, spacing_hz=1e6).measurements
    np.testing.assert_allclose(found.csi[:, 0], csi, rtol=1e-6)
    assert (found.frequencies_hz - 2e9).tolist() == [-3e6, -1e6, 1e6, 2e6]


def test_a_number_that_never_changes_needs_no_name(text, random_csi):
    amplitudes = abs(random_csi(5, 6))
    found = import_dataset(text(table(numbered("Sub {} RXTX 0/0", amplitudes)))).measurements
    np.testing.assert_allclose(found.csi[:, 0, 0], amplitudes, rtol=1e-6)


def test_a_table_without_a_header_needs_its_axes(tmp_path, random_csi):
    amplitudes = abs(random_csi(5, 2, 3))
    np.savetxt(tmp_path / "h.txt", amplitudes.reshape(5, 6))
    with pytest.raises(InputError, match="--axes"):
        import_dataset(tmp_path / "h.txt")
    found = import_dataset(tmp_path / "h.txt", axes="sample,antenna=2+subcarrier").measurements
    np.testing.assert_allclose(found.csi[:, 0], amplitudes, rtol=1e-6)


@pytest.mark.parametrize("not_heard", [100, 0, -100, -110, -200, "", "NaN"])
@pytest.mark.parametrize(
    "titles", [("WAP001", "WAP002", "WAP003"), "012", ("hall", "lab", "roof"), ("0a:11", "0b:2c", "fe:03")]
)
def test_a_column_for_each_receiver(text, titles, not_heard):
    data = import_dataset(
        text(rss_table(titles, not_heard, x=[-20, -21, -22, -23], y=[-15] * 4, count=[2, 1, 2, 3], note="abcd"))
    )
    np.testing.assert_allclose(levels_of(data), LEVELS_DBM, atol=1e-4)
    assert data.positions[:, 0].tolist() == [-20, -21, -22, -23]


def test_the_value_for_not_heard_and_the_columns_can_be_given(text):
    path = text(rss_table(not_heard=-83, east=range(4), north=[1] * 4))
    data = import_dataset(path, csi="ap1,ap3", not_heard=-83, positions="east,north")
    np.testing.assert_allclose(levels_of(data), LEVELS_DBM[:, [0, 2]], atol=1e-4)
    assert data.positions[3].tolist() == [3, 1]
    assert np.isfinite(levels_of(import_dataset(text(rss_table(not_heard=-100)), not_heard="none"))).all()


def test_levels_above_zero_are_known_by_their_titles(text):
    data = import_dataset(text("rssi_1,rssi_2\n31,40\n35,38\n"))
    np.testing.assert_allclose(levels_of(data), [[31, 40], [35, 38]], atol=1e-4)


def test_floors_give_heights(text):
    columns = {"X": range(4), "Y": [1] * 4, "Floor": [0, 0, 1, 2]}
    assert import_dataset(text(rss_table(**columns))).positions[:, 2].tolist() == [0, 0, 3, 6]
    path = text(rss_table(**columns, z=[1] * 4))
    assert import_dataset(path).positions[:, 2].tolist() == [1] * 4
    assert import_dataset(path, floor_height_m=4).positions[:, 2].tolist() == [1, 1, 5, 9]


def test_a_folder_of_walks_as_in_wifine(tmp_path, text):
    side = {"num_visible_APs": [2, 1, 2, 3], "timestamp": [0, 5, 10, 15], "x": range(4), "y": [1] * 4}
    for folder, titles in {"test": "012", "train": "013"}.items():
        (tmp_path / folder).mkdir()
        text(rss_table(titles, -100.0, **side, z=[1, "", 1, 1], floorID=[0] * 4), f"{folder}/walk_1.csv")
    text("# A dataset", "README.md")
    data = import_dataset(tmp_path)
    np.testing.assert_allclose(levels_of(data)[4:, [0, 1, 3]], LEVELS_DBM, atol=1e-4)
    assert np.isnan(levels_of(data)[4:, 2]).all() and data.measurements.track.tolist() == [0] * 4 + [1] * 4
    assert "about 5 s apart" in data.provenance["import_notes"]


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content.replace(",", ";").replace(".", ","),
        lambda content: content.replace(",", "\t").upper(),
        lambda content: "Survey of 3 May,,\n\n" + content.replace("\n", "\r\n") + ",,,\n",
        lambda content: "# " + content.replace(",", " "),
        lambda content: "\n".join(f"{n - 1 if n else ''},{line}" for n, line in enumerate(content.split())),
    ],
)
def test_a_table_as_people_save_it(text, change):
    data = import_dataset(text(change(rss_table(x=[0.5, 1, 2, 3], y=[1] * 4))))
    np.testing.assert_allclose(levels_of(data), LEVELS_DBM, atol=1e-4)
    assert data.positions[:, 0].tolist() == [0.5, 1, 2, 3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (rss_table().replace("-64.0", "weak"), "line 4: ap2 'weak' is not a number"),
        (rss_table(("ap1", "ap2", "ap3")).replace("ap3", "ap2"), "two columns are called 'ap2'"),
        ("x,y\n1,2\n", "no columns that look like CSI"),
        ("csi0,csi1,h0,h1\n1.5,2,3,4\n", "--csi"),
    ],
)
def test_mistakes_name_their_cause(text, content, cause):
    with pytest.raises(InputError, match=cause):
        import_dataset(text(content))
