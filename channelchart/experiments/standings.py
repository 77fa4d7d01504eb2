"""Several methods on one dataset over several seeds: the part of a table that `compare` and `sweep` share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, takewhile
from typing import Any, NamedTuple

import numpy as np

from channelchart.experiments.protocol import MARK, notes_on_givens, notes_on_scores
from channelchart.experiments.text import TIMES, about, in_order, listed, score_text
from channelchart.metrics.significance import LEVEL, Difference, paired_difference

# One method with one seed, as `Evaluation.as_dict` gives it.
Result = Mapping[str, Any]

DIFFERENCE_COLUMNS = ("score", "method", "other", "difference", "margin_95", "p_value", "exceeds_noise", "seeds")


class Cell(NamedTuple):
    """A score's mean and standard deviation over the `seeds` that have it. A time has its median and no spread."""

    value: float
    spread: float | None
    seeds: int


@dataclass(frozen=True, eq=False)
class Standings:
    """The `results` of each method's label, one for each seed, on the dataset called `name`."""

    name: str
    results: Mapping[str, Sequence[Result]]

    @cached_property
    def scores(self) -> list[str]:
        """The names of all that were taken, and of the times."""
        return in_order(score for by_score in self._values.values() for score in by_score)

    @cached_property
    def seeds(self) -> list[int]:
        return sorted({result["seed"] for result in self._all})

    @property
    def seeds_text(self) -> str:
        """Such as "seed 0", "seeds 0 and 1" or "seeds 0 to 9"."""
        first, last, count = self.seeds[0], self.seeds[-1], len(self.seeds)
        named = f"{first} to {last}" if 2 < count == last - first + 1 else listed(list(map(str, self.seeds)))
        return f"seed{'s' * (count > 1)} {named}"

    def named(self, score: str) -> str:
        """TW and CT stand for those with the largest K."""
        return next((name for name in reversed(self.scores) if name.startswith(f"{score}@")), score)

    def cell(self, label: str, score: str) -> Cell | None:
        values = list(self._values.get(label, {}).get(self.named(score), {}).values())
        if not values:
            return None
        if score in TIMES:  # The first run also loads libraries.
            return Cell(float(np.median(values)), None, len(values))
        return Cell(float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None, len(values))

    def text(self, label: str, score: str) -> str:
        """A cell as it is printed, with the number of seeds if some lack the score."""
        if (cell := self.cell(label, score)) is None:
            return ""
        short = f" [{cell.seeds} of {len(self.seeds)} seeds]" if cell.seeds < len(self.seeds) else ""
        return score_text(score, cell.value, cell.spread) + short

    def mark(self, label: str) -> str:
        """`MARK` for a method that had more than each sample's CSI while it located."""
        return MARK if any(result["located_with"] for result in self.results[label]) else ""

    def dimensions(self, label: str) -> str:
        """Such as " (2-D)", to follow a label; empty if every method is scored in the plane."""
        return f" ({'/'.join(f'{count}-D' for count in self._dimensions(label))})" if self._has_3d else ""

    def counted(self, key: str) -> str:
        """A count of the protocol, or its range over the seeds."""
        low, high = min(counts := [result[key] for result in self._all]), max(counts)
        return str(low) if low == high else f"{low} to {high}"

    def difference(self, score: str, label: str, other: str) -> tuple[Difference, int] | None:
        """Over the seeds that both have, and their number. None if the two cannot be compared by this score."""
        first, second = (self._values[name].get(score, {}) for name in (label, other))
        seeds = [seed for seed in first if seed in second]
        is_alike = score == "horizontal_mean_m" or len({*self._dimensions(label), *self._dimensions(other)}) == 1
        if not (seeds and is_alike and about(score).better):
            return None
        return paired_difference([first[seed] for seed in seeds], [second[seed] for seed in seeds]), len(seeds)

    def differences(self) -> Iterator[dict[str, Any]]:
        """A row of `DIFFERENCE_COLUMNS` for each score and pair of methods: the method's score less the other's."""
        for score in self.scores:
            for pair in combinations(self.results, 2):
                if found := self.difference(score, *pair):
                    difference, seeds = found
                    row = score, *pair, *difference, difference.exceeds_noise, seeds
                    yield dict(zip(DIFFERENCE_COLUMNS, row, strict=True))

    def leaders(self, score: str) -> list[str]:
        """The methods from the best down, until one differs from it by more than the noise. Empty without a contest.

        So a poor method is not among them merely because its scores scatter widely.
        """
        score = self.named(score)
        cells = {label: cell for label in self.results if (cell := self.cell(label, score))}
        if len(cells) < 2 or len(self.seeds) < 2:
            return []
        best, *others = sorted(cells, key=lambda label: -about(score).better * cells[label].value)
        gaps = {label: found[0] for label in others if (found := self.difference(score, best, label))}
        if len(gaps) < len(others):
            return []
        return [best, *takewhile(lambda label: not gaps[label].exceeds_noise, others)]

    def notes(self, titles: Mapping[str, str] | None = None) -> list[str]:
        """The protocol in sentences, with the labels replaced by their `titles`."""
        protocols = {(titles or {}).get(label, label): own for label, own in self.results.items()}
        over = f"Mean +- standard deviation over {self.seeds_text}; times are medians."
        return [
            *notes_on_givens(protocols),
            *notes_on_scores(protocols),
            over if len(self.seeds) > 1 else f"Only {self.seeds_text}, so differences may be noise.",
        ]

    @property
    def _all(self) -> list[Result]:
        return [result for own in self.results.values() for result in own]

    @cached_property
    def _has_3d(self) -> bool:
        return any(result["dimensions"] == 3 for result in self._all)

    def _dimensions(self, label: str) -> list[int]:
        return sorted({result["dimensions"] for result in self.results[label]})

    @cached_property
    def _values(self) -> dict[str, dict[str, dict[int, float]]]:
        """By label, score and seed."""
        values: dict[str, dict[str, dict[int, float]]] = {label: {} for label in self.results}
        for label, own in self.results.items():
            for result in own:
                scores = result["scores"] | result["seconds"]
                if self._has_3d and "mean_m" in scores:  # That of a 2-D method is its horizontal error.
                    scores.setdefault("horizontal_mean_m", scores["mean_m"])
                for score, value in scores.items():
                    values[label].setdefault(score, {})[result["seed"]] = value
        return values


def leaders_note(shown_as: str) -> str:
    return (
        f"{shown_as}: the best method, and the next best until a paired t-test over the seeds sets one apart from it "
        f"(p below {LEVEL})."
    )


def shared_notes(tables: Sequence[Standings], titles: Mapping[str, str] | None = None) -> list[str]:
    """The notes of several datasets, each once. One that does not hold for all names those that it is for."""
    holders: dict[str, list[str]] = {}
    for table in tables:
        for note in table.notes(titles):
            holders.setdefault(note, []).append(table.name)
    return [
        note if len(names) == len(tables) else f"{note.removesuffix('.')} ({'; '.join(names)})."
        for note, names in holders.items()
    ]
