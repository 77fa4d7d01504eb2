"""What a user can say about the files being imported."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeInt, PositiveFloat, PositiveInt

from channelchart.support.settings import Settings

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# The option for each field that may be a part of the CSI's file, a file of its own, or none.
OPTION_OF = {
    "positions": "positions",
    "timestamps_s": "timestamps",
    "track": "track",
    "frequencies_hz": "frequencies",
    "antenna_positions_m": "antenna_positions",
}
FORM_OPTIONS = ("csi", "imag", "phase", "axes", "csi_unit", "phase_unit", "not_heard", "subcarrier_order")
CAPTURE_OPTIONS = ("transmitter", "stream", "join")

_FILE_SUFFIXES = (*TABLE_SUFFIXES, ".npy", ".npz", ".mat", ".h5", ".hdf5")


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _words(axes: Any) -> Any:
    words = axes.replace(",", " ").split() if isinstance(axes, str) else axes
    return tuple(str(word).lower() for word in words) if isinstance(words, list | tuple) else words


def _lower(word: Any) -> Any:
    return word.lower() if isinstance(word, str) else word


Source = Annotated[str | None, BeforeValidator(_text)]


class ImportOptions(Settings):
    """The options of `channelchart import`, whose help describes each."""

    csi: str | None = None
    imag: str | None = None
    axes: Annotated[tuple[str, ...] | None, BeforeValidator(_words)] = None
    phase: str | None = None
    phase_unit: Literal["rad", "deg"] | None = None
    csi_unit: Annotated[Literal["amplitude", "power", "db"] | None, BeforeValidator(_lower)] = None
    not_heard: float | Literal["none"] | None = None
    order: Literal["numeric", "listed"] | None = None
    positions: Source = None
    timestamps: Source = None
    track: Source = None
    frequencies: Source = None
    antenna_positions: Source = None
    anchors: Source = None
    floor_plan: Source = None
    floor_height_m: PositiveFloat | None = None
    position_unit: Literal["m", "cm", "mm", "km", "ft", "in", "lat,lon", "lon,lat"] | None = None
    crs: Source = None
    time_unit: Literal["s", "ms", "us", "ns", "min", "h", "day"] | None = None
    carrier_hz: PositiveFloat | None = None
    bandwidth_hz: PositiveFloat | None = None
    spacing_hz: PositiveFloat | None = None
    max_speed: PositiveFloat | None = None
    user_height_m: float | None = None
    shared_clock: bool | None = None
    conjugate: bool = False
    every: PositiveInt = 1
    subcarriers: PositiveInt | None = None
    spec: Source = None
    offsets: Source = None
    subcarrier_order: Literal["fft", "ascending"] | None = None
    transmitter: str | None = None
    stream: NonNegativeInt | None = None
    join: Literal["runs", "receivers"] | None = None
    chip: Annotated[Literal["4339", "43455c0", "4358", "4366c0"] | None, BeforeValidator(_text)] = None

    def particular(self) -> list[str]:
        """The options in use that only some formats take."""
        own = (*FORM_OPTIONS, *CAPTURE_OPTIONS, "chip", "spec", "offsets")
        parts = [option for option in OPTION_OF.values() if self.part_named(option)]
        return [option for option in own if getattr(self, option) is not None] + parts

    def part_named(self, option: str) -> str | None:
        """The variable, column or key that an option such as `positions` names, if it names one."""
        value = getattr(self, option)
        return None if value == "none" or is_file(value) else value


def is_file(source: str | None) -> bool:
    """Whether an option names a file rather than a variable."""
    return source is not None and Path(source).suffix.lower() in _FILE_SUFFIXES


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
