import pickle
import tempfile
import weakref
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from channelchart.support import blocks, lazy_array
from channelchart.support.errors import InputError
from channelchart.support.lazy_array import LazyArray, map_lazily, set_aside

VALUES = (np.arange(240).reshape(10, 2, 3, 4) * (1 + 2j)).astype(np.complex64)


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "VALUES_PER_BLOCK", 3 * VALUES[0].size)
        patch.setattr(lazy_array, "LARGEST_PART_BYTES", VALUES[:4].nbytes)
        yield


def lazy(reads=None):
    def read(rows):
        if reads is not None:
            reads.append(rows.tolist())
        return VALUES[rows]

    return LazyArray(read, np.arange(10), VALUES[:1])


def assert_same(found, expected):
    assert (np.shape(found), found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(np.asarray(found), expected)


SMALL = st.integers(-2, 1)
PIECES = st.one_of(SMALL, st.slices(2), st.lists(SMALL, min_size=2, max_size=2), st.just(np.array([[0], [1]])))
ROWS = st.one_of(st.lists(st.integers(-10, 9), min_size=1), st.lists(st.booleans(), min_size=10, max_size=10))


@settings(max_examples=200)
@given(basic_indices(VALUES.shape, allow_newaxis=True) | ROWS | st.lists(PIECES, max_size=4).map(tuple))
def test_any_index_gives_what_numpy_gives(key):
    assert_same(lazy()[key], VALUES[key])


@pytest.mark.parametrize(
    "work",
    [
        lambda csi: 2 * csi[::-1] / np.float64(3),
        lambda csi: abs(csi * np.arange(4, dtype=np.float32))[1:],
        lambda csi: csi.conj()[[7, 2, 2, 9, 0]],
    ],
)
def test_rows_and_arithmetic_read_nothing_until_asked_and_then_a_block_at_a_time(work):
    result = work(lazy(reads := []))
    assert not reads
    assert_same(result, work(VALUES))
    assert max(map(len, reads)) <= 3 and (np.diff(np.concatenate(reads)) >= 0).all()


@pytest.mark.parametrize(
    "work",
    [
        lambda csi: csi / abs(csi).mean(),
        lambda csi: csi * np.arange(10)[:, None, None, None],
        lambda csi: csi.reshape(10, -1).real,
        lambda csi: np.fft.fft(csi, axis=0) + csi[::-1],
        lambda csi: np.stack(list(csi)),
        lambda csi: pickle.loads(pickle.dumps(deepcopy(csi))),
    ],
)
def test_anything_else_works_on_the_whole(work):
    assert_same(work(lazy()), work(VALUES))


@pytest.mark.parametrize("write", ["csi[0] = 0", "csi *= 2", "csi[0][:] = 0", "csi[:2][:] = 0", "csi.real[:] = 0"])
def test_a_write_is_refused_and_never_lost(write):
    with pytest.raises(ValueError, match=r"read-only|copy\(\)"):
        exec(write, {"csi": lazy()})
    exec(write, {"csi": lazy().copy()})


def test_a_factor_that_changes_later_does_not_change_the_result():
    scaled = lazy() * (factor := np.ones(4, np.float32))
    factor[:] = 0
    assert_same(scaled, VALUES)


def test_a_large_array_in_memory_is_not_copied():
    assert isinstance(map_lazily(np.negative, VALUES), LazyArray)
    assert_same(map_lazily(np.negative, VALUES), -VALUES)
    assert isinstance(map_lazily(np.negative, VALUES[:4]), np.ndarray)


def test_more_than_the_memory_holds_is_refused():
    huge = LazyArray(None, np.arange(2**20), np.broadcast_to(np.complex64(0), (1, 2**24)))
    with pytest.raises(InputError, match="a block of rows at a time"):
        huge.mean()


def test_values_that_are_set_aside_leave_memory_and_come_back(monkeypatch, tmp_path):
    assert set_aside(VALUES) is VALUES
    monkeypatch.setattr(lazy_array, "LARGEST_IDLE_BYTES", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    values = np.asfortranarray(VALUES)
    aside, held = set_aside(values), weakref.ref(values)
    del values
    assert held() is None
    np.testing.assert_array_equal(aside[[7, 2], 1], VALUES[[7, 2], 1])
    aside.copy()[:] = 0
    np.testing.assert_array_equal(aside, VALUES)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert set_aside(VALUES) is VALUES
