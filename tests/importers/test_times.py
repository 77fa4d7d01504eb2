import numpy as np
import pytest

from channelchart.importers import import_dataset
from channelchart.support.errors import InputError


@pytest.fixture
def steps_s(tmp_path, text):
    def run(title, start, step, **options):
        np.save(tmp_path / "H.npy", np.ones((4, 2), complex))
        table = text(f"x,y,{title}\n" + "".join(f"{n},{n},{start + n * step}\n" for n in range(4)))
        return np.diff(import_dataset([tmp_path / "H.npy", table], **options).measurements.timestamps_s)

    return run


@pytest.mark.parametrize(
    ("title", "unit_s"),
    [
        ("Time (sec)", 1),
        ("time [seconds]", 1),
        ("Time in s", 1),
        ("t/s", 1),
        ("Elapsed Time (min)", 60),
        ("timestampMs", 1e-3),
        ("time_msec", 1e-3),
        ("Time (µs)", 1e-6),
        ("unix_time_ns", 1e-9),
        ("time_stamp", 1),
        ("Time since start (s)", 1),
        ("millis", 1e-3),
    ],
)
def test_a_title_may_state_the_unit(steps_s, title, unit_s):
    np.testing.assert_allclose(steps_s(title, 0, 2), 2 * unit_s)


@pytest.mark.parametrize(
    ("start", "step", "cause", "unit", "step_s"),
    [
        (80_272_146, 4000, "microsecond counter", "us", 4e-3),
        (45_000.5, 1 / 86_400, "Excel", "day", 1),
        (45_000.5, 1 / 288, "Excel", "day", 300),
        (8 * 10**7, 20, "millisecond", "ms", 0.02),
        (739_000.5, 1 / 86_400, "MATLAB", "day", 1),
        (17 * 10**11, 500, "use --time-unit ms", "ms", 0.5),
        (17 * 10**14, 500_000, "use --time-unit us", "us", 0.5),
        (17 * 10**17, 5 * 10**8, "use --time-unit ns", "ns", 0.5),
        (0, 600, "or s if they are seconds", "s", 600),
    ],
)
def test_numbers_that_are_hardly_seconds_need_their_unit(steps_s, start, step, cause, unit, step_s):
    with pytest.raises(InputError, match=cause):
        steps_s("time", start, step)
    np.testing.assert_allclose(steps_s("time", start, step, time_unit=unit), step_s, rtol=1e-4)


@pytest.mark.parametrize("cell", ["14/03/2025 10:00", "14.03.2025", "14 Mar 2025", "10:00:00"])
def test_a_date_in_another_form_is_shown_the_form_to_use(tmp_path, text, cell):
    np.save(tmp_path / "H.npy", np.ones((1, 2), complex))
    with pytest.raises(InputError, match="such as 2025-03-31"):
        import_dataset([tmp_path / "H.npy", text(f"x,y,time\n0,0,{cell}\n")], axes="sample,antenna")


def test_a_counter_that_wraps(tmp_path):
    np.savez(tmp_path / "a.npz", H=np.ones((4, 2), complex), time_us=(2**32 - 1500 + 1000 * np.arange(4)) % 2**32)
    np.testing.assert_allclose(np.diff(import_dataset(tmp_path / "a.npz").measurements.timestamps_s), 1e-3)


def test_a_unit_that_is_no_time_is_refused(steps_s):
    with pytest.raises(InputError, match="not in a unit of time"):
        steps_s("Time (ticks)", 0, 2)
