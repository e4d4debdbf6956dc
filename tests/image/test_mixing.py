import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata.geometry import Box
from ppdata.image.mixing import Mix

BOX = Box(2, 1, 3, 4)


@pytest.mark.parametrize("width", [7, 30_000], ids=["small", "large"])
@pytest.mark.parametrize("kind", ["blend", "weights", "box", "boxes", "mask"])
@given(st.permutations(range(6)))
def test_every_row_mixes_with_its_partner_as_it_was_before(kind, width, partners):
    rng = np.random.default_rng(0)
    images = rng.random((6, 1, 6, width), np.float32)
    mix = Mix(
        np.array(partners), rng.random(6) if kind in ("weights", "boxes") else np.full(6, 0.3)
    )
    own = np.empty_like(images)
    own[...] = mix.weights[:, None, None, None]
    if kind == "mask":
        own[...] = mix.mask = rng.random((6, width), np.float32)
    if kind == "box":
        mix.box = BOX
    if kind == "boxes":
        mix.boxes = [BOX, None, Box(0, 0, 0, 0), Box(0, 3, 7, 2), None, BOX]
    for row, box in enumerate(mix.boxes or [mix.box] * 6):
        if box:
            own[row] = 1
            box.of(own[row, 0])[...] = 0
    expected = own * images + (1 - own) * images[partners]
    assert mix.images(images) is images
    assert np.abs(images - expected).max() < 1e-6
