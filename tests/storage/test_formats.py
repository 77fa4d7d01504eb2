"""Saved models give what they gave, whatever later happens to the code's constants.

In each folder of samples, DATASET.KIND.safetensors is a model, and DATASET.KIND.csv what `locate` gave for it on
DATASET.h5. Samples are never rewritten. Those from format 2 on are located on samples that they were not trained on,
on a track and alone, so that all they store shows in the result.
"""

import re
import sys
from dataclasses import dataclass, fields, replace
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import channelchart as cc
from channelchart.methods.registry import METHOD_NAMES
from channelchart.storage import classes
from channelchart.storage.classes import Stored, build, rewritten
from channelchart.storage.model_file import read_tree

TESTS = Path(__file__).parents[1]
FORMAT_1 = sorted([*TESTS.glob("format_1/*.safetensors"), *TESTS.glob("storage/format_1_more/*.safetensors")])
FORMAT_2 = sorted(TESTS.glob("format_2/*.safetensors"))
FORMAT_3 = sorted([*TESTS.glob("format_3/*.safetensors"), *TESTS.glob("storage/format_3_more/*.safetensors")])
RECENT = FORMAT_2 + FORMAT_3 + sorted(TESTS.glob("format_4/*.safetensors"))
EACH = pytest.mark.parametrize("path", FORMAT_1 + RECENT, ids=lambda path: f"{path.parent.name}-{path.stem}")


@cc.storable("sample-fence")
@dataclass(frozen=True)
class Fence:
    """The user's own evidence in one of the samples: nobody is more than `reach_m` from `centre_m`."""

    centre_m: np.ndarray
    reach_m: float
    name = "fence"

    def observe(self, measurements):
        return abs(measurements.csi[:, 0, 0, 0])

    def refit(self, observed, belief):
        return self

    def likelihood(self, observed):
        def log_likelihood(rows, points, blur_m):
            beyond_m = np.linalg.norm(points - self.centre_m, axis=2) - self.reach_m
            return np.where(beyond_m > 0, -np.inf, beyond_m / 200 * np.log(observed[rows, None]))

        return log_likelihood


@cache
def dataset_of(path):
    return cc.load_dataset(path.with_name(path.name.split(".")[0] + ".h5"))


@cache
def expected_of(path, causal=False):
    return np.genfromtxt(path.with_suffix(".causal.csv" if causal else ".csv"), delimiter=",", names=True)


def departure(model, path, causal=False):
    """How far the model's positions and radii are from the saved ones, as a share of each sample's radius or else of
    a twentieth of the chart. Another processor's rounding may move a few samples, so this is the 95% quantile."""
    found, expected = model.estimate(dataset_of(path), causal=causal), expected_of(path, causal)
    assert (found.radius_m is not None) == ("radius_m" in expected.dtype.names)
    axes = [axis for axis in "xyz" if axis in expected.dtype.names]
    moves = np.linalg.norm(found.positions - np.column_stack([expected[axis] for axis in axes]), axis=1)
    if found.radius_m is None:
        return np.quantile(moves, 0.95) / (expected["x"].std() / 20)
    return np.quantile(
        np.maximum(moves, abs(found.radius_m - expected["radius_m"])) / (expected["radius_m"] + 1e-9), 0.95
    )


def stored_objects(tree):
    found = []
    rewritten(tree, lambda stored: found.append(stored) or stored)
    return found


@EACH
def test_a_model_locates_as_it_did_and_again_once_saved_anew(path, tmp_path):
    model = cc.load_model(path)
    assert departure(model, path) < 0.02
    assert np.mean(model.estimate(dataset_of(path)).unfamiliar != expected_of(path)["unfamiliar"]) < 0.03
    model.save(tmp_path / "again.safetensors")
    assert departure(cc.load_model(tmp_path / "again.safetensors"), path) < 0.02


@pytest.mark.parametrize("path", [path for path in RECENT if path.with_suffix(".causal.csv").exists()])
def test_a_model_that_refines_in_few_rounds_locates_as_it_did_in_causal_mode(path):
    model = cc.load_model(path)
    assert departure(model, path, causal=True) < 0.02
    assert departure(replace(model, locator=replace(model.locator, causal_rounds=7)), path, causal=True) > 0.02


@EACH
def test_a_tree_gives_every_field_so_that_no_default_can_change_it(path):
    cc.load_model(path)
    for stored in stored_objects(read_tree(path)):
        assert set(stored.fields) == {field.name for field in fields(classes._classes[stored.tag])}, stored.tag


def test_every_method_and_every_stored_class_has_a_sample():
    assert {cc.load_model(path).method for path in RECENT} == set(METHOD_NAMES)
    with_parts = Path(__file__).parents[1] / "methods" / "own_parts" / "model.safetensors"
    tags = {stored.tag for path in [*RECENT, with_parts] for stored in stored_objects(read_tree(path))}
    source = "\n".join(path.read_text() for path in Path(cc.__file__).parent.rglob("*.py"))
    ours = set(re.findall(r'^@storable\("(.+)"\)', source, re.MULTILINE))
    assert tags - {"sample-fence"} == ours == set(classes.PACKAGE_TAGS)
    for tag, module in classes.PACKAGE_TAGS.items():
        assert import_module(f"channelchart.{module}").__name__ == classes._classes[tag].__module__


@pytest.mark.parametrize("factor", [0.75, 1.3])
def test_no_constant_of_the_code_moves_a_saved_model(factor, monkeypatch):
    models = {path: cc.load_model(path) for path in FORMAT_1 + RECENT}
    for path in models:
        dataset_of(path)  # Now, since the constants include the dataset format's version.
    for name, module in list(sys.modules.items()):
        if name.startswith("channelchart.") and not name.startswith("channelchart.storage"):
            for constant, value in list(vars(module).items()):
                if constant.isupper() and type(value) in (int, float) and constant != "SPEED_OF_LIGHT_MPS":
                    monkeypatch.setattr(module, constant, type(value)(round(value * factor, 20)))
    # What is left are the numerics of the solver and the path search, which only approach the same answer.
    assert {path.stem: round(far, 2) for path in models if (far := departure(models[path], path)) > 0.25} == {}


SENSITIVE = {
    "angular-features": ["sigma", "smoothing", "sharp_share"],
    "delay-taps": ["oversampling"],
    "slow-features": ["outlier"],
    "baseline-locator": ["neighbours", "ridge"],
    "fingerprint-locator": ["neighbours"],
    "auto-locator": ["track_weight"],
    "error-radius": ["lone", "tracked", "floors_m"],
    "motion": ["speed_mps", "memory_s", "turn_freedom", "straight_noise"],
    "area": ["log_prior"],
    "bearings": ["persistence_m"],
    "receiver": ["edge_height"],
    "aoa-model": ["log_spreads", "growth", "odds"],
    "line-of-sight": ["log_odds", "ceiling", "places_m"],
    "tdoa-model": ["cables_m", "spreads_m", "direct_chance"],
    "power": ["tilts", "maps", "freedom"],
    "radio-map": ["means_db", "variances", "trust", "width_m", "redundancy"],
    "ranges": ["gains_db", "roaming", "slope_db", "spread_db", "persistence_m"],
    "inherited-error": ["radii_m"],
    "heights": ["known_m", "usual_m"],
    "similarity": ["neighbours", "sharpness", "floor", "width_m"],
    "signature": ["deepest_fade_db"],
    "chart": ["bends", "spread_m", "freedom"],
    "own-evidence": ["level", "origin_m"],
}


@pytest.mark.parametrize(("tag", "name"), [(tag, name) for tag, names in SENSITIVE.items() for name in names])
def test_the_samples_are_sensitive_to_what_they_store(tag, name):
    def changed(stored):
        if stored.tag != tag:
            return stored
        value = stored.fields[name]
        return Stored(tag, stored.fields | {name: value // 4 if isinstance(value, int) else np.divide(value, 8)})

    def moves(path):
        model, tree = cc.load_model(path), read_tree(path)["locator"]
        if all(stored.tag != tag for stored in stored_objects(tree)):
            return False
        return departure(replace(model, locator=build(rewritten(tree, changed))), path) > 0.04

    assert any(map(moves, RECENT))
