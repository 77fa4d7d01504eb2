"""Results of DeepMIMO, versions 3 and 4."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from channelchart.dataset import Dataset
from channelchart.importers.simulators.results import as_dataset, entry
from channelchart.measurements.arrays import SPEED_OF_LIGHT_MPS
from channelchart.support.errors import InputError


@dataclass(frozen=True)
class _Station:
    """One base station in one snapshot. Version 3 gives only the first two."""

    channel: np.ndarray  # (users, user antennas, antennas, subcarriers), and perhaps time steps
    users_m: np.ndarray
    frequencies_hz: np.ndarray | None = None
    antennas_m: np.ndarray | None = None


def from_deepmimo(dataset: Any, *, user_antenna: int = 0, time_step: int = 0, **known: Any) -> Dataset:
    """A dataset from DeepMIMO, with one array for each base station.

    Args:
        dataset: what `deepmimo.load` returns for one set of receivers, after its `compute_channels`; or the list that
            version 3's `generate_data` returns, which needs `frequencies_hz`. The snapshots of a dynamic scenario
            follow each other as samples. Blocked links become NaN and keep their rows.
        user_antenna: which of a user's antennas to keep.
        time_step: which time step to keep, if the channels have several.
        known: other fields of `Measurements`.
    """
    scenes = _scenes(dataset)
    csi = [_links(stations, user_antenna, time_step) for stations in scenes]
    if len({links.shape[1:] for links in csi}) > 1:
        raise InputError("The snapshots' channels differ in shape. Compute all with the same parameters.")
    users = [len(links) for links in csi]
    if len(scenes) > 1 and (times_s := getattr(dataset, "__dict__", {}).get("timestamps")) is not None:
        known.setdefault("timestamps_s", np.repeat(times_s, users))
    if len(scenes) > 1 and len(set(users)) == 1:
        known.setdefault("track", np.tile(np.arange(users[0]), len(scenes)))
    if "antenna_positions_m" not in known and scenes[0][0].antennas_m is not None:
        antennas_m = np.array([[station.antennas_m for station in stations] for stations in scenes])
        if not np.allclose(antennas_m, antennas_m[0], rtol=0, atol=1e-3):
            raise InputError("A base station moves between the snapshots. Import those with fixed base stations.")
        known["antenna_positions_m"] = antennas_m[0]
    frequencies_hz = known.pop("frequencies_hz", scenes[0][0].frequencies_hz)
    if frequencies_hz is None or np.shape(frequencies_hz) != csi[0].shape[-1:]:
        raise InputError(
            f"Give `frequencies_hz` for the {csi[0].shape[-1]} subcarriers, which a result of DeepMIMO version 3 does "
            "not hold. Its channels must be in the frequency domain."
        )
    known.setdefault("shared_clock", True)
    positions = np.concatenate([stations[0].users_m for stations in scenes])
    return as_dataset("DeepMIMO", np.concatenate(csi), np.asarray(frequencies_hz), positions, known)


def _scenes(dataset: Any) -> list[list[_Station]]:
    """The base stations of each snapshot."""
    if isinstance(dataset, list | tuple) and dataset:
        scenes = dataset if isinstance(dataset[0], list) else [dataset]
        return [[_station(station) for station in stations] for stations in scenes]
    # DeepMIMO's containers pass unknown attributes on to their members, so only `vars` tells them apart.
    own = getattr(dataset, "__dict__", {})
    scenes = own["datasets"] if "n_scenes" in own else [dataset]
    return [list(map(_station, getattr(scene, "__dict__", {}).get("datasets", [scene]))) for scene in scenes]


def _station(station: Any) -> _Station:
    if isinstance(station, dict) and "channel" in station.get("user", ()):
        return _Station(np.asarray(station["user"]["channel"]), np.asarray(station["user"]["location"]))
    if not hasattr(station, "ch_params"):
        raise InputError("Give what `deepmimo.load` returns, or version 3's `generate_data` with one polarisation.")
    if not station.ch_params["freq_domain"]:
        raise InputError("These channels are in the time domain. Compute them with freq_domain=True.")
    ofdm, carrier_hz = station.ch_params["ofdm"], float(station.rt_params["frequency"])
    # DeepMIMO counts its subcarriers up from the carrier. Its receive filter samples the band, which folds the upper
    # half of those numbers to below the carrier.
    numbers, count = np.asarray(ofdm["selected_subcarriers"]), ofdm["subcarriers"]
    if ofdm.get("rx_filter"):
        numbers = (numbers + count // 2) % count - count // 2
    frequencies_hz = carrier_hz + numbers * ofdm["bandwidth"] / count
    antennas_m = _antennas(station, carrier_hz)
    return _Station(np.asarray(station.channel), np.asarray(station.rx_pos), frequencies_hz, antennas_m)


def _links(stations: list[_Station], user_antenna: int, time_step: int) -> np.ndarray:
    """(users, arrays, antennas, subcarriers)."""
    if not all(np.array_equal(station.users_m, stations[0].users_m) for station in stations):
        raise InputError("The base stations serve different receivers. Load one set: deepmimo.load(..., rx_sets=[0]).")
    links = [entry(station.channel, 1, user_antenna, "user_antenna") for station in stations]
    links = [entry(link, 3, time_step, "time_step") if link.ndim == 4 else link for link in links]
    if len({link.shape for link in links}) > 1:
        raise InputError("The base stations' channels differ in shape. Compute all with the same parameters.")
    return np.stack(links, axis=1)


def _antennas(station: Any, carrier_hz: float) -> np.ndarray:
    """(antennas, 3): a panel in the y-z plane with y running fastest, turned about x, then y, then z."""
    from scipy.spatial.transform import Rotation

    panel = station.ch_params["bs_antenna"]
    up, across = np.divmod(np.arange(np.prod(panel["shape"][:2])), panel["shape"][0])
    offsets = np.column_stack([0 * up, across, up]) * panel["spacing"] * SPEED_OF_LIGHT_MPS / carrier_hz
    turn = Rotation.from_euler("xyz", np.asarray(panel["rotation"], float), degrees=True)
    return np.ravel(station.tx_pos) + turn.apply(offsets)
