import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import Box, DataError, Size

sizes = st.builds(Size, st.integers(1, 40), st.integers(1, 40))
edges = st.integers(-50, 50)


@given(sizes, edges, edges, edges, edges)
def test_a_clipped_box_covers_the_pixels_between_its_edges(size, left, top, right, bottom):
    y, x = np.mgrid[: size.height, : size.width]
    covered = np.zeros((size.height, size.width), bool)
    Box.clipped(left, top, right, bottom, size).of(covered)[...] = True
    assert (covered == ((left <= x) & (x < right) & (top <= y) & (y < bottom))).all()


def test_a_random_box_reaches_every_position_and_no_other():
    rng = np.random.default_rng(0)
    corners = {Box.random(Size(4, 4), Size(6, 5), rng)[:2] for _ in range(200)}
    assert corners == {(x, y) for x in range(3) for y in range(2)}


def test_a_box_larger_than_the_image_is_an_error():
    with pytest.raises(DataError, match="cannot cut 224x224 from an image of 200x150"):
        Box.centred(Size(224, 224), Size(200, 150))
