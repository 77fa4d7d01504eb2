"""Files of format 1 must open, whole, in every release. They are never rewritten; a new kind of model gets a new file.

NAME.h5 is a dataset, and NAME.npz its arrays. DATASET.KIND.safetensors is a model, and DATASET.KIND.csv what `locate`
gave for it on that dataset.
"""

from pathlib import Path

import numpy as np
import pytest

import channelchart as cc
from channelchart.channels import stored_scenario

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("*.safetensors"))


@pytest.mark.parametrize("path", sorted(HERE.glob("*.h5")), ids=lambda path: path.stem)
def test_a_dataset_opens_whole(path):
    data = cc.load_dataset(path)
    fields = vars(data.measurements) | vars(data.measurements.anchors) | {"positions": data.positions}
    with np.load(path.with_suffix(".npz")) as expected:
        assert "csi" in expected
        for name in expected:
            np.testing.assert_array_equal(fields[name], expected[name], name)
    assert stored_scenario(data.provenance)[0].name == data.provenance["scenario_name"]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_model_locates_as_it_did(path, cli, tmp_path):
    assert cli("locate", path, HERE / f"{path.name.split('.')[0]}.h5", "-o", tmp_path / "p.csv").code == 0
    found, expected = (
        np.genfromtxt(p, delimiter=",", names=True) for p in (tmp_path / "p.csv", path.with_suffix(".csv"))
    )
    assert found.dtype.names == expected.dtype.names
    # Another processor rounds differently, and the solver's iterations magnify that for a few samples.
    for name in {"x", "y", "radius_m"} & set(expected.dtype.names):
        assert np.quantile(abs(found[name] - expected[name]), 0.95) < 0.01 * expected["x"].std()
    assert np.mean(found["unfamiliar"] != expected["unfamiliar"]) < 0.03
    assert (found["in_metres"] == expected["in_metres"]).all()
