"""What real numbers stand for: amplitudes, powers or levels in dB, and the value that means "not heard"."""

from dataclasses import dataclass

import numpy as np

from channelchart.importers.options import ImportOptions
from channelchart.support.errors import InputError
from channelchart.support.units import words

DECIBEL_WORDS = ("db", "dbm", "rss", "rssi", "rsrp")
_POWER_WORDS = ("power", "powers", "pow", "mw")
_USUAL_FLOORS_DB = (0, -99, -100, -105, -110, -120, -127, -128, -140, -150, -200, -255, -999, -1000, -9999)
_CLEAR_GAP_DB = 5
_WORDS = {"amplitude": "amplitudes", "power": "powers", "db": "levels in dB"}


@dataclass(frozen=True)
class Levels:
    """`unit` is amplitude, power or db. The values `not_heard` become NaN."""

    unit: str
    not_heard: tuple[float, ...] = ()

    def amplitudes(self, values: np.ndarray) -> np.ndarray:
        """A level of L dB is the amplitude 10^(L / 20), and a power its square."""
        values = np.where(np.isin(values, self.not_heard), np.nan, values.astype(float))
        if self.unit == "db":
            return 10 ** (values / 20)
        return np.sqrt(values) if self.unit == "power" else values

    def notes(self, *, has_phase: bool) -> list[str]:
        subject = "The magnitudes are" if has_phase else "The CSI is real, with no phase: its values are"
        other = "" if self.unit == "db" else ", not dB"
        unheard = [f"The value {value:g} means not heard, and becomes NaN (--not-heard)" for value in self.not_heard]
        return [f"{subject} taken as {_WORDS[self.unit]}{other} (--csi-unit)", *unheard]


def judge_levels(name: str, values: np.ndarray, options: ImportOptions, *, may_be_signed: bool) -> Levels:
    """What the options say, or else what the name and some of the `values` do."""
    stated = () if options.not_heard in (None, "none") else (float(options.not_heard),)
    values = values[~np.isnan(values) & ~np.isin(values, stated)]
    unit = options.csi_unit or _unit(name, values, may_be_signed)
    if unit == "power" and (values < 0).any():
        raise InputError(f"{name} has negative values, so it holds no powers. If it is in dB, use --csi-unit db.")
    return Levels(unit, _stand_ins(values) if unit == "db" and options.not_heard is None else stated)


def look_like_dbm(values: np.ndarray) -> np.ndarray:
    """For each column of (rows, ...), whether it is negative, apart from one value that may stand for "not heard"."""
    is_heard = values < np.fmax.reduce(values, axis=0, initial=0)
    is_mostly_low = 2 * (values < -10).sum(axis=0) > is_heard.sum(axis=0)
    return is_mostly_low & ~(is_heard & (values >= 0)).any(axis=0)


def _unit(name: str, values: np.ndarray, may_be_signed: bool) -> str:
    own = set(words(name))
    if look_like_dbm(values) or np.isneginf(values).any() or own & {"db", "dbm"}:
        return "db"
    if not (values < 0).any():
        if own & {*DECIBEL_WORDS} and values.max(initial=0) > 1:
            return "db"
        return "power" if own & {*_POWER_WORDS} else "amplitude"
    # The real part of a signal is centred on zero, to within the error of a mean.
    if may_be_signed and abs(values.mean()) <= max(0.2, 3 / np.sqrt(len(values))) * values.std():
        return "db" if own & {*DECIBEL_WORDS} else "amplitude"
    if own & {*DECIBEL_WORDS} or ((values < 0).mean() > 0.5 and values.std() > 1):
        return "db"
    raise InputError(
        f"{name} has negative values, down to {values.min():.3g}, so it may hold levels in dB. Say which it is: "
        "--csi-unit db, or --csi-unit amplitude. If one value stands for a missing one, give it with --not-heard."
    )


def _stand_ins(levels_db: np.ndarray) -> tuple[float, ...]:
    """The highest and the lowest value, where they stand apart from the measured levels as no measurement would."""
    distinct, counts = np.unique(levels_db[np.isfinite(levels_db)], return_counts=True)
    if len(distinct) < 2:
        return ()
    found = []
    if distinct[-2] < 0 <= distinct[-1] and distinct[-1] - distinct[-2] >= _CLEAR_GAP_DB and distinct[-1] % 1 == 0:
        found.append(distinct[-1])
    is_apart = distinct[1] - distinct[0] >= _CLEAR_GAP_DB or counts[0] > 5 * counts[1]
    if distinct[0] in _USUAL_FLOORS_DB and is_apart:
        found.append(distinct[0])
    return tuple(map(float, found))
