"""`channelchart import`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from channelchart.cli.options import Force, Output

_ARRAYS = Parameter(group=Group("The CSI in MATLAB, NumPy, HDF5 and CSV files", sort_key=1))
_SAMPLES = Parameter(group=Group("A variable's or column's name, a CSV or .npy file, or none", sort_key=2))
_SITE = Parameter(group=Group("Units and the site", sort_key=3))
_LESS = Parameter(group=Group("Choosing samples and subcarriers", sort_key=4))
_CAPTURES = Parameter(group=Group("Wi-Fi captures", sort_key=5))
_RECORDS = Parameter(group=Group("DICHASUS and ESPARGOS", sort_key=6))


def import_(
    *files: Path,
    output: Output,
    force: Force = False,
    csi: Annotated[str | None, _ARRAYS] = None,
    imag: Annotated[str | None, _ARRAYS] = None,
    phase: Annotated[str | None, _ARRAYS] = None,
    axes: Annotated[str | None, _ARRAYS] = None,
    csi_unit: Annotated[str | None, _ARRAYS] = None,
    phase_unit: Annotated[str | None, _ARRAYS] = None,
    not_heard: Annotated[str | None, _ARRAYS] = None,
    subcarrier_order: Annotated[str | None, _ARRAYS] = None,
    positions: Annotated[str | None, _SAMPLES] = None,
    timestamps: Annotated[str | None, _SAMPLES] = None,
    track: Annotated[str | None, _SAMPLES] = None,
    frequencies: Annotated[str | None, _SAMPLES] = None,
    antenna_positions: Annotated[str | None, _SAMPLES] = None,
    anchors: Annotated[str | None, _SITE] = None,
    floor_plan: Annotated[str | None, _SITE] = None,
    floor_height_m: Annotated[float | None, _SITE] = None,
    position_unit: Annotated[str | None, _SITE] = None,
    crs: Annotated[str | None, _SITE] = None,
    time_unit: Annotated[str | None, _SITE] = None,
    carrier_hz: Annotated[float | None, _SITE] = None,
    bandwidth_hz: Annotated[float | None, _SITE] = None,
    spacing_hz: Annotated[float | None, _SITE] = None,
    max_speed: Annotated[float | None, _SITE] = None,
    user_height_m: Annotated[float | None, _SITE] = None,
    shared_clock: Annotated[bool | None, _SITE, Parameter(negative="--no-shared-clock")] = None,
    conjugate: Annotated[bool, _SITE] = False,
    order: Annotated[str | None, _LESS] = None,
    every: Annotated[int, _LESS] = 1,
    subcarriers: Annotated[int | None, _LESS] = None,
    transmitter: Annotated[str | None, _LESS] = None,
    join: Annotated[str | None, _CAPTURES] = None,
    stream: Annotated[int | None, _CAPTURES] = None,
    chip: Annotated[str | None, _CAPTURES] = None,
    spec: Annotated[str | None, _RECORDS] = None,
    offsets: Annotated[str | None, _RECORDS] = None,
) -> None:
    """Convert CSI from another format into a dataset, and print what was inferred.

    Parameters
    ----------
    files
        MATLAB, NumPy, HDF5 or TFRecord files, CSV tables of CSI or received levels, Wi-Fi captures (Intel 5300,
        Atheros, Nexmon, ESP32, PicoScenes), or folders of them.
        Also CSV files with a row for each sample or file, and columns among x, y, z, floor, time and track.
        In any CSV file, latitude, longitude and altitude may stand for x, y and z.
    csi
        The variable that holds the CSI, its real part or its amplitude. In a table, its columns, such as 'ap*'.
    imag
        The variable or columns that hold the imaginary part.
    phase
        The variable or columns that hold the phase.
    axes
        The CSI's axes in order, such as antenna,sample. The words: sample, array, antenna, subcarrier, tap (of an
        impulse response), part (real and imaginary), polar (amplitude and phase), repeat (samples at one position).
        A number picks one entry of an axis, and antenna=3+subcarrier is two axes flattened into one.
    csi_unit
        What real values are: amplitude, power or db. By default their name and their signs decide.
    phase_unit
        rad or deg. By default the phase's name and range decide.
    not_heard
        The value that stands for a missing level, such as 100, or none. By default it is found among levels in dB.
    subcarrier_order
        How the subcarriers are stored: ascending, or fft (the carrier first, as in DICHASUS and ESPARGOS files).
    positions
        True positions, for scoring. CSV columns x, y and optionally z.
    timestamps
        Each sample's time. CSV column time.
    track
        Which moving user each sample belongs to; -1 is static. CSV column track.
    frequencies
        Each subcarrier's frequency. CSV column frequency_hz.
    antenna_positions
        Each antenna's position, array after array. CSV columns x, y, z.
    anchors
        A CSV file of the samples whose position training may use, with columns index (from 0), x and y.
        Optionally z, and error_m: the standard deviation along each axis, as of a GPS fix.
    floor_plan
        A GeoJSON file with polygons of where users can be, in the unit of the positions or in degrees; or none.
    floor_height_m
        The height that each step in a table's column floor adds to z. By default 3, where there is no column z.
    position_unit
        m (the default), cm, mm, km, ft or in; or lat,lon or lon,lat for degrees in that order.
    crs
        The map projection that x and y are in and that degrees are projected to, such as EPSG:25832.
        By default, degrees go to their UTM zone.
    time_unit
        s (the default), ms, us, ns, min, h, or day for the dates of Excel and MATLAB.
    carrier_hz
        The centre frequency.
    bandwidth_hz
        The number of subcarriers times their spacing.
    spacing_hz
        The subcarrier spacing, in place of the bandwidth.
    max_speed
        The users' top speed in m/s.
    user_height_m
        The users' height, in the frame of the antenna positions.
    shared_clock
        Whether delays can be compared between arrays.
    conjugate
        For data in which a longer path advances the phase instead of delaying it.
    order
        In which order to join numbered files: numeric (2 before 10) or listed.
    every
        Keep every n-th sample, and all anchors.
    subcarriers
        Reduce the band to this many subcarriers, by keeping as many delay taps around the signal.
    spec
        The spec.json that describes the arrays, or none. By default it is looked for beside the recording.
    offsets
        The reftx-offsets JSON file that calibrates a DICHASUS recording, or none. It is looked for likewise.
    transmitter
        Of a Wi-Fi capture or ESPARGOS file, keep the packets whose MAC address starts with this, such as 0a:ee:f5.
    join
        What several captures are: runs (one after another) or receivers (joined by time, each as an array).
    stream
        The transmitter's spatial stream to keep, from 0 (the default).
    chip
        The chip of a Nexmon capture that does not name it: 4339, 43455c0, 4358 or 4366c0.
    """
    options = {name: value for name, value in locals().items() if name not in ("files", "output", "force")}

    from channelchart.importers import import_to_file

    print("\n".join(import_to_file(files, output, force=force, **options)))
