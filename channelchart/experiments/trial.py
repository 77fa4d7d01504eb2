"""One method on one dataset with one seed: the step that `compare` and `sweep` repeat."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from importlib import import_module
from multiprocessing import current_process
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
from channelchart.methods.model import Model
from channelchart.scenario import Scenario, ScenarioLike, ScenarioReader
from channelchart.support import progress
from channelchart.support.errors import InputError
from channelchart.support.files import readable
from channelchart.support.heap import release_freed_memory, share_one_heap
from channelchart.support.lazy_array import LazyArray
from channelchart.support.processes import LocalWorkers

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

    def run(self, data: Dataset, file: Path | None = None) -> Evaluation:
        """If `data` is read from its `file` as needed, a network trains in a process that reads it too, and then ends.

        Torch holds half a gigabyte and cannot be unloaded, which would add to the memory of every later step.
        """
        data = self.prepared(data)
        # A user's code may count on this process's state, and a daemon may start no process.
        may_move = not (self.entrant.method.is_own or current_process().daemon)
        if file and may_move and self._trains_network and _is_on_disk(data):
            with closing(LocalWorkers(1)) as worker, progress.task("Training"):
                model, fit_s, contents = worker.call(self._trained_on_file, file)
        else:
            model, fit_s, contents = self._trained(data)
        release_freed_memory()
        if not self.entrant.method.is_own:  # What a first call imports would count against the time to locate.
            model.locate(data.measurements.csi[:1], gain_db=0, device=self.device)
        result = evaluate(
            model,
            data,
            hold_out=self.hold_out,
            split=self.split,
            given=self.given,
            sizes=self.sizes,
            device=self.device,
        )
        protocol = result.protocol | {"trained_with": contents}
        return replace(result, protocol=protocol, seconds={"fit_s": fit_s, "locate_s": result.located.seconds})

    @property
    def _trains_network(self) -> bool:
        return "encoder" in self.entrant.method.method.parts or self.entrant.method.name == "bilateration"

    def _trained_on_file(self, file: Path) -> tuple[Model, float, list[str]]:
        share_one_heap()
        return self._trained(self.prepared(load_dataset(file, in_memory=False)))

    def _trained(self, data: Dataset) -> tuple[Model, float, list[str]]:
        """The model, the seconds that it took, and what it had to learn from."""
        training = data.measurements
        if self.hold_out:
            training = training.rows(~held_out(data, self.hold_out, self.split, self.seed))
        # Its seconds would count against whichever network comes first. On large data its memory matters more.
        if self._trains_network and not _is_on_disk(data):
            import_module("torch")
        start = time.perf_counter()
        model = fit(training, self.entrant.method, seed=self.seed, settings=self.entrant.settings, device=self.device)
        return model, time.perf_counter() - start, _contents(training)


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


def _is_on_disk(data: Dataset) -> bool:
    return isinstance(data.measurements.csi, LazyArray)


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
