"""Runs the Octave lines of docs/formats/matlab.md."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from channelchart.dataset import Dataset
from channelchart.importers import import_dataset
from channelchart.measurements import Measurements
from channelchart.support.errors import InputError

pytestmark = pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")

PAGE = Path(__file__).parents[2] / "docs" / "formats" / "matlab.md"


@pytest.mark.parametrize("shape", [(7, 2, 4, 5), (7, 1, 4, 1)])
def test_a_dataset_survives_loading_and_saving_in_octave(tmp_path, random_csi, shape):
    csi, positions = random_csi(*shape), np.arange(21.0).reshape(7, 3)
    Dataset(Measurements(csi), positions).save(tmp_path / "data.h5")
    save, load = re.findall(r"```octave\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    others = "save('-hdf5', 'mine.h5', 'csi', 'positions'); save('text.mat', 'csi');"
    subprocess.run(
        ["octave-cli", "--norc", "--eval", load + save + others], cwd=tmp_path, check=True, capture_output=True
    )
    for name in ("mine.mat", "mine.h5"):
        data = import_dataset(tmp_path / name, axes="sample,array,antenna,subcarrier")
        np.testing.assert_array_equal(data.measurements.csi, csi)
        np.testing.assert_array_equal(data.positions, positions)
    with pytest.raises(InputError, match="-v7"):
        import_dataset(tmp_path / "text.mat")


def test_octave_cells_structs_ranges_and_strings(tmp_path):
    script = """
        for n = 1:11
          H{n} = n * [1 2 3; 4 5 6] + 1i; run(n).csi = H{n}; run(n).pos = [n 0]; trace{n} = run(n);
        end
        time = 0:0.5:5; site = 'laboratory';
        for format = {'-hdf5', '-v7'}
          save(format{1}, ['cells' format{1}], 'H', 'time', 'site');
          save(format{1}, ['structs' format{1}], 'run', 'time', 'site');
          save(format{1}, ['trace' format{1}], 'trace', 'time', 'site');
        end
    """
    subprocess.run(["octave-cli", "--norc", "--eval", script], cwd=tmp_path, check=True, capture_output=True)
    expected = np.arange(1, 12)[:, None, None] * np.arange(1, 7).reshape(2, 3) + 1j
    paths = list(tmp_path.iterdir())
    assert len(paths) == 6
    for path in paths:
        data = import_dataset(path, axes="sample,antenna,subcarrier")
        np.testing.assert_array_equal(data.measurements.csi[:, 0], expected)
        np.testing.assert_array_equal(data.measurements.timestamps_s, np.arange(11) / 2)
        assert "site" not in data.provenance["import_notes"]
        assert path.name.startswith("cells") or data.positions[:, 0].tolist() == list(range(1, 12))
