"""The scores' names and digits, and plain-text tables of them."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from channelchart.support.errors import InputError


class Score(NamedTuple):
    """A `label` for a row or an axis, a short `heading` for a column, and if lower (-1) or higher (1) is better."""

    label: str
    heading: str
    better: int


_SCORES = {
    "KS": Score("KS", "KS", -1),
    "Rajski": Score("Rajski", "Rajski", -1),
    "mean_m": Score("mean error, m", "Mean", -1),
    "median_m": Score("median error (CEP), m", "Median", -1),
    "rms_m": Score("RMS error, m", "RMS", -1),
    "p95_m": Score("95% error (R95), m", "95%", -1),
    "track_mean_m": Score("mean error on tracks, m", "Tracks", -1),
    "horizontal_mean_m": Score("mean horizontal error, m", "Horizontal", -1),
    "vertical_mean_m": Score("mean vertical error, m", "Vertical", -1),
    "right_floor": Score("share on the right floor", "Floor", 1),
    "radius_coverage": Score("90% radius holds", "Coverage", 0),
    "fit_s": Score("time to fit, s", "Fit", 0),
    "locate_s": Score("time to locate, s", "Locate", 0),
}
TIMES = ("fit_s", "locate_s")
SCORE_PATTERN = "|".join([r"(TW|CT)(@\d+)?", *_SCORES])


def about(name: str) -> Score:
    return _SCORES.get(name, Score(name, name, 1))


def check_scores(names: Iterable[str]) -> None:
    for name in names:
        if not re.fullmatch(SCORE_PATTERN, name):
            raise InputError(f"scores: there is no score {name!r}. Choose from TW, CT, TW@K, {', '.join(_SCORES)}.")


def in_order(names: Iterable[str]) -> list[str]:
    """Each score once: TW and CT by their K, and then the others."""

    def place(name: str) -> tuple[int, int]:
        kind, _, size = name.partition("@")
        return ["TW", "CT", *_SCORES].index(kind), int(size or 0)

    return sorted(set(names), key=place)


def score_label(name: str) -> str:
    """What a score is called in a table or on an axis."""
    return about(name).label


def score_text(name: str, value: float, spread: float | None = None) -> str:
    """A score with the digits that its kind deserves, and its spread if it has one."""
    digits = (1 if value >= 10 else 2 if value >= 1 else 3) if name.endswith(("_m", "_s")) else 4
    return f"{value:.{digits}f}" + ("" if spread is None else f" +- {spread:.{digits}f}")


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as aligned lines; the first column is flush left and the rest flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "   ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)]).rstrip()
        for first, *rest in rows
    )


def listed(words: Sequence[str]) -> str:
    """For example, "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
