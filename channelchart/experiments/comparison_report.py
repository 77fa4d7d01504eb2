"""The result of `compare`, as text, CSV, LaTeX and a figure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from channelchart import metrics
from channelchart.experiments.evaluation import Evaluation
from channelchart.experiments.latex import DEFAULT_SCORES, latex_tables
from channelchart.experiments.outputs import write_records, write_text
from channelchart.experiments.protocol import MARK, notes_on_givens, protocol_columns
from channelchart.experiments.published import published_scores
from channelchart.experiments.standings import DIFFERENCE_COLUMNS, Standings, leaders_note
from channelchart.experiments.text import TIMES, in_order, listed, score_label, score_text, text_table
from channelchart.measurements.floor_plan import FloorPlan
from channelchart.support.files import PathLike, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from channelchart.plots.chart_rows import ChartRow

OUTPUT_NAMES = tuple(f"comparison{end}" for end in (".csv", ".png", ".pdf", ".tex", "-seeds.csv", "-differences.csv"))
_TITLES = {"plain": "Plain", "fad": "FAD", "fad-mad": "FAD&MAD"}


@dataclass(frozen=True, eq=False)
class DatasetResults:
    """One source's `evaluations`, by label and then seed, with what there is to draw of the first seed's dataset."""

    name: str
    truth: np.ndarray
    track: np.ndarray
    antenna_positions_m: np.ndarray | None
    floor_plan: FloorPlan | None
    paper_channel: str | None
    evaluations: dict[str, list[Evaluation]]

    @cached_property
    def standings(self) -> Standings:
        return Standings(
            self.name, {label: [run.as_dict() for run in runs] for label, runs in self.evaluations.items()}
        )

    def records(self) -> Iterator[dict[str, Any]]:
        for label, (first, *_) in self.evaluations.items():
            for score in self.standings.scores:
                if score in TIMES or (cell := self.standings.cell(label, score)) is None:
                    continue
                yield {
                    "dataset": self.name,
                    "generator": first.protocol["generator"],
                    "method": label,
                    "score": score,
                    "value": cell.value,
                    "std": cell.spread,
                    "seeds": cell.seeds,
                    "paper": self._published(label).get(score),
                    "anchors": first.protocol["training_anchors"],
                    "hold_out": first.protocol["hold_out"],
                    "estimated": score in first.standard_errors,
                    **protocol_columns(first.protocol),
                }

    def chart_row(self, titles: Mapping[str, str]) -> ChartRow:
        """The truth, and each method's chart from the first seed. One in chart units is only turned and scaled."""
        from channelchart.plots.chart_rows import ChartRow
        from channelchart.plots.maps import Landmarks

        charts, is_known = [("ground truth", self.truth)], np.isfinite(self.truth).all(axis=1)
        for label, (run, *_) in self.evaluations.items():
            points = run.located.estimate.positions
            if run.located.alignment != "none":
                points = metrics.align(points, np.nan_to_num(self.truth[:, :2]), "similarity", is_known)
            error = f", {score_text('mean_m', run['mean_m'])} m" if "mean_m" in run.scores else ""
            title = titles.get(label, label) + self.standings.mark(label) + self.standings.dimensions(label)
            charts.append((f"{title}\nKS {run['KS']:.2f}{error}", points))
        landmarks = Landmarks.of(self.antenna_positions_m, self.truth[run.located.is_anchor], self.floor_plan)
        return ChartRow(self.name, charts, self.track, landmarks, run.located.held)

    def __str__(self) -> str:
        table, labels = self.standings, list(self.evaluations)
        rows = [["", *(label + table.mark(label) + table.dimensions(label) for label in labels), "best"]]
        for score in table.scores:
            cells = [table.text(label, score) + self._in_brackets(label, score) for label in labels]
            rows.append([score_label(score), *cells, ", ".join(table.leaders(score))])
        has_leaders = any(row[-1] for row in rows[1:])
        notes = table.notes() + [leaders_note("best")] * has_leaders
        if any(map(self._published, labels)):
            notes.append(f"In brackets: the paper's Table 3 for {self.paper_channel}.")
        return "\n".join([self._heading(), text_table([row if has_leaders else row[:-1] for row in rows]), *notes])

    def _heading(self) -> str:
        p, count = next(iter(self.evaluations.values()))[0].protocol, self.standings.counted
        source = f"{p['generator']} generator, " if p["generator"] else ""
        held = f", {count('scored')} held out" if p["hold_out"] else ""
        anchors = f"{count('training_anchors')} of them revealed as anchors"
        return f"{self.name}: {source}{count('samples')} samples, {anchors}{held}"

    def _published(self, label: str) -> dict[str, float]:
        return published_scores(self.paper_channel, self.evaluations[label][0].protocol["method"])

    def _in_brackets(self, label: str, score: str) -> str:
        return f" ({published[score]:.4f})" if score in (published := self._published(label)) else ""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The `results` of each source, and the `settings` that were changed for each label."""

    results: list[DatasetResults]
    settings: Mapping[str, Mapping[str, Any]]

    def records(self) -> list[dict[str, Any]]:
        """One dictionary for each dataset, method and score, over all seeds; `pandas.DataFrame` takes the list."""
        changes = {label: settings_text(own) for label, own in self.settings.items()}
        return [r | {"settings": changes[r["method"]]} for result in self.results for r in result.records()]

    def runs(self) -> list[dict[str, Any]]:
        """One dictionary for each dataset, method and seed, with its scores and its times to fit and to locate."""
        return [
            {"dataset": result.name, "method": label, "seed": run.protocol["seed"]}
            | protocol_columns(run.protocol)
            | run.scores
            | run.seconds
            for result in self.results
            for label, runs in result.evaluations.items()
            for run in runs
        ]

    def differences(self) -> list[dict[str, Any]]:
        """One dictionary for each dataset, score and pair of methods, which says if they differ beyond the noise."""
        return [{"dataset": result.name} | row for result in self.results for row in result.standings.differences()]

    def latex(self, scores: Sequence[str] = DEFAULT_SCORES) -> str:
        """A booktabs table of these scores. TW and CT stand for those with the largest K."""
        return latex_tables([result.standings for result in self.results], scores, _TITLES, self._changes(_TITLES))

    def figure(self) -> Figure:
        """A row for each source: the truth and each method's chart, from the first seed."""
        from channelchart.plots.chart_rows import plot_chart_rows

        protocols = {
            _TITLES.get(label, label): [result.evaluations[label][0].protocol for result in self.results]
            for label in self.settings
        }
        first = next(iter(protocols.values()))[0]
        notes = [
            f"Seed {first['seed']}; Kruskal stress and mean error{' of those held out' * bool(first['hold_out'])}."
        ]
        if aligned := [title for title, own in protocols.items() if any(p["alignment"] != "none" for p in own)]:
            notes[0] += f" {listed(aligned)}: chart units, turned and scaled here; error after an affine fit."
        notes += [note for note in notes_on_givens(protocols) if note.startswith(MARK)]
        return plot_chart_rows([result.chart_row(_TITLES) for result in self.results], notes)

    def save(self, folder: PathLike, *, scores: Sequence[str] = DEFAULT_SCORES, force: bool = False) -> list[Path]:
        """Writes `records()`, `figure()`, `latex(scores)`, `runs()` and `differences()`, and returns their paths."""
        from channelchart.plots.style import save_figure

        paths = [check_output(Path(folder, name), force=force) for name in OUTPUT_NAMES]
        table, png, pdf, tex, seeds, differences = paths
        latex, runs = self.latex(scores), self.runs()
        write_records(table, self.records(), force=force)
        taken = in_order(name for result in self.results for name in result.standings.scores)
        write_records(seeds, runs, [*(name for name in runs[0] if name not in taken), *taken], force=force)
        write_records(differences, self.differences(), ["dataset", *DIFFERENCE_COLUMNS], force=force)
        write_text(tex, latex, force=force)
        figure = self.figure()
        for path in (png, pdf):
            save_figure(figure, path, force=force)
        return paths

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [*map(str, self.results), "\n".join(self._changes({}))]))

    def _changes(self, titles: Mapping[str, str]) -> list[str]:
        return [
            f"Changed for {titles.get(label, label)}: {settings_text(own)}."
            for label, own in self.settings.items()
            if own
        ]


def settings_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={getattr(value, '__name__', value)}" for name, value in settings.items())
