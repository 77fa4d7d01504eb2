"""A method as a user's file holds it."""

import multiprocessing
import types


def centre(measurements, seed, shift=0.0):
    assert not multiprocessing.current_process().daemon, "a DataLoader could not start its workers here"
    place = measurements.anchors.positions_m[:, :2].mean(axis=0) + shift
    return types.SimpleNamespace(locate=lambda new: place + abs(new.csi[:, 0, :2, 0]), in_metres=True)
