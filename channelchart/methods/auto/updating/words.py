"""Tells the user what an update found."""

from collections.abc import Iterator

import numpy as np

from channelchart.methods.auto.updating.explanation import Explanation
from channelchart.positioning.drift.geometry import SLOPE, TILT, TURN
from channelchart.positioning.drift.hardware import Hardware

_MOST_NAMED = 8


def describe(found: Explanation) -> list[str]:
    """A sentence for each change that the model now allows for."""
    notes = [*_gains(found.hardware), *_phases_and_turns(found)]
    notes += [
        f"The delay of array {array} has changed by {1e9 * own:+.1f} ns." for array, own in found.delays_s.items()
    ]
    return notes


def describe_dead(hardware: Hardware) -> list[str]:
    return [
        f"Array {array} has all but lost the signal of {_named('antenna', np.flatnonzero(is_dead))}."
        for array, is_dead in enumerate(hardware.is_dead)
        if is_dead.any()
    ]


def _gains(hardware: Hardware) -> Iterator[str]:
    values_db, counts = np.unique_counts(hardware.gains_db)
    common_db = values_db[counts.argmax()] if counts.max() > len(hardware.gains_db) / 2 else 0.0
    if common_db:
        yield f"The overall gain has changed by {common_db:+.1f} dB."
    changed = np.flatnonzero(hardware.gains_db != common_db)
    if len(changed) > _MOST_NAMED:
        yield f"The gains of {_named('array', changed)} have changed by up to {abs(hardware.gains_db).max():.1f} dB."
    else:
        yield from (
            f"The gain of array {array} has changed by {hardware.gains_db[array]:+.1f} dB." for array in changed
        )
    for array, own_db in enumerate(hardware.antenna_gains_db):
        if own_db.any():
            antennas = _named("antenna", np.flatnonzero(own_db))
            yield f"In array {array}, the gain of {antennas} has changed by up to {abs(own_db).max():.1f} dB."


def _phases_and_turns(found: Explanation) -> Iterator[str]:
    hardware, terms_of = found.hardware, {}
    if found.bearings and found.poses and found.has_new_poses:
        numbers = [array.manifold.index for array in found.bearings[0].arrays]
        terms_of = dict(zip(numbers, found.poses.terms, strict=True))
    for array, phases in enumerate(hardware.all_phases):
        terms = terms_of.get(array)
        if hardware.is_rephased[array] or (terms is not None and terms[SLOPE].any()):
            about_mean = np.angle(np.exp(1j * phases) * np.exp(-1j * phases).sum())
            yield f"Array {array} has new antenna phases, {np.degrees(about_mean.std()):.0f} degrees RMS from the old."
        elif terms is None and phases.any():
            degrees = np.degrees(np.arcsin(np.linalg.norm(hardware.slopes[array]).clip(0, 1)))
            yield f"Array {array} has turned by roughly {degrees:.0f} degrees, or its phases have a new slope."
        if terms is not None and abs(turn := np.degrees(terms[TURN])) >= 0.05:
            yield f"Array {array} has turned by {abs(turn):.1f} degrees {_sense(turn, found)}".strip() + "."
        if terms is not None and abs(tilt := np.degrees(terms[TILT])) >= 0.05:
            yield f"Array {array} has tilted by {abs(tilt):.1f} degrees."


def _sense(turn: float, found: Explanation) -> str:
    """Nothing for a chart, which may be a mirror image."""
    return "" if found.locator.frame is not None else "anticlockwise" if turn > 0 else "clockwise"


def _named(kind: str, numbers: np.ndarray) -> str:
    if len(numbers) > _MOST_NAMED:
        return f"{len(numbers)} {kind}s"
    return f"{kind}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
