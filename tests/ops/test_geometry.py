import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import ConfigError, DataError, Size
from ppdata.ops.base import to_sample
from ppdata.ops.context import Context
from ppdata.ops.geometry import draw_box_by_retries
from tests.ops.support import coordinates, draws, op
from tests.support import photo

sizes = st.builds(Size, st.integers(1, 400), st.integers(1, 400))
seeds = st.integers(0, 2**32)


def ranges(low, high):
    return st.tuples(st.floats(low, high), st.floats(low, high)).map(sorted).map(tuple)


def lies_inside(box, size):
    return 0 <= box.x < box.right <= size.width and 0 <= box.y < box.bottom <= size.height


@given(sizes, ranges(0.001, 2), ranges(0.01, 100), st.booleans(), seeds)
def test_a_drawn_window_is_never_empty_and_lies_inside(size, scale, ratio, log, seed):
    rng = np.random.default_rng(seed)
    crop = op("RandCropImage", size=8, scale=scale, ratio=ratio, use_log_aspect=log)
    assert lies_inside(crop.draw_box(size, rng), size)
    assert lies_inside(draw_box_by_retries(size, scale, ratio, rng), size)


def test_without_a_window_that_fits_the_centre_is_taken():
    rng = np.random.default_rng(0)
    assert draw_box_by_retries(Size(300, 30), (1, 1), (0.5, 2), rng) == (120, 0, 60, 30)
    assert draw_box_by_retries(Size(30, 300), (1, 1), (0.5, 2), rng) == (0, 120, 30, 60)


@given(sizes, st.integers(1, 64))
def test_resize_short_sets_the_short_side_and_keeps_the_aspect(size, short):
    sample = to_sample(np.zeros((size.height, size.width), np.uint8))
    resized = op("ResizeImage", resize_short=short).apply(sample, Context(0)).size
    assert min(resized) == short
    assert abs(max(resized) - max(size) * short / min(size)) <= 0.5 + 1e-9


def test_size_pairs_are_width_then_height():
    for name in ("ResizeImage", "CropImage", "RandCropImage", "RandomCropImage", "RandCropImageV2"):
        assert op(name, size=[20, 10])(photo()).shape == (10, 20, 3)


def test_each_backend_resizes_with_its_own_library():
    pixels = photo()
    resized = op("ResizeImage", size=20, interpolation="BICUBIC")(pixels)
    np.testing.assert_array_equal(
        resized, cv2.resize(pixels, (20, 20), None, 0, 0, cv2.INTER_CUBIC)
    )
    resized = op("ResizeImage", size=20, interpolation="bicubic", backend="pil")(pixels)
    np.testing.assert_array_equal(resized, PIL.Image.fromarray(pixels).resize((20, 20)))


def test_crop_at_ratio_resizes_the_centre_square():
    pixels = photo(64, 48)
    expected = cv2.resize(pixels[6:42, 14:50], (24, 24))
    np.testing.assert_array_equal(op("CropImageAtRatio", size=24, pad=8)(pixels), expected)


@pytest.mark.parametrize("name", ["RandomCropImage", "RandCropImageV2"])
def test_a_random_crop_reaches_every_position_and_no_further(name):
    crops = list(draws(op(name, size=[6, 5]), coordinates(8, 8), 300))
    assert {crop.shape for crop in crops} == {(5, 6, 3)}
    assert {tuple(crop[0, 0, :2]) for crop in crops} == {(x, y) for x in range(3) for y in range(4)}


@pytest.mark.parametrize("name", ["CropImage", "RandomCropImage", "CenterCrop", "RandomCrop"])
def test_a_crop_larger_than_the_image_is_an_error(name):
    with pytest.raises(DataError, match="cannot cut 50x50 from an image of 64x48"):
        op(name, size=50)(photo(64, 48))


@pytest.mark.parametrize(("code", "axes"), [(1, 1), (0, 0), (-1, (0, 1))])
def test_half_of_the_images_are_flipped(code, axes):
    pixels = photo(6, 5)
    results = list(draws(op("RandFlipImage", flip_code=code), PIL.Image.fromarray(pixels), 400))
    flipped = sum(np.array_equal(result, np.flip(pixels, axes)) for result in results)
    assert 160 < flipped < 240
    assert flipped + sum(np.array_equal(result, pixels) for result in results) == 400


def test_rot90_tells_how_far_it_turned():
    pixels = photo(6, 5)
    results = list(draws(op("RandomRot90"), {"img": pixels}, 40))
    assert {result["random_rot90_orientation"] for result in results} == {0, 1, 2, 3}
    for result in results:
        expected = np.rot90(pixels, result["random_rot90_orientation"])
        np.testing.assert_array_equal(result["img"], expected)


@pytest.mark.parametrize("name", ["ResizeImage", "CropImage", "RandCropImage"])
def test_a_multi_scale_batch_sets_the_size(name):
    context = Context(0).move_to(0, 0, Size(12, 10))
    assert op(name, size=30).apply(to_sample(photo()), context).size == (12, 10)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("ResizeImage", {}, "give 'size'"),
        ("ResizeImage", {"size": 8, "interpolation": "box"}, "cv2 interpolation 'box'"),
        ("CropImageAtRatio", {"size": 8, "pad": -1}, "pad"),
        ("RandomCropImage", {"size": [8, 0]}, "size"),
    ],
)
def test_bad_parameters_are_refused_at_build(name, params, message):
    with pytest.raises(ConfigError, match=message):
        op(name, **params)
