"""`channelchart evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from channelchart.cli.options import AllAnchors, Causal, Code, Device, GainDb, Split
from channelchart.cli.scoring import Align, Given, Sizes


def evaluate(
    model: Path,
    dataset: Path,
    /,
    *,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    align: Align = None,
    hold_out: float = 0.0,
    split: Split = "track",
    given: Given = "all",
    sizes: Sizes = None,
    exact: bool = False,
    seed: int | None = None,
    causal: Causal = False,
    gain_db: GainDb = None,
    all_anchors: AllAnchors = False,
    code: Code = None,
    device: Device = "auto",
) -> None:
    """Score a model, or positions from any tool, against a dataset's true positions.

    Args:
        model: A model from `fit`; or a CSV or .npy file with x, y and perhaps z for each sample, in metres. Give
            --align affine if they are chart units.
        dataset: An HDF5 dataset with true positions.
        as_json: Print JSON.
        hold_out: Score only this share of the samples, and fit the map on the others.
        exact: Above 10,000 samples, compute every score exactly instead of estimating it.
        seed: Seed of the split and of the estimates; by default the model's, which repeats the split made for `fit`.
    """
    import json

    from channelchart.dataset import load_dataset
    from channelchart.experiments import evaluation

    result = evaluation.evaluate(
        model, load_dataset(dataset), align=align, hold_out=hold_out, split=split, seed=seed, sizes=sizes,
        exact=exact, given=given, code=code, causal=causal, gain_db=gain_db, all_anchors=all_anchors, device=device,
    )  # fmt: skip
    print(json.dumps(result.as_dict(), indent=2) if as_json else result)
