import cv2
import numpy as np
import PIL.Image
import pytest

from ppdata import ConfigError
from tests.ops.support import coordinates, draws, op
from tests.support import photo

PIXELS = photo(64, 47)


@pytest.mark.parametrize("name", ["Resize", "CenterCrop", "RandomResizedCrop", "RandomCrop"])
def test_size_pairs_are_height_then_width(name):
    assert op(name, size=[20, 10], keys=None)(PIXELS).shape == (20, 10, 3)


def test_pillow_resizes_pil_images_and_opencv_arrays():
    image = PIL.Image.fromarray(PIXELS)
    resize = op("Resize", size=20)
    np.testing.assert_array_equal(resize(PIXELS), cv2.resize(PIXELS, (27, 20)))
    np.testing.assert_array_equal(resize(image), image.resize((27, 20), PIL.Image.BILINEAR))


def test_an_interpolation_that_the_library_lacks_is_named():
    with pytest.raises(ConfigError, match="cv2 interpolation 'hamming'"):
        op("Resize", size=20, interpolation="hamming")(PIXELS)


def test_center_crop_rounds_half_a_pixel_to_even():
    assert tuple(op("CenterCrop", size=2)(coordinates(5, 7))[0, 0, :2]) == (2, 2)


def test_random_crop_pads_first():
    pixels = photo(6, 6)
    padded = np.pad(pixels, [(1, 1), (1, 1), (0, 0)], "reflect")
    windows = {padded[y : y + 6, x : x + 6].tobytes() for x in range(3) for y in range(3)}
    results = draws(op("RandomCrop", size=6, padding=1, padding_mode="reflect"), pixels, 100)
    assert {result.tobytes() for result in results} == windows


def test_pad_if_needed_pads_only_the_side_that_is_short():
    crop = op("RandomCrop", size=[4, 8], pad_if_needed=True)
    results = list(draws(crop, coordinates(6, 9), 40))
    assert {(result.shape, result[..., 2].sum()) for result in results} == {((4, 8, 3), 24)}
    assert {result[0, :, 2].argmax() for result in results} == {0, 1, 2}


def test_prob_is_the_share_of_flipped_images():
    results = draws(op("RandomHorizontalFlip", prob=0.2), coordinates(5, 5), 500)
    assert 75 < sum(result[0, 0, 0] == 4 for result in results) < 125


def test_keys_for_other_fields_are_refused():
    with pytest.raises(ConfigError, match="keys"):
        op("RandomHorizontalFlip", keys=["image", "mask"])
