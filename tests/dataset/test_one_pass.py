"""Locating a file on disk reads it about once, and checks its level as that of one in memory."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import channelchart as cc
from channelchart.methods import levels
from channelchart.support import blocks, lazy_array
from channelchart.support.lazy_array import LazyArray

SAMPLES = Path(__file__).parents[1] / "format_4"


@pytest.fixture
def walk(monkeypatch):
    """A model, and 30 samples that count as large and fill several blocks."""
    monkeypatch.setattr(lazy_array, "LARGEST_PART_BYTES", 2**16)
    monkeypatch.setattr(blocks, "VALUES_PER_BLOCK", 2**11)
    monkeypatch.setattr(levels, "_STRETCHES", 2)
    monkeypatch.setattr(levels, "_STRETCH_ROWS", 1)
    return cc.load_model(SAMPLES / "sharp.auto.safetensors"), cc.load_dataset(SAMPLES / "sharp.h5").measurements


def on_disk(measurements, read):
    csi = measurements.csi
    return replace(measurements, csi=LazyArray(lambda rows: read.extend(rows) or csi[rows], np.arange(30), csi[:1]))


def test_one_pass_gives_the_positions_and_flags(walk):
    (model, measurements), read = walk, []
    measurements.csi[7] *= 1e-3
    found, expected = model.estimate(on_disk(measurements, read)), model.estimate(measurements)
    assert len(read) < 40
    np.testing.assert_allclose(found.positions, expected.positions, atol=1e-3)
    assert found.unfamiliar[7] and (found.unfamiliar == expected.unfamiliar).all()


def test_another_scale_is_refused_before_the_file_is_read(walk):
    (model, measurements), read = walk, []
    with pytest.raises(cc.InputError, match="overall level"):
        model.estimate(on_disk(replace(measurements, csi=1000 * measurements.csi), read))
    assert len(read) < 10


@pytest.mark.parametrize(("factor", "message"), [(1000, "overall level"), (np.inf, "infinite")])
def test_a_fault_that_a_first_look_misses_is_refused_too(walk, factor, message):
    model, measurements = walk
    measurements.csi.real[np.arange(30) % 15 > 0] *= factor
    with pytest.raises(cc.InputError, match=message):
        model.estimate(on_disk(measurements, []))


@given(st.integers(0, 1000))
def test_quick_levels_hold_at_any_scale_and_with_missing_values(seed):
    rng = np.random.default_rng(seed)
    csi = (rng.normal(size=(9, 2, 3, 4)) * (1 + 1j) * 10 ** rng.uniform(-30, 30, (9, 1, 1, 1))).astype(np.complex64)
    csi[0], csi[1], csi[2, 0] = 0, np.nan, np.nan
    np.testing.assert_allclose(levels.quick_levels(csi), levels.sample_levels(csi), rtol=1e-5)
