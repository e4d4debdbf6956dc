"""The detection, pose and classification ops, against formulas and OpenCV."""

import math

import cv2
import numpy as np
import PIL.Image
import PIL.ImageFilter
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import ConfigError, DataError, Sample, Size
from ppdata.image.collage import Average
from ppdata.image.lazy import Image
from ppdata.image.opencv_color import ShiftHsv
from ppdata.ops.context import Context
from ppdata.ops.heatmaps import DEKRTargetsGenerator
from ppdata.targets import BOX_FORMATS, Objects, Targets, box_rows
from tests.ops.support import applied, op
from tests.support import list_loader, photo


def with_boxes(boxes, size=(200, 100)):
    count = len(boxes)
    columns = np.full(count, 7), np.zeros(count, bool), np.ones(count), np.empty((count, 0, 3))
    targets = Targets(Objects(np.array(boxes, float), *columns))
    return Sample(Image.wrap(photo(*size)), targets=targets)


@pytest.mark.parametrize("name", BOX_FORMATS)
def test_each_box_format_writes_what_its_name_says(name):
    layouts = {"XYXY": [20, 10, 60, 90], "XYWH": [20, 10, 40, 80], "CXCYWH": [40, 50, 40, 80]}
    [box] = (np.array(layouts[word]) for word in name.split("_") if word in layouts)
    box = box / [200, 100, 200, 100] if "NORMALIZED" in name else box
    rows = box_rows(with_boxes([layouts["XYXY"]]).objects, name, Size(200, 100))
    np.testing.assert_allclose(rows, [[7, *box] if name.startswith("LABEL") else [*box, 7]])


def test_the_size_filter_reads_the_sides_whatever_the_format():
    built = op("DetectionTargetsFormatTransform", output_format="XYXY_LABEL")
    sample = built.apply(with_boxes([[50, 50, 51, 90], [0, 0, 2, 2]]), Context(0))
    assert sample.objects.boxes.tolist() == [[0, 0, 2, 2]]


def test_affine_centres_a_wide_image_and_keeps_the_boxes_of_a_shrunken_one():
    still = {"degrees": 0, "translate": 0, "shear": 0, "filter_box_candidates": True}
    built = op("DetectionRandomAffine", scales=[0.2, 0.2], target_size=None, **still)
    boxes = built.apply(with_boxes([[50, 25, 150, 75], [0, 0, 9, 50]]), Context(0)).objects.boxes
    np.testing.assert_allclose(boxes, [[90, 45, 110, 55]], atol=0.5)


def test_affine_drops_a_box_of_which_little_is_left():
    still = {"degrees": 0, "scales": 0, "shear": 0, "filter_box_candidates": True}
    built = op("DetectionRandomAffine", translate=[1, 1], target_size=None, **still)
    sample = built.apply(with_boxes([[90, 40, 190, 90], [60, 10, 140, 60]]), Context(0))
    np.testing.assert_allclose(sample.objects.boxes, [[160, 60, 200, 100]], atol=1e-6)


@given(st.integers(1, 90), st.integers(1, 90))
def test_a_letterbox_has_opencvs_pixels(width, height):
    pixels, ratio = photo(width, height), min(48 / height, 64 / width)
    size = int(width * ratio + 1e-9) or 1, int(height * ratio + 1e-9) or 1
    expected = np.full((48, 64, 3), 114, np.float32)
    expected[: size[1], : size[0]] = cv2.resize(pixels, size)
    actual = op("DetectionPaddedRescale", input_dim=[48, 64])(PIL.Image.fromarray(pixels))
    np.testing.assert_array_equal(actual, expected.transpose(2, 0, 1), strict=True)


@given(st.integers(-200, 200), st.integers(-99, 99), st.integers(-99, 99), st.booleans())
def test_the_hsv_shift_has_opencvs_pixels(hue, saturation, value, is_rgb):
    pixels = photo(300, 160)
    hsv = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV) + np.array([hue, saturation, value])
    hsv[..., 0] %= 180
    expected = cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2BGR)
    order = slice(None, None, -1 if is_rgb else 1)
    actual = ShiftHsv(hue, saturation, value, is_rgb).run(pixels[..., order])
    np.testing.assert_array_equal(actual[..., order], expected)


def test_the_default_hsv_gains_change_something():
    steps = [applied(op("DetectionHSV", prob=1), photo(), place).image.steps for place in range(40)]
    assert {step.hue for found in steps for step in found} > {-2, 0, 2}


def test_mixup_rounds_down():
    first, second = np.mgrid[:256, :256].astype(np.uint8)[..., None].repeat(3, axis=3)
    np.testing.assert_array_equal(
        Average(Image.wrap(second)).run(first), (first + 0.0 + second) // 2
    )


def test_an_odd_pixel_of_segmentation_padding_goes_first_and_sizes_are_width_first():
    padded = op("SegPadShortToCropSize", crop_size=[8, 3])(np.ones((4, 5, 3), np.uint8))
    assert padded[..., 0].tolist() == [[0, 0, 1, 1, 1, 1, 1, 0]] * 4
    assert op("SegCropImageAndMask", crop_size=[8, 3], mode="center")(photo()).shape == (3, 8, 3)


def test_the_segmentation_blur_is_pillows():
    sample = applied(op("SegRandomGaussianBlur", prob=1), photo())
    blur = PIL.ImageFilter.GaussianBlur(sample.image.steps[0].radius)
    np.testing.assert_array_equal(sample.image.pixels(), PIL.Image.fromarray(photo()).filter(blur))


def test_areas_scale_with_the_square():
    built = op("KeypointsLongestMaxSize", max_height=999, max_width=600)
    np.testing.assert_allclose(built.apply(with_boxes([[0, 0, 1, 1]]), Context(0)).objects.areas, 9)


def dekr_by_the_formulas(joints, mask, size):
    count = joints.shape[1]
    heat, weights = np.zeros((count + 1, size, size)), np.full((count + 1, size, size), 0.1)
    offsets, offset_weights = np.zeros((2, 2 * count, size, size))
    people = [(person, person[person[:, 2] > 0, :2]) for person in joints if person[:, 2].any()]
    people = [(max(np.ptp(xy, axis=0).prod(), 1), [*p, (*xy.mean(axis=0), 1)]) for p, xy in people]
    rows, columns = np.mgrid[:size, :size]
    for area, points in sorted(people, key=lambda pair: -pair[0]):
        dx, dy = columns - int(points[-1][0] / 4), rows - int(points[-1][1] / 4)
        near_centre = (dx >= -4) & (dx < 4) & (dy >= -4) & (dy < 4)
        for joint, (x, y, visibility) in enumerate(np.array(points) / (4, 4, 1)):
            if not visibility:
                continue
            sigma = 2 if joint < count else 4
            window = np.ones((size, size), bool)
            for cells, at in (columns, x), (rows, y):
                window &= cells >= math.floor(at - 3 * sigma - 1)
                window &= cells < math.ceil(at + 3 * sigma + 1)
            bell = np.exp(-((columns - int(x)) ** 2 + (rows - int(y)) ** 2) / (2 * sigma**2))
            heat[joint], weights[joint, window] = np.maximum(heat[joint], bell * window), 1
            if joint < count:
                offsets[2 * joint, near_centre] = (columns - x)[near_centre]
                offsets[2 * joint + 1, near_centre] = (rows - y)[near_centre]
                offset_weights[2 * joint : 2 * joint + 2, near_centre] = area**-0.5
    return heat, weights * (cv2.resize(mask, (size, size)) > 0), offsets, offset_weights


@given(st.integers(0, 10**6), st.integers(0, 4))
def test_dekr_targets_follow_their_formulas(seed, count):
    rng = np.random.default_rng(seed)
    joints = np.dstack([rng.uniform(0, 128, (count, 3, 2)), rng.integers(0, 3, (count, 3))])
    mask = (rng.random((128, 128)) < 0.3).astype(np.float32)
    actual = DEKRTargetsGenerator()(None, joints, mask)
    for maps, expected in zip(actual, dekr_by_the_formulas(joints, mask, 32), strict=True):
        assert maps.dtype == np.float32
        np.testing.assert_allclose(maps, expected, atol=1e-5)


def test_dekr_refuses_a_size_that_its_stride_does_not_divide():
    with pytest.raises(DataError, match="does not divide 8x6"):
        DEKRTargetsGenerator()(None, np.zeros((0, 3, 3)), np.ones((6, 8)))


def test_the_random_resized_crop_is_pillows_whatever_the_input():
    built = op("RandomResizedCropAndInterpolation", size=[20, 30], interpolation="bicubic")
    sample = applied(built, photo())
    cut = PIL.Image.fromarray(sample.image.steps[0].box.of(photo()))
    np.testing.assert_array_equal(sample.image.pixels(), cut.resize((30, 20), PIL.Image.BICUBIC))


def test_inc0_is_off():
    def steps(config_str):
        built = op("RandAugmentTransform", config_str=config_str, crop_size=8, img_mean=0.5)
        return [applied(built, photo(), place).image.steps for place in range(20)]

    assert steps("rand-m9-inc0-n3") == steps("rand-m9-n3") != steps("rand-m9-inc1-n3")


def test_random_erase_takes_a_number_as_text():
    assert (op("RandomErase", probability=1, value="7")(np.zeros((40, 40, 3))) == 7).any()


@pytest.mark.parametrize(("mode", "rows"), [("batch", 5), ("pair", 5), ("elem", 5), ("half", 3)])
def test_collate_mixup_takes_an_odd_batch_in_every_mode(mode, rows):
    built = op("CollateMixup", mode=mode, num_classes=5, label_smoothing=0)
    samples = [(np.full((3, 4, 4), n, np.float32), n) for n in range(5)]
    images, labels = built(samples)
    assert labels.shape == (rows, 5)
    np.testing.assert_allclose(images[:, 0, 0, 0], labels @ np.arange(5), atol=1e-5)
    built.mixup_enabled = False
    np.testing.assert_array_equal(built(samples)[1], np.eye(5)[:rows])


def test_multi_scale_holds_a_size_for_some_steps_of_any_data_set(photos):
    sizes = {
        "min_image_size": 8,
        "max_image_size": 99,
        "image_size_steps": 4,
        "change_frequency": 3,
    }
    loader = list_loader(photos, batch_ops=[{"MultiScaleCollateFunction": sizes}])
    sides = [images.shape[3] for images, _ in loader]
    assert sides == [sides[0]] * 3 + [sides[3]] * 3
    assert sides[0] != sides[3]


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("SegRescale", {}),
        ("SegRandomRescale", {"scales": [-1, 2]}),
        ("DetectionTargetsFormatTransform", {"output_format": "XYWH"}),
        ("DetectionMosaic", {"input_dim": 10**6}),
        ("MultiScaleCollateFunction", {"min_image_size": 33, "max_image_size": 63}),
        ("Compose", {"transforms": ["Nothing"]}),
    ],
)
def test_wrong_parameters_fail_at_build(name, params):
    with pytest.raises(ConfigError, match=name):
        op(name, **params)
