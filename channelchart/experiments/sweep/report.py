"""A sweep's results, as tidy tables, as LaTeX and as plots."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from channelchart.experiments.latex import DEFAULT_SCORES, latex_tables
from channelchart.experiments.outputs import write_records, write_text
from channelchart.experiments.protocol import MARK, notes_on_givens, protocol_columns
from channelchart.experiments.standings import DIFFERENCE_COLUMNS, Standings, shared_notes
from channelchart.experiments.text import TIMES, check_scores, in_order, score_label, text_table
from channelchart.support.errors import unknown_name
from channelchart.support.files import check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A run's `Evaluation.as_dict`, or its "error".
Outcome = dict[str, Any]

TABLE_NAMES = ("results.csv", "times.csv", "differences.csv", "results.tex")
_PRINTED = ("mean_m", "KS")


@dataclass(frozen=True, eq=False, repr=False)
class SweepResults:
    """The labels and the outcome of all `runs`. `computed` of them were not in the `folder` before."""

    runs: list[tuple[dict[str, Any], Outcome]]
    grid_keys: tuple[str, ...]
    computed: int
    folder: Path

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """One dictionary a run, as in results.csv."""
        return [
            labels | outcome["scores"] | protocol_columns(outcome) | {"status": "ok", "error": ""}
            if "scores" in outcome
            else labels | {"status": "failed", "error": outcome["error"]}
            for labels, outcome in self.runs
        ]

    @property
    def times(self) -> list[dict[str, Any]]:
        """Each run's seconds to fit and to locate. They stand apart, since `rows` are the same in every rerun."""
        return [labels | outcome.get("seconds", {}) for labels, outcome in self.runs]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["status"] != "ok"]

    def over_seeds(self, score: str) -> dict[tuple[str, ...], tuple[float, float | None]]:
        """The mean and standard deviation of a score for each (scenario, *grid values, method), all as text."""
        return {
            (*point, label): (cell.value, cell.spread)
            for point, table in self._standings.items()
            for label in table.results
            if (cell := table.cell(label, score))
        }

    def differences(self) -> list[dict[str, Any]]:
        """One dictionary for each grid point, score and pair of methods, which says if they differ beyond the noise."""
        return [
            dict(zip(self._point_keys, point, strict=True)) | row
            for point, table in self._standings.items()
            for row in table.differences()
        ]

    def latex(self, scores: Sequence[str] = DEFAULT_SCORES) -> str:
        """Booktabs tables of these scores. TW and CT stand for those with the largest K."""
        return latex_tables(list(self._standings.values()), scores)

    def figure(self, score: str = "mean_m") -> Figure:
        """A panel for each scenario: the score against the grid's first key, with a standard deviation either way."""
        from channelchart.plots.series import plot_series

        pooled, is_marked = self._pooled, "given" not in self.grid_keys  # There, the figure shows what was given.
        panels: dict[str, dict[str, dict[str, tuple[float, float | None]]]] = {}
        for (scenario, *point, label), value in self.over_seeds(score).items():
            name = label + pooled.mark(label) * is_marked + pooled.dimensions(label)
            others = [f"{key}={text}" for key, text in zip(self.grid_keys[1:], point[1:], strict=True)]
            curve = panels.setdefault(scenario, {}).setdefault(", ".join([name, *others]), {})
            curve[point[0] if point else label] = value
        if not panels:
            raise unknown_name("score", score, pooled.scores)
        over = "Median" if score in TIMES else "Mean and standard deviation"
        notes = [f"{over} over {pooled.seeds_text}." if len(pooled.seeds) > 1 else f"{pooled.seeds_text.capitalize()}."]
        notes += [note for note in notes_on_givens(pooled.results) if note.startswith(MARK) and is_marked]
        return plot_series(panels, self.grid_keys[0] if self.grid_keys else "method", score_label(score), notes)

    def save(self, scores: Sequence[str], force: bool = False) -> None:
        """Writes the tables, and a PNG and a PDF for each of the `scores` that some run has."""
        from channelchart.plots.style import save_figure

        check_outputs(self.folder, scores, force)
        results, times, differences, tex = (self.folder / name for name in TABLE_NAMES)
        labels = [*self._point_keys, "method", "seed"]
        taken = in_order(name for _, outcome in self.runs for name in outcome.get("scores", ()))
        protocol = [name for _, outcome in self.runs if "scores" in outcome for name in protocol_columns(outcome)]
        for path, records, columns in (
            (results, self.rows, [*labels, "status", *taken, "error", *dict.fromkeys(protocol)]),
            (times, self.times, [*labels, *TIMES]),
            (differences, self.differences(), [*self._point_keys, *DIFFERENCE_COLUMNS]),
        ):
            write_records(path, records, columns, force=True)
            _sign(path)
        write_text(tex, self.latex(scores or DEFAULT_SCORES), force=True)
        _sign(tex)
        for score in filter(self.over_seeds, scores):
            figure = self.figure(score)
            for path in _plot_paths(self.folder, score):
                save_figure(figure, path, force=True)
                _sign(path)

    def __repr__(self) -> str:
        rows = [
            [*point, label + table.mark(label) + table.dimensions(label), *(table.text(label, s) for s in _PRINTED)]
            for point, table in self._standings.items()
            for label in table.results
        ]
        table = text_table([[*self._point_keys, "method", *map(score_label, _PRINTED)], *rows])
        failures = [f"Failed: {row['method']} on {row['scenario']}: {row['error']}" for row in self.failures]
        summary = f"{len(self.rows)} runs: {self.computed} run now, {len(failures)} failed. Results: {self.folder}"
        return "\n".join([table, *shared_notes(list(self._standings.values())), *dict.fromkeys(failures), summary])

    @property
    def _point_keys(self) -> tuple[str, ...]:
        return ("scenario", *self.grid_keys)

    @cached_property
    def _standings(self) -> dict[tuple[str, ...], Standings]:
        """The runs that succeeded, by (scenario, *grid values) as text."""
        results: dict[tuple[str, ...], dict[str, list[Outcome]]] = {}
        for labels, outcome in self.runs:
            if "scores" in outcome:
                point = tuple(str(labels[key]) for key in self._point_keys)
                results.setdefault(point, {}).setdefault(labels["method"], []).append(outcome)
        return {
            point: Standings(", ".join([point[0], *map("{}={}".format, self.grid_keys, point[1:], strict=True)]), own)
            for point, own in results.items()
        }

    @cached_property
    def _pooled(self) -> Standings:
        """All grid points as one, for the marks and the seeds of a figure."""
        results: dict[str, list[Any]] = {}
        for table in self._standings.values():
            for label, own in table.results.items():
                results.setdefault(label, []).extend(own)
        return Standings("", results)


def check_outputs(folder: Path, scores: Sequence[str], force: bool, inputs: Iterable[Path] = ()) -> None:
    """A sweep may rewrite what it wrote itself, which loses nothing. Any other file needs `force`."""
    check_scores(scores)
    inputs, plots = list(inputs), [path for score in scores for path in _plot_paths(folder, score)]
    for path in [*(folder / name for name in TABLE_NAMES), *plots]:
        check_output(path, force=force or (path.is_file() and _signature(path).exists()), inputs=inputs)


def _plot_paths(folder: Path, score: str) -> list[Path]:
    return [folder / f"{score}.{suffix}" for suffix in ("png", "pdf")]


def _signature(path: Path) -> Path:
    return path.parent / "runs" / f"{hashlib.sha256(path.read_bytes()).hexdigest()[:32]}.written"


def _sign(path: Path) -> None:
    signature = _signature(path)
    signature.parent.mkdir(exist_ok=True)
    signature.touch()
