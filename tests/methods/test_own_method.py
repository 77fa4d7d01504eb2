import json
import pickle
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import channelchart as cc
from channelchart.methods.registry import METHOD_NAMES, method_names, refer_to
from channelchart.support.processes import LocalWorkers

MINE = """
from dataclasses import dataclass
import numpy as np
import channelchart as cc
from neighbour import SHIFT

@cc.storable("test-mean")
@dataclass
class Mean:
    centre: np.ndarray
    in_metres = True

    def locate(self, measurements):
        return np.tile(self.centre, (len(measurements), 1))

def ours(measurements, seed, scale: float = 1.0):
    return Mean(scale * measurements.anchors.positions_m[:, :2].mean(0) + SHIFT)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "neighbour.py").write_text("SHIFT = 0")
    sys.modules.pop("mine", None)  # Other tests load files of that name too.
    yield tmp_path
    for name in ("mine", "neighbour"):
        sys.modules.pop(name, None)


def giving(locate, **attributes):
    return lambda measurements, seed: SimpleNamespace(locate=locate, **attributes)


def zeros(measurements):
    return np.zeros((len(measurements), 2))


def test_a_function_sees_the_measurements_as_given_and_cannot_change_them(small_dataset):
    given = small_dataset.measurements
    before = given.csi.copy()

    def ours(measurements, seed):
        assert seed == 7 and not hasattr(measurements, "positions")
        np.testing.assert_array_equal(measurements.anchors.positions_m, given.anchors.positions_m)
        table = {row.tobytes(): at for row, at in zip(measurements.csi, small_dataset.positions, strict=True)}
        measurements.csi[:] = 0
        return SimpleNamespace(locate=lambda new: [table[row.tobytes()] for row in new.csi], in_metres=True)

    model = cc.fit(small_dataset, ours, seed=7)
    np.testing.assert_array_equal(given.csi, before)
    np.testing.assert_array_equal(model.locate(small_dataset), small_dataset.positions)
    scored = cc.evaluate(model, small_dataset)
    assert (model.method, scored["mean_m"], scored.protocol["anchors_left_out"]) == ("ours", 0, 60)


def test_annotations_may_name_what_only_a_type_checker_imports(small_dataset):
    def locate(new: Unknown) -> Unknown:  # noqa: F821
        return zeros(new)

    def ours(measurements: Unknown, seed, steps: int = 5, kind: Unknown | None = None):  # noqa: F821
        return SimpleNamespace(locate=locate)

    model = cc.fit(small_dataset, ours, settings={"steps": 9.0})
    assert model.locate(small_dataset).shape == (300, 2) and repr(model.settings) == "{'steps': 9, 'kind': None}"


def test_keyword_parameters_are_settings(small_dataset):
    def ours(measurements, seed, steps: int = 5, *, squash=np.tanh, device="cpu"):
        return SimpleNamespace(locate=zeros, notes=f"{steps} steps on {device}")

    model = cc.fit(small_dataset, ours, settings={"steps": 9}, device="cpu")
    assert model.settings == {"steps": 9, "squash": "tanh"}
    assert (model.notes, model.in_metres) == (("9 steps on cpu",), False)
    assert cc.fit(small_dataset, partial(ours, steps=2)).settings["steps"] == 2
    for settings, message in [({"step": 1}, "did you mean 'steps'"), ({"steps": "many"}, "steps: .*integer")]:
        with pytest.raises(cc.InputError, match=message):
            cc.fit(small_dataset, ours, settings=settings)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda measurements: None, r"function of \(measurements, seed\)"),
        (lambda measurements, seed: zeros(measurements), "must return an object with `locate"),
        (giving(lambda new: zeros(new).T), r"shape \(300, 2 or 3\); it gave float64 of shape \(2, 300\)"),
        (giving(lambda new: None), "it gave None"),
        (giving(lambda new: zeros(new) + np.nan), "NaN or infinity for 300"),
        ("mine.py", "FILE.py:NAME"),
        ("absent.py:ours", "does not exist"),
        ("mine.py:our", "Did you mean 'ours'"),
        ("no_such_package.module:ours", "Install it"),
        ("broken.py:ours", r"broken.py does not load at line 2 \(ZeroDivisionError"),
    ],
)
def test_a_mistake_in_a_method_is_named(small_dataset, folder, method, message):
    (folder / "broken.py").write_text("x = 0\n1 / x")
    with pytest.raises(cc.InputError, match=message):
        cc.fit(small_dataset, method).locate(small_dataset)


@pytest.mark.parametrize(
    ("attributes", "causal", "sees"), [({}, False, 1), ({"uses_context": False}, False, 0), ({}, True, 0)]
)
def test_tracks_and_anchors_reach_only_a_locator_that_may_use_them(small_dataset, attributes, causal, sees):
    def context(new):
        return zeros(new) + np.array([len(new.anchors), len(new.time_order())])

    model = cc.fit(small_dataset, giving(context, **attributes))
    assert model.locate(small_dataset, causal=causal)[0].tolist() == [60 * sees, 60 * sees]
    assert model.uses_context == (not attributes)


def test_a_function_may_return_a_model_and_its_unused_anchors_are_not_scored(small_dataset, tmp_path):
    def fad(measurements, seed):
        return cc.fit(replace(measurements, anchors=measurements.anchors.chosen(slice(30))), "fingerprint")

    cc.fit(small_dataset, fad).save(tmp_path / "m.safetensors")
    model = cc.load_model(tmp_path / "m.safetensors")
    np.testing.assert_array_equal(model.locate(small_dataset), fad(small_dataset.measurements, 0).locate(small_dataset))
    assert (model.method, model.uses_context) == ("own fad", False)
    assert cc.evaluate(model, small_dataset).protocol["anchors_left_out"] == 60


def test_the_digest_follows_the_file_and_what_it_imports(folder):
    digests = [refer_to("mine.py:ours").digest, refer_to("mine.py:ours").digest]
    for name in ("mine.py", "neighbour.py"):
        (folder / name).write_text((folder / name).read_text() + "\nOTHER = 1")
        digests.append(refer_to("mine.py:ours").digest)
    assert digests[0] == digests[1] and len(set(digests)) == 3


def test_the_digest_of_a_notebooks_function_follows_what_it_uses_and_nothing_else():
    def digest(width=1, rate=2, other=3, file="cell"):
        cell = (
            f"other = {other}\nclass Net:\n size: int\n def f(self): return {width}\n"
            f"rate = {rate}\nours = lambda m, s: Net(rate)"
        )
        names = {"__name__": "__main__"}
        exec(compile("\n" * other + cell, file, "exec"), names)
        return refer_to(names["ours"]).digest

    assert digest() == digest(other=4, file="another cell")
    assert len({digest(), digest(width=5), digest(rate=5)}) == 3


def test_a_reference_carries_its_code_to_a_worker(small_dataset, folder):
    shift = np.array([3.0, 4.0])
    references = [refer_to("mine.py:ours"), refer_to(giving(lambda new: zeros(new) + shift)), refer_to("fingerprint")]
    expected = [cc.fit(small_dataset, reference).locate(small_dataset) for reference in references]
    stale = pickle.dumps(references[0])
    (folder / "mine.py").unlink()

    workers = LocalWorkers(1)
    try:
        for reference, positions in zip(references, expected, strict=True):
            found = workers.call(
                eval, "__import__('channelchart').fit(d, r).locate(d)", {"d": small_dataset, "r": reference}
            )
            np.testing.assert_allclose(found, positions)
    finally:
        workers.close()
    (folder / "neighbour.py").write_text("SHIFT = 1")
    with pytest.raises(cc.InputError, match="another version of the code"):
        cc.fit(small_dataset, pickle.loads(stale))


def test_the_notebooks_method_is_short_uses_nothing_private_and_survives_the_way_to_a_worker():
    notebook = json.loads((Path(__file__).parents[2] / "notebooks/your-own-method.ipynb").read_text(encoding="utf-8"))
    lines = next(cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "code")
    assert len(lines) < 40 and "channelchart" not in "".join(lines) and "._" not in "".join(lines)
    exec("".join(lines), names := {"__name__": "__main__"})
    sent = pickle.loads(pickle.dumps(refer_to(names["cnn"])))
    assert list(sent.method.settings.model_fields) == ["steps", "smoothness"]


def test_files_of_one_name_in_two_folders_keep_their_own_neighbours(small_dataset, folder):
    (folder / "other").mkdir()
    (folder / "other" / "mine.py").write_text(MINE)
    (folder / "other" / "neighbour.py").write_text("SHIFT = 10")
    found = [cc.fit(small_dataset, f"{path}:ours").locator.centre for path in ("mine.py", "other/mine.py", "mine.py")]
    np.testing.assert_allclose(np.array(found) - found[0], [[0, 0], [10, 10], [0, 0]], atol=1e-9)


def test_a_package_adds_a_method_by_entry_point(small_dataset, folder):
    (info := folder / "mine-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0")
    (info / "entry_points.txt").write_text("[channelchart.methods]\ncentre = mine:ours\npca = mine:ours")
    sys.path.insert(0, str(folder))  # Ahead of the folders of other tests, which have a mine.py too.
    assert method_names() == (*METHOD_NAMES, "centre") and "mine" not in sys.modules
    assert cc.fit(small_dataset, "centre", settings={"scale": 0}).locate(small_dataset).max() == 0
    assert not refer_to("pca").is_own


@pytest.mark.parametrize(
    "text",
    [
        "CUDA out of memory. Tried to allocate 2.00 GiB.",
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    ],
)
def test_a_full_gpu_gets_a_message_in_fitting_and_in_locating(small_dataset, text):
    def fail(*arguments, **settings):
        raise RuntimeError(text)

    for method in (fail, giving(fail)):
        with pytest.raises(cc.InputError, match=r"GPU is out of memory.*--device cpu"):
            cc.fit(small_dataset, method).locate(small_dataset)
