"""Results of Sionna: ray-traced paths, frequency responses, and gains with delays."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from channelchart.dataset import Dataset
from channelchart.importers.simulators.results import as_dataset, entry
from channelchart.measurements.arrays import delay_response
from channelchart.support.blocks import row_blocks
from channelchart.support.errors import InputError
from channelchart.support.limits import check_csi_shape, check_memory


def from_sionna(
    result: Any,
    *,
    users: Literal["rx", "tx"],
    offsets_hz: ArrayLike,
    scene: Any = None,
    carrier_hz: float | None = None,
    positions: ArrayLike | None = None,
    user_antenna: int = 0,
    time_step: int = 0,
    sampling_frequency_hz: float = 1.0,
    **known: Any,
) -> Dataset:
    """A dataset with one sample for each user, and one array for each device on the other side.

    Args:
        result: ray-traced `Paths`, a frequency response (complex, or a real and imaginary pair), or the pair of gains
            and delays. A leading batch axis adds samples. Links with no path become NaN.
        users: whether the users are Sionna's receivers or its transmitters.
        offsets_hz: (subcarriers,) from the carrier, as given to `Paths.cfr`.
        scene: the ray-traced scene, which gives the carrier, the users' positions and the antennas'.
        carrier_hz: needed without a scene.
        positions: the users' true positions, (samples, 2 or 3), without a scene.
        user_antenna: which of a user's antennas to keep.
        time_step: which time step to keep.
        sampling_frequency_hz: for `Paths`, the time steps in a second. The paths evolve by their Doppler shifts.
        known: other fields of `Measurements`. `shared_clock` is true for `Paths`; for arrays, set it only if they
            were computed with `normalize_delays=False`.
    """
    if users not in ("rx", "tx"):
        raise InputError(f"`users` must be 'rx' or 'tx', not {users!r}.")
    offsets = _to_numpy(offsets_hz).astype(float).ravel()
    if hasattr(result, "cir"):
        if not sampling_frequency_hz > 0:
            raise InputError(f"`sampling_frequency_hz` must be positive, not {sampling_frequency_hz}.")
        steps = {"num_time_steps": time_step + 1, "sampling_frequency": sampling_frequency_hz} if time_step > 0 else {}
        result = result.cir(normalize_delays=False, out_type="numpy", **steps)
        known.setdefault("shared_clock", True)
    if scene is not None:
        carrier_hz = carrier_hz or _to_numpy(scene.frequency).item()
        scene_positions, antenna_positions = _geometry(scene, users)
        positions = scene_positions if positions is None else positions
        known.setdefault("antenna_positions_m", antenna_positions)
    if carrier_hz is None or np.abs(offsets).max() >= carrier_hz / 2:
        raise InputError("Give `scene` or `carrier_hz`, and `offsets_hz` as offsets from that carrier.")

    values, delays_s = _arrays(result)
    if delays_s is None:
        if values.shape[-1] != len(offsets):
            raise InputError(f"The response has {values.shape[-1]} frequencies, but `offsets_hz` has {len(offsets)}.")
        csi = _by_user(entry(values, -2, time_step, "time_step"), users, user_antenna)
    else:
        gains = entry(values, -1, time_step, "time_step")
        csi = _response(gains, delays_s, offsets, users, user_antenna)
    if positions is not None:
        positions = _to_numpy(positions)
        positions = positions.reshape(-1, positions.shape[-1])
    return as_dataset("Sionna", csi, carrier_hz + offsets, positions, known)


def _to_numpy(tensor: Any) -> np.ndarray:
    """From NumPy, PyTorch, TensorFlow or Dr.Jit."""
    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu().resolve_conj()
    return np.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)


def _arrays(result: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The response or the gains, with a batch axis, and the delays if it is gains."""
    delays_s = None
    if isinstance(result, tuple | list):
        first, second = result
        values = _arrays(first)[0] if isinstance(first, tuple | list) else _to_numpy(first)
        if np.iscomplexobj(values):
            delays_s = _to_numpy(second)
        else:
            values = values + 1j * _to_numpy(second)
    else:
        values = _to_numpy(result)
    if values.ndim not in (6, 7) or not np.iscomplexobj(values):
        raise InputError(
            f"Sionna's results are complex, with axes (rx, rx antenna, tx, tx antenna) and two more, perhaps after a "
            f"batch axis. This one is {values.dtype} {values.shape}. Pass it as Sionna returned it."
        )
    return values.reshape((1,) * (7 - values.ndim) + values.shape), delays_s


def _by_user(values: np.ndarray, users: str, user_antenna: int) -> np.ndarray:
    """(batch, rx, rx antenna, tx, tx antenna, n) to (samples, arrays, antennas, n)."""
    values = values if users == "rx" else values.transpose(0, 3, 4, 1, 2, 5)
    values = entry(values, 2, user_antenna, "user_antenna")
    return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


def _response(gains: np.ndarray, delays_s: np.ndarray, offsets_hz: np.ndarray, users: str, antenna: int) -> np.ndarray:
    batch, receivers, _, transmitters, _, paths = gains.shape
    is_per_link = delays_s.shape[-3:] == (receivers, transmitters, paths) and delays_s.ndim < 5
    if delays_s.size != (batch * receivers * transmitters * paths if is_per_link else gains.size):
        raise InputError(f"Delays of shape {delays_s.shape} do not belong to gains of shape {gains.shape}.")
    shape = (batch, receivers, 1, transmitters, 1, paths) if is_per_link else gains.shape
    delays_s = _by_user(delays_s.reshape(shape), users, 0 if is_per_link else antenna)
    gains = np.where(delays_s < 0, 0, _by_user(gains, users, antenna))  # a missing path has delay -1
    csi_shape = (*gains.shape[:3], len(offsets_hz))
    check_csi_shape(csi_shape)
    check_memory("The CSI", 16 * np.prod(csi_shape, dtype=float))
    csi = np.empty(csi_shape, np.complex64)
    for rows in row_blocks(len(gains), delays_s[0].size * len(offsets_hz)):
        phases = delay_response(delays_s[rows].astype(float), offsets_hz)
        csi[rows] = gains[rows] @ phases[:, :, 0] if is_per_link else (gains[rows][..., None, :] @ phases)[..., 0, :]
    return csi


def _geometry(scene: Any, users: str) -> tuple[np.ndarray, np.ndarray]:
    """The users' positions (users, 3) and the antennas' (arrays, antennas, 3)."""
    moving, fixed = (scene.receivers, scene.transmitters) if users == "rx" else (scene.transmitters, scene.receivers)
    array = scene.tx_array if users == "rx" else scene.rx_array
    antennas = []
    for device in fixed.values():
        offsets = _to_numpy(array.rotate(scene.wavelength, device.orientation)).reshape(3, -1).T
        # Each polarisation repeats the whole array.
        antennas.append(_to_numpy(device.position).ravel() + np.tile(offsets, (array.num_ant // len(offsets), 1)))
    return np.array([_to_numpy(device.position).ravel() for device in moving.values()]), np.array(antennas)
