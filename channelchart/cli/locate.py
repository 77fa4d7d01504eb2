"""`channelchart locate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from channelchart.cli.options import AllAnchors, Causal, Code, Device, Force, GainDb, Output
from channelchart.cli.startup import importing


def locate(
    model: Path,
    dataset: Path,
    /,
    *,
    output: Annotated[Output, Parameter(help="The CSV file to write.")],
    causal: Causal = False,
    gain_db: GainDb = None,
    all_anchors: AllAnchors = False,
    code: Code = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Write the position of every sample to CSV, in the order of the file.

    The columns are x, y (and z), the horizontal 90% error radius_m if the method gives one, unfamiliar (1 for a sample
    unlike the training data), and in_metres (0 for chart units).

    Args:
        model: A model from `fit`.
        dataset: An HDF5 dataset from the same arrays and radio.
    """
    with importing():
        import numpy as np

        from channelchart.dataset import load_dataset
        from channelchart.methods.model import load_model
        from channelchart.methods.registry import METHOD_NAMES
        from channelchart.support.files import check_output
        from channelchart.support.tables import write_table

        check_output(output, force=force, inputs=[model, dataset])
        fitted = load_model(model, code=code)
    # Our methods read the CSI once, so holding it would gain nothing. A user's own may expect an ordinary array.
    given = load_dataset(dataset, in_memory=False if fitted.method in METHOD_NAMES else None).measurements
    positions, radius_m, unfamiliar = fitted.estimate(
        given, causal=causal, gain_db=gain_db, all_anchors=all_anchors, device=device
    )
    assert unfamiliar is not None
    columns = dict(zip("xyz", positions.T, strict=False))
    if radius_m is not None:
        columns["radius_m"] = radius_m
    columns |= {"unfamiliar": unfamiliar, "in_metres": np.full(len(positions), fitted.in_metres)}
    write_table(output, columns, force=force)
    flagged = f"; {unfamiliar.sum()} are flagged as unlike the training data" if unfamiliar.any() else ""
    print(f"{output}: {len(positions)} positions in {fitted.unit}{flagged}.")
