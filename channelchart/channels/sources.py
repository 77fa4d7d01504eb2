"""What `simulate` starts from: a scenario, or the one that a simulated dataset stores."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py

from channelchart.dataset import Dataset, open_dataset
from channelchart.scenario import Scenario, ScenarioLike, ScenarioReader
from channelchart.scenario.ray_tracing import is_scene_file
from channelchart.support.errors import InputError
from channelchart.support.settings import validate


def scenario_and_seed(
    source: ScenarioLike | Dataset,
    seed: int | None,
    overrides: Mapping[str, Any] | None,
    reader: ScenarioReader | None = None,
) -> tuple[Scenario, int]:
    """A `seed` of None becomes the dataset's own, or 0. The `reader` notes which files are read."""
    reader, own_seed, provenance = reader or ScenarioReader(), 0, None
    if isinstance(source, Dataset):
        provenance = source.provenance
    elif isinstance(source, str | os.PathLike) and _is_dataset(Path(source)):
        reader.inputs.append(path := Path(source))
        with open_dataset(path) as file:
            provenance = file.outline.provenance
    if provenance is not None:
        source, own_seed = stored_scenario(provenance)
        # A scene can load plug-ins, so whoever made the dataset must not choose the file.
        if is_scene_file(scene := source.channel.sionna.scene) and "channel.sionna.scene" not in (overrides or {}):
            raise InputError(f"This dataset does not hold its scene, {scene!r}. Set channel.sionna.scene to that file.")
    assert not isinstance(source, Dataset)
    return reader.load(source, overrides), own_seed if seed is None else seed


def stored_scenario(provenance: Mapping[str, Any]) -> tuple[Scenario, int]:
    """The scenario and seed that made a simulated dataset, from its provenance."""
    try:
        values, seed = dict(json.loads(provenance["scenario"])), int(provenance["seed"])
    except KeyError, TypeError, ValueError, OverflowError, RecursionError:
        raise InputError("This dataset holds no scenario: only those that `simulate` wrote do.") from None
    scenario = validate(Scenario, values)
    # Whoever made the dataset must not choose the folder whose code Octave runs.
    channel = scenario.channel.model_copy(update={"quadriga_path": None})
    return scenario.model_copy(update={"channel": channel}), seed


def _is_dataset(path: Path) -> bool:
    """By its name too, so that a damaged one is not blamed for being bad TOML."""
    return path.suffix.lower() in (".h5", ".hdf5") or bool(h5py.is_hdf5(path))
