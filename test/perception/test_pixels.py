"""The compiled loops agree with OpenCV, whose definitions the stored thresholds rest on."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.health import pictures, pixels

SIDES = st.integers(16, 90)


def picture_of(height, width, channels=3):
    rng = np.random.default_rng([height, width])
    blotches = cv2.resize(rng.uniform(0, 250, (9, 9, 3)), (width, height))[..., :channels]
    return (blotches + rng.uniform(0, 10, blotches.shape)).astype(np.float32)


@settings(max_examples=25)
@given(SIDES, SIDES, st.sampled_from([1, 3]))
def test_cells_grain_and_edges_are_opencvs(height, width, channels):
    picture = picture_of(height, width, channels)
    cells = cv2.resize(picture, (16, 16), interpolation=cv2.INTER_AREA).reshape(256, -1).T
    np.testing.assert_allclose(pixels.cells_of(picture, 0, 0), cells, atol=0.3)
    bends = cv2.filter2D(picture, -1, np.outer([1.0, -2, 1], [1, -2, 1]))
    grain = np.abs(bends).mean() * np.sqrt(np.pi / 2) / 6
    assert pixels.grain(picture) == pytest.approx((grain, (picture > 253).mean()), 1e-3)
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if channels == 3 else picture[..., 0]
    edges = cv2.GaussianBlur(grey, (3, 3), 0.7) - cv2.GaussianBlur(grey, (9, 9), 2)
    wanted = edges / (np.abs(edges) + 0.04 * grey.mean() + 0.1)
    np.testing.assert_allclose(pixels.edges_of(picture)[0], wanted, atol=1e-3)


@settings(max_examples=40)
@given(st.integers(48, 81), st.integers(48, 81), st.integers(-8, 8), st.integers(-8, 8))
def test_a_shift_is_found(height, width, down, across):
    edges = pixels.edges_of(picture_of(height, width))[0]
    moved = np.roll(edges, (down, across), (0, 1))
    _, offset, better, shift = pixels.fitted(moved, pixels.laid_out(edges, 12, 0), 12, 3)
    assert shift == max(abs(down), abs(across))
    assert offset == (down, across) if shift <= 3 else better > 0


def test_thresholds_of_another_size_never_reach_the_loops():
    with pytest.raises(InputError, match="do not fit its cameras"):
        pictures.Check(Bundle.load("metaworld").health.pictures["left"], (48, 64, 3))
