"""`channelchart plot`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from channelchart.cli.options import AllAnchors, Assignments, Code, Force, GainDb, Output, Split
from channelchart.cli.scoring import Align, Given


def plot(
    source: str,
    dataset: Path | None = None,
    /,
    *,
    output: Annotated[Output, Parameter(help="The picture to write: .png, .pdf or .svg.")],
    kind: Literal["chart", "errors", "error-map", "tracks"] = "chart",
    align: Align = None,
    hold_out: float = 0.0,
    split: Split = "track",
    given: Given = "all",
    seed: int | None = None,
    assignments: Assignments = None,
    gain_db: GainDb = None,
    all_anchors: AllAnchors = False,
    code: Code = None,
    force: Force = False,
) -> None:
    """Draw a model's chart of a dataset, or its errors; or a dataset's true positions; or a scenario.

    Args:
        source: A model, or a CSV or .npy file of positions from any tool; or, on its own, a dataset or a
            scenario (a name or a TOML file).
        dataset: The samples for the model to locate.
        kind: For a model: the chart beside the truth, the distribution of its errors, their map, or its tracks.
            A model that gives z gets a further panel for it.
        hold_out: Mark the share of the samples that `fit --hold-out` left out, and draw the errors of those alone.
        seed: Of a scenario, by default 0; or of the split, by default the model's.
    """
    from channelchart.dataset import load_dataset
    from channelchart.experiments.figures import plot_model, plot_source
    from channelchart.experiments.positions import holds_positions
    from channelchart.experiments.trial import resolve_source
    from channelchart.plots.style import check_figure_name, save_figure
    from channelchart.support.errors import InputError
    from channelchart.support.files import check_output
    from channelchart.support.settings import parse_assignments

    check_figure_name(output)
    check_output(output, force=force, inputs=[source, dataset or source])
    if dataset is not None:
        if assignments:
            raise InputError("--set changes a scenario; it has no effect on a model. Leave it out.")
        figure = plot_model(
            source, load_dataset(dataset), kind, align=align, hold_out=hold_out, split=split, seed=seed, given=given,
            gain_db=gain_db, all_anchors=all_anchors, code=code,
        )  # fmt: skip
    elif kind != "chart" or align or hold_out or holds_positions(source) or source.lower().endswith(".safetensors"):
        raise InputError("This plot needs a model and a dataset: channelchart plot MODEL DATASET -o FIGURE.png")
    else:
        figure = plot_source(resolve_source(source, parse_assignments(assignments or [])), seed or 0)
    save_figure(figure, output, force=force)
    print(f"Wrote {output}")
