import cv2
import numpy as np
import pytest

from ppdata import ConfigError
from ppdata.image.blur import GaussianBlur, MotionBlur
from tests.ops.support import applied, draws, op
from tests.support import photo

PIXELS = photo(24, 20)


def test_the_key_tells_whether_the_image_was_blurred():
    results = list(draws(op("BlurImage", ratio=0.3), {"img": PIXELS}, 300))
    assert 65 < sum(result["blur_image"] for result in results) < 115
    for result in results:
        assert result["blur_image"] == (not np.array_equal(result["img"], PIXELS))


@pytest.mark.parametrize(("limit", "sides"), [(6, {5}), (11, {5, 7, 9}), (12, {5, 7, 9, 11})])
def test_kernel_sides_are_odd_and_below_their_maximum(limit, sides):
    blur = op(
        "BlurImage", ratio=1, motion_max_ksize=limit, gaussian_max_ksize=limit, motion_max_angle=2
    )
    steps = [applied(blur, PIXELS, place).image.steps[0] for place in range(200)]
    motions = [step for step in steps if isinstance(step, MotionBlur)]
    assert {step.length for step in motions} == sides
    assert {step.degrees for step in motions} == {-2, -1, 0, 1}
    assert {n for step in steps if isinstance(step, GaussianBlur) for n in step.kernel} == sides


def test_motion_blur_smears_along_the_diagonal_and_stretches_the_values():
    dot = np.zeros((9, 9, 1), np.uint8)
    dot[4, 4] = 100
    np.testing.assert_array_equal(MotionBlur(5, 0).run(dot)[..., 0], np.pad(np.eye(5), 2) * 255)


def test_interpolation_augment_goes_through_a_smaller_square():
    for place in range(20):
        image = applied(op("RandomInterpolationAugment", prob=1), PIXELS, place).image
        shrink, enlarge = image.steps
        assert 4 <= shrink.size.width == shrink.size.height < 20
        codes = {"nearest": 0, "bilinear": 1, "bicubic": 2, "area": 3, "lanczos": 4}
        small = cv2.resize(PIXELS, shrink.size, interpolation=codes[shrink.interpolation])
        expected = cv2.resize(small, (24, 20), interpolation=codes[enlarge.interpolation])
        np.testing.assert_array_equal(image.pixels(), expected)


def test_a_maximum_that_leaves_no_kernel_is_refused():
    with pytest.raises(ConfigError, match="gaussian_max_ksize"):
        op("BlurImage", gaussian_max_ksize=5)
