"""The main job: several methods on several datasets, as a table and a figure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any

from channelchart.dataset import Dataset
from channelchart.experiments.comparison_report import Comparison, DatasetResults
from channelchart.experiments.entrants import Methods, entrants_of, split_overrides
from channelchart.experiments.evaluation import Evaluation
from channelchart.experiments.holdout import Split
from channelchart.experiments.locating import Given, check_given, true_positions
from channelchart.experiments.published import paper_channel
from channelchart.experiments.trial import Source, Trial, dataset_of, resolve_source, source_name
from channelchart.methods.registry import PAPER_METHODS
from channelchart.scenario import Scenario, ScenarioLike
from channelchart.support import progress
from channelchart.support.errors import InputError

DEFAULT_SCENARIOS = ("vanilla-los", "berlin-los", "berlin-nlos")
DEFAULT_METHODS = (*PAPER_METHODS, "auto")
MAX_SEEDS = 1000


def compare(
    sources: ScenarioLike | Dataset | Sequence[ScenarioLike | Dataset] = DEFAULT_SCENARIOS,
    methods: Methods = DEFAULT_METHODS,
    *,
    seeds: int | Iterable[int] = (0,),
    overrides: Mapping[str, Any] | None = None,
    anchors: float | None = None,
    max_speed: float | None = None,
    hold_out: float = 0.0,
    split: Split = "track",
    given: Given = "all",
    sizes: Sequence[int] | None = None,
    device: str = "auto",
) -> Comparison:
    """Trains and scores each method on each source. Print the result, or use its `figure()`, `latex()` and `save()`.

    Args:
        sources: scenarios (names, TOML files, dictionaries) and datasets (in memory or files).
        methods: names, functions of (measurements, seed) and "mine.py:name", as a list or by label. A label may have
            settings of its own: {"ours": ours, "short": ("fad", {"steps": 200}), "auto": "auto"}.
        seeds: a list, or how many from 0 up. Each simulates a scenario anew, and seeds the anchors, the split and
            the training.
        overrides: changes to the scenarios ("radio.snr_db"), to all methods ("fit.steps") or to one ("LABEL.steps").
        anchors: the share of true positions to reveal, in place of the dataset's anchors.
        max_speed: the users' top speed in m/s, in place of the dataset's.
        hold_out, split: train without this share of the samples, and score those alone.
        given: what a method may use of the file while it locates: "all", its "tracks" without its anchors, or each
            "sample" alone, as the paper's methods do.
        sizes: the K of TW and CT; see `evaluate`.
    """
    check_given(given)
    entrants, seeds = entrants_of(methods), _distinct(seeds)
    listed = list(sources) if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]
    if not (entrants and listed and seeds):
        raise InputError("A comparison needs at least one source, one method and one seed.")
    scenario_overrides, entrants = split_overrides(overrides or {}, entrants)
    resolved = [resolve_source(source, scenario_overrides) for source in listed]
    trials = {
        label: Trial(entrant, 0, anchors, max_speed, hold_out, split, given, sizes, device)
        for label, entrant in entrants.items()
    }
    with progress.task("Comparing", len(resolved) * len(trials) * len(seeds)) as advance:
        results = [_run(name, source, trials, seeds, advance) for name, source in _named(resolved).items()]
    return Comparison(results, {label: entrant.settings for label, entrant in entrants.items()})


def _distinct(seeds: int | Iterable[int]) -> list[int]:
    """A seed that ran twice would pass for evidence that there is no noise."""
    first = list(islice(seeds if isinstance(seeds, Iterable) else range(seeds), MAX_SEEDS + 1))
    if len(first) > MAX_SEEDS:
        raise InputError(f"The number of seeds is above the limit of {MAX_SEEDS:,}. Use `sweep` for a larger study.")
    if not all(isinstance(seed, Integral) for seed in first):
        raise InputError(f"seeds must be whole numbers, not {first[:3]}.")
    return list(dict.fromkeys(map(int, first)))


def _named(sources: Sequence[Source]) -> dict[str, Source]:
    """Sources of the same name are numbered, so that their rows can be told apart."""
    names = [source_name(source) for source in sources]
    return {
        name if names.count(name) == 1 else f"{name} #{names[: place + 1].count(name)}": source
        for place, (name, source) in enumerate(zip(names, sources, strict=True))
    }


def _run(
    name: str, source: Source, trials: Mapping[str, Trial], seeds: Sequence[int], advance: Callable[[], None]
) -> DatasetResults:
    data, first = dataset_of(source, seeds[0]), next(iter(trials.values()))
    as_loaded = _file_identity(source)
    is_as_published = first.anchors in (None, 0.1) and not first.hold_out
    channel = paper_channel(data.provenance) if is_as_published else None
    evaluations: dict[str, list[Evaluation]] = {label: [] for label in trials}
    site = data.measurements.track, data.measurements.antenna_positions_m, data.measurements.floor_plan
    results = DatasetResults(name, true_positions(data), *site, channel, evaluations)
    for number, seed in enumerate(seeds):
        if number and isinstance(source, Scenario):
            data = dataset_of(source, seed)
        for label, trial in trials.items():
            # `data` outlives its file's name, which another process would have to go by.
            file = source if isinstance(source, Path) and _file_identity(source) == as_loaded else None
            try:
                evaluations[label].append(replace(trial, seed=seed).run(data, file))
            except InputError as error:
                raise InputError(f"{label} on {name}: {error}") from error.__cause__
            advance()
    return results


def _file_identity(source: Source) -> tuple[int, int] | None:
    if not (isinstance(source, Path) and source.exists()):
        return None
    status = source.stat()
    return status.st_ino, status.st_mtime_ns
