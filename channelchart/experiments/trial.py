"""One method on one dataset with one seed: the step that `compare` and `sweep` repeat."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py

from channelchart.channels import simulate
from channelchart.dataset import Dataset, load_dataset
from channelchart.experiments.entrants import Entrant
from channelchart.experiments.evaluation import Evaluation, evaluate
from channelchart.experiments.holdout import Split, held_out
from channelchart.experiments.locating import Given, true_positions
from channelchart.measurements import Measurements
from channelchart.methods.fitting import fit
from channelchart.scenario import Scenario, ScenarioLike, ScenarioReader
from channelchart.support.errors import InputError
from channelchart.support.files import readable

Source = Scenario | Dataset | Path


@dataclass(frozen=True)
class Trial:
    """`anchors` is the share of the truth to reveal in place of the dataset's anchors. See `fit` and `evaluate`."""

    entrant: Entrant
    seed: int = 0
    anchors: float | None = None
    max_speed: float | None = None
    hold_out: float = 0.0
    split: Split = "track"
    given: Given = "all"
    sizes: Sequence[int] | None = None
    device: str = "auto"

    def prepared(self, data: Dataset) -> Dataset:
        """The dataset with this trial's anchors and top speed."""
        true_positions(data)
        if self.anchors is not None:
            data = data.with_anchors(data.reveal_anchors(self.anchors, self.seed))
        if self.max_speed is not None:
            data = replace(data, measurements=replace(data.measurements, max_speed_mps=self.max_speed))
        return data

    def run(self, data: Dataset) -> Evaluation:
        data = self.prepared(data)
        training = data.measurements
        if self.hold_out:
            training = training.rows(~held_out(data, self.hold_out, self.split, self.seed))
        method, settings = self.entrant.method, self.entrant.settings
        if "encoder" in method.method.parts:  # Its seconds would count against whichever network comes first.
            import_module("torch")
        start = time.perf_counter()
        model = fit(training, method, seed=self.seed, settings=settings, device=self.device)
        fit_s = time.perf_counter() - start
        result = evaluate(
            model,
            data,
            hold_out=self.hold_out,
            split=self.split,
            given=self.given,
            sizes=self.sizes,
            device=self.device,
        )
        protocol = result.protocol | {"trained_with": _contents(training)}
        return replace(result, protocol=protocol, seconds={"fit_s": fit_s, "locate_s": result.located.seconds})


def resolve_source(
    given: ScenarioLike | Dataset, overrides: Mapping[str, Any], reader: ScenarioReader | None = None
) -> Source:
    """A validated scenario, a dataset, or the path of a dataset file. The `reader` notes which files are read."""
    reader = reader or ScenarioReader()
    if isinstance(given, str | Path) and (h5py.is_hdf5(given) or Path(given).suffix.lower() in (".h5", ".hdf5")):
        reader.inputs.append(source := Path(given))
    elif isinstance(given, Dataset):
        source = given  # type: ignore[assignment]
    else:
        return reader.load(given, overrides)
    if overrides:
        raise InputError(
            f"{next(iter(overrides))} would change a scenario, but {source_name(source)} is a finished dataset. "
            "A method's setting is written fit.KEY or METHOD.KEY."
        )
    return source


def source_name(source: Source) -> str:
    if isinstance(source, Dataset):
        return str(source.provenance.get("scenario_name", "dataset"))
    return readable(source.name)


def dataset_of(source: Source, seed: int, workers: int | None = None) -> Dataset:
    """Simulates a scenario with this seed; a dataset is the same for every seed."""
    if isinstance(source, Scenario):
        return simulate(source, seed, workers=workers)
    return load_dataset(source) if isinstance(source, Path) else source


def _contents(measurements: Measurements) -> list[str]:
    """What there is to learn from besides the CSI."""
    present = {
        "anchors": len(measurements.anchors) > 0,
        "tracks": (measurements.track >= 0).any(),
        "the top speed": measurements.max_speed_mps is not None,
        "the antenna positions": measurements.antenna_positions_m is not None,
        "the floor plan": measurements.floor_plan is not None,
    }
    return [name for name, is_there in present.items() if is_there]
