"""`channelchart fit`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from channelchart.cli.options import Assignments, Device, Force, MaxSpeed, Output, Seed, Split


def fit(
    dataset: Path,
    /,
    *,
    output: Annotated[Output, Parameter(help="The .safetensors model to write.")],
    method: str = "auto",
    seed: Seed = 0,
    max_speed: MaxSpeed = None,
    anchors: Annotated[str | None, Parameter(metavar="FRACTION|FILE")] = None,
    floor_plan: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    start_from: Annotated[Path | None, Parameter(metavar="MODEL")] = None,
    hold_out: float = 0.0,
    split: Split = "track",
    assignments: Assignments = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Learn a chart from a dataset.

    Args:
        dataset: An HDF5 dataset, from `simulate`, `import` or your own code.
        method: auto; the paper's plain, fad or fad-mad; geodesic, siamese, triplet or bilateration; the baselines
            fingerprint, pca, sammon, isomap or eigenmaps; or your own, as FILE.py:NAME.
        anchors: In place of the file's anchors: a share of its true positions to reveal, such as 0.1, or a CSV file
            with the columns index, x, y (or latitude, longitude) and optionally error_m.
        floor_plan: In place of the file's floor plan: a GeoJSON polygon of where users can be, in the metres of the
            antenna positions or anchors.
        start_from: A model of auto to bring up to date, in its old frame, for changed gains, phases and delays and
            turned arrays. The dataset needs no anchors.
        hold_out: A share of the samples to train without. `evaluate` scores them, given the same options.
    """
    from channelchart.dataset import load_dataset
    from channelchart.experiments.holdout import held_out
    from channelchart.methods import fitting
    from channelchart.methods.model import load_model
    from channelchart.support.files import check_output
    from channelchart.support.settings import parse_assignments

    check_output(output, force=force, inputs=[dataset, anchors or dataset, floor_plan or dataset])
    settings, data = parse_assignments(assignments or []), load_dataset(dataset)
    old = None if start_from is None else load_model(start_from)
    fraction, source = _fraction(anchors), "the file's"
    notes: list[str] = []
    if fraction is not None:
        data, source = data.with_anchors(data.reveal_anchors(fraction, seed)), "revealed from the truth"
    elif anchors is not None:
        from channelchart.importers import with_anchor_file

        data, notes = with_anchor_file(data, anchors)
        source = f"from {anchors}"
    training = data.measurements
    if hold_out:
        training = training.rows(~held_out(data, hold_out, split, seed))
    model = fitting.fit(
        training,
        method,
        max_speed=max_speed,
        floor_plan=floor_plan,
        seed=seed,
        settings=settings,
        device=device,
        start_from=old,
    )
    model.save(output, force=force)
    given = f"{len(training.anchors)} anchors ({source})" if len(training.anchors) else "no anchors"
    made = model.method if old is None else f"{start_from} brought up to date"
    print(f"{output}: {made} on {len(training)} samples with {given}; positions are in {model.unit}.")
    for note in (*notes, *model.notes):
        print(note)


def _fraction(text: str | None) -> float | None:
    """0.1 from "0.1" or "10%"; None for what must be a file name."""
    try:
        return None if text is None else float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
