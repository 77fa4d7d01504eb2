"""The search that rules references out finds what comparing with all of them does."""

import numpy as np
import pytest

from channelchart.positioning.evidence.references import References

COUNT = 16


def fingerprints(rng, samples, arrays):
    """Points near a plane, and beams that turn with the place; one in ten is missing."""
    places = rng.random((samples, 2))
    points = np.c_[0.02 * rng.normal(size=(samples, 6)), places].astype(np.float32)
    beams = np.exp(1j * (9 * places[:, :1, None] * np.arange(4) + rng.normal(0, 0.5, (samples, arrays, 4)))) / 2
    return points, (beams * (rng.random((samples, arrays, 1)) > 0.1)).astype(np.complex64)


@pytest.mark.parametrize("sharpness", [(200, 40), (20, 20), (0.05, 400)])
@pytest.mark.parametrize(("references", "arrays"), [(COUNT, 2), (1500, 2), (1500, 0)])
def test_the_search_is_exact(references, arrays, sharpness):
    rng = np.random.default_rng(0)
    (known, known_beams), (points, beams) = fingerprints(rng, references, arrays), fingerprints(rng, 300, arrays)
    points[0] = 5
    d = np.linalg.norm(points[:, None] - known, axis=2)
    g = (1 - abs(np.einsum("iak,jak->ija", beams, known_beams.conj())) ** 2).sum(2) / max(1, arrays)
    every = sharpness[0] * d + sharpness[1] * g
    search = References.of(known, known_beams, np.array(sharpness))
    batches = search.batches(points)
    assert sorted(np.concatenate(batches)) == list(range(len(points)))
    for rows in batches:
        nearest, found = search.nearest(points[rows], beams[rows], COUNT)
        np.testing.assert_allclose(found, np.take_along_axis(every[rows], nearest, 1), rtol=1e-3)
        np.testing.assert_allclose(np.sort(found), np.sort(every[rows])[:, :COUNT], rtol=1e-3)


@pytest.mark.parametrize("samples", [1, 90])
def test_of_equal_references_the_earliest_are_taken_in_any_batch(samples):
    points, beams = (np.arange(1000, dtype=np.float32) % 10)[:, None], np.zeros((1000, 0, 1), np.complex64)
    nearest = References.of(points, beams, np.ones(2)).nearest(points[:samples], beams[:samples], COUNT)[0]
    assert sorted(nearest[0]) == list(range(0, 10 * COUNT, 10))
