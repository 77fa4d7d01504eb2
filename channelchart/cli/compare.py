"""`channelchart compare`."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from channelchart.cli.options import Assignments, Device, Force, MaxSpeed, Seed, Split
from channelchart.cli.scoring import Given, Sizes


def compare(
    *sources: str,
    methods: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    seed: Seed = 0,
    seeds: int = 1,
    anchors: float | None = None,
    max_speed: MaxSpeed = None,
    hold_out: float = 0.0,
    split: Split = "track",
    given: Given = "all",
    sizes: Sizes = None,
    scores: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    assignments: Assignments = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Train several methods, and compare them in a table and a figure.

    --set changes the scenarios (radio.snr_db=10), every method (fit.steps=2000) or one, by its name or its label
    (fad.steps=2000).

    Args:
        sources: Scenarios and HDF5 datasets; by default vanilla-los, berlin-los and berlin-nlos.
        methods: By default the paper's plain, fad and fad-mad, and auto. `fit --help` lists the others, and
            mine.py:NAME is your own. LABEL=METHOD gives one a label, so that it can run with several settings.
        output: The folder for the tables (CSV and LaTeX) and the figure; by default a new one under results/.
        seeds: How many seeds to run, from --seed up. Several give a spread, and tell which differences exceed it.
        anchors: A share of the true positions to reveal, such as 0.1, in place of the data's own anchors.
        hold_out: Train without this share of the samples, and score those alone.
        scores: The columns of the LaTeX table, such as TW CT KS mean_m p95_m fit_s.
    """
    from channelchart.experiments import comparison
    from channelchart.experiments.comparison_report import OUTPUT_NAMES
    from channelchart.experiments.latex import DEFAULT_SCORES
    from channelchart.experiments.text import check_scores
    from channelchart.support.files import check_output
    from channelchart.support.settings import parse_assignments

    check_scores(columns := _listed(scores or DEFAULT_SCORES))
    folder = output or next(path for n in count(1) if not (path := Path("results", f"compare-{n}")).exists())
    for name in OUTPUT_NAMES:
        check_output(folder / name, force=force, inputs=sources)
    result = comparison.compare(
        sources or comparison.DEFAULT_SCENARIOS,
        _listed(methods or comparison.DEFAULT_METHODS),
        seeds=range(seed, seed + min(seeds, 2**31)),
        overrides=parse_assignments(assignments or []),
        anchors=anchors,
        max_speed=max_speed,
        hold_out=hold_out,
        split=split,
        given=given,
        sizes=sizes,
        device=device,
    )
    print(result)
    print("\nWrote", ", ".join(map(str, result.save(folder, scores=columns, force=force))))


def _listed(words: Sequence[str]) -> list[str]:
    """Commas part names as spaces do, but a label may have them: `a,b` is two, and `Ours, short=a` is one."""
    return [name for word in words for name in re.split(r",(?! )", word) if name]
