"""Targets follow the pixels through any chain of ops."""

from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppdata import Box, DataError, Loader, Sample, Size
from ppdata.datasets.annotated_boxes import DetectionFiles
from ppdata.datasets.annotations import Annotations
from ppdata.image.lazy import Image
from ppdata.image.mask import Mask
from ppdata.image.steps import run_steps
from ppdata.loader.settings import LoaderSettings
from ppdata.ops.chain import Chain
from ppdata.ops.context import Context
from ppdata.samplers.ordered import DistributedBatchSampler
from ppdata.targets import Objects, Targets
from tests.support import encode, photo
from tests.targets.support import IGNORED, SceneBoxes, SceneMasks, files, painted_box

BLACK = {"border_value": 0}
STRAIGHT = [
    {"RandFlipImage": {"flip_code": -1}},
    {"DetectionHorizontalFlip": {"prob": 0.7}},
    "KeypointsRandomVerticalFlip",
    {"DetectionRandomRotate90": {"prob": 1}},
    {"RandomCrop": {"size": [70, 60], "padding": [3, 0, 9, 5], "pad_if_needed": True}},
    {"RandCropImage": {"size": [80, 70], "scale": [0.6, 1]}},
    {"ResizeImage": {"size": [90, 77], "backend": "pil"}},
    {"SegRandomRescale": {"scales": [0.8, 1.3]}},
    {"SegPadShortToCropSize": {"crop_size": [120, 101]}},
    {"SegPadToDivisible": {"divisible_value": 16}},
    {"CropWithPadding": {"scale": [0.5, 1]}},
    {"FitWithin": {"input_dim": [96, 110]}},
]
AFFINE = {"degrees": 50, "scales": 0.3, "shear": 8, "target_size": [90, 110], **BLACK}
TURNING = [
    {"DetectionRandomAffine": AFFINE},
    {"RandomRotation": {"degrees": 70, "prob": 1, "expand": True, "interpolation": "bilinear"}},
    {"SegRandomRotate": {"min_deg": -40, "max_deg": 40}},
    {
        "KeypointsRandomAffineTransform": {
            "max_rotation": 30,
            "min_scale": 0.8,
            "max_scale": 1.3,
            "max_translate": 0.2,
            "image_pad_value": 0,
            "mask_pad_value": IGNORED,
            "prob": 1,
        }
    },
]
MOSAIC = {"DetectionMosaic": {"input_dim": [90, 110], **BLACK}}
MIXUP = {"DetectionMixup": {"input_dim": None, "mixup_scale": [0.7, 1.5], **BLACK}}
PLACES = st.integers(0, 10**6)


def chains(ops):
    return st.lists(st.sampled_from(ops), min_size=1, max_size=4)


def sample_at(dataset, place):
    context = Context(0).move_to(0, place)
    context.pool = dataset
    return dataset.chain(dataset.sample(place % len(dataset), context), context)


def grown(plane, pixels):
    return cv2.dilate(plane.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def assert_sits_on(pixels, claimed, level=100):
    """But for blurred edges, what is claimed is painted, and what is painted is claimed."""
    assert not ((pixels > level) & ~grown(claimed, 2)).any()
    assert (pixels[~grown(~claimed, 2) & np.pad(claimed[2:-2, 2:-2], 2)] > level).all()


@given(chains([*STRAIGHT, MOSAIC]), st.booleans(), PLACES)
@settings(max_examples=200)
def test_boxes_cover_their_objects_and_nothing_else(scenes, ops, mixes, place):
    sample = sample_at(SceneBoxes(scenes, transform_ops=ops + [MIXUP] * mixes), place)
    pixels, objects = sample.image.pixels(), sample.objects
    for channel in range(3):
        claimed, painted = np.zeros(pixels.shape[:2], bool), pixels[..., channel] > 127 >> mixes
        for box in objects.boxes[objects.classes == channel]:
            left, top, right, bottom = box.round().astype(int)
            claimed[top : max(bottom, top + 1), left : max(right, left + 1)] = True
            assert painted[top + 2 : max(bottom - 2, 0), left + 2 : max(right - 2, 0)].all()
        assert not (painted & ~grown(claimed, 1)).any()


@given(chains(STRAIGHT + TURNING), PLACES)
@settings(max_examples=200)
def test_polygons_keep_boxes_tight_through_turns_and_cuts(scenes, ops, place):
    sample = sample_at(SceneBoxes(scenes, transform_ops=ops, tight_box_rotation=True), place)
    pixels, objects = sample.image.pixels(), sample.objects
    for channel, box, outline in zip(objects.classes, objects.boxes, objects.polygons, strict=True):
        claimed = np.zeros(pixels.shape[:2], np.uint8)
        cv2.fillPoly(claimed, [np.int32(16 * part - 8) for part in outline], 1, shift=4)
        assert_sits_on(pixels[..., channel], claimed > 0, 127)
        points = np.concatenate(outline)
        np.testing.assert_allclose(box, [*points.min(axis=0), *points.max(axis=0)], atol=1e-6)
    for channel in {0, 1, 2} - set(objects.classes):
        assert pixels[..., channel].max() < 128


@given(chains([*STRAIGHT, *TURNING, MOSAIC]), PLACES)
@settings(max_examples=200)
def test_a_mask_labels_the_pixels_that_it_labelled_before(scenes, ops, place):
    sample = sample_at(SceneMasks(scenes, transform_ops=ops), place)
    mask = sample.targets.mask.pixels()
    assert set(np.unique(mask)) <= {0, 1, 2, 3, IGNORED}
    assert_sits_on(sample.image.pixels().max(axis=2), (mask > 0) & (mask < IGNORED), 110)


@given(chains(STRAIGHT + TURNING), PLACES)
@settings(max_examples=200)
def test_joints_stay_on_their_spots_and_change_sides_in_a_mirror(ops, place):
    spots = np.array([[40, 20], [25, 50], [60, 55]])
    y, x = np.mgrid[:80, :90]
    pixels = np.dstack([255 * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 8) for a, b in spots])
    joints = np.hstack([spots, [[2], [1], [2]]])[None].astype(float)
    one = np.ones(1)
    people = Objects(np.array([[0.0, 0, 90, 80]]), one, one, one, joints, None, (0, 2, 1))
    sample = Sample(Image.wrap(pixels.astype(np.uint8)), targets=Targets(people))
    sample = Chain(ops)(sample, Context(0).move_to(0, place))
    [joints], pixels = sample.objects.keypoints, sample.image.pixels().astype(float)
    if joints[:, 2].all():
        first, second = joints[1:, :2] - joints[0, :2]
        assert first[0] * second[1] < first[1] * second[0], "left and right keep their sense"
    y, x = np.mgrid[: len(pixels), : pixels.shape[1]]
    for joint_x, joint_y, _ in joints[joints[:, 2] > 0]:
        plane = pixels[..., pixels[round(joint_y), round(joint_x)].argmax()]
        assert plane[round(joint_y), round(joint_x)] > 50
    if joints[:, 2].all() and np.ptp(mass := pixels.sum(axis=(0, 1))) < 0.02 * mass.max():
        centres = np.array([np.tensordot(axis, pixels, 2) / mass for axis in (x, y)]).T
        distances = np.linalg.norm(joints[:, None, :2] - centres, axis=2)
        assert distances.min(axis=1).max() < 0.15


@given(
    st.tuples(*[st.integers(17, 150)] * 2),
    st.sampled_from(["bilinear", "bicubic", "lanczos", "box"]),
    st.tuples(*[st.integers(0, 20)] * 4),
    PLACES,
)
def test_rendering_only_a_crop_gives_pillows_pixels_and_labels(size, method, sides, place):
    pixels, rng = photo(90, 70), np.random.default_rng(place)
    labels = rng.integers(0, 9, (70, 90), np.uint8)
    sample = Sample(Image.wrap(encode(pixels, ".png")), targets=Targets(mask=Mask.of(labels)))
    sample = sample.flip().resize(Size(*size), method, "pil").pad(sides, (7,), mask_fill=300)
    box = Box.random(Size(*rng.integers(12, sample.size).tolist()), sample.size, rng)
    cropped = sample.crop(box)

    widths = (sides[1], sides[3]), (sides[0], sides[2])
    image = PIL.Image.fromarray(pixels[:, ::-1]).resize(size, PIL.Image.Resampling[method.upper()])
    mask = PIL.Image.fromarray(labels[:, ::-1]).resize(size, PIL.Image.Resampling.NEAREST)
    expected = np.pad(image, (*widths, (0, 0)), constant_values=7)
    np.testing.assert_array_equal(cropped.image.pixels(), box.of(expected))
    expected = np.pad(np.int32(mask), widths, constant_values=300)
    np.testing.assert_array_equal(cropped.targets.mask.pixels(), box.of(expected))


def test_each_border_of_a_mask_keeps_its_own_fill():
    targets = Targets(mask=Mask.of(np.ones((1, 1), np.uint8)), mask_fill=5)
    sample = Sample(Image.wrap(np.zeros((1, 1, 3), np.uint8)), targets=targets)
    sample = sample.pad((1, 0, 0, 0), mask_fill=7).pad((0, 0, 1, 0))
    assert sample.targets.mask.pixels().tolist() == [[7, 1, 5]]


@given(PLACES)
def test_a_mosaic_has_the_pixels_of_one_warp_of_the_whole_canvas(scenes, place):
    ops = [{"DetectionMosaic": {"input_dim": [90, 110]}}, {"DetectionRandomAffine": AFFINE}]
    image = sample_at(SceneBoxes(scenes, transform_ops=ops), place).image
    canvas = np.full((180, 220, 3), 114, np.uint8)
    for (x, y, _, _), tile in image.source.tiles:
        shift, pixels = np.float32([[1, 0, x], [0, 1, y]]), tile.pixels()
        cv2.warpAffine(pixels, shift, (220, 180), canvas, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
    difference = cv2.absdiff(image.pixels(), run_steps(canvas, image.steps))
    # OpenCV 4 rounds positions to a 32nd of a pixel.
    assert difference.max() <= 9
    assert difference.mean() < 0.05


@pytest.mark.parametrize("cache", [False, True])
def test_a_reduced_decode_does_not_misplace_boxes(tmp_path, cache):
    pixels = np.zeros((403, 501, 3), np.uint8)
    pixels[152:248, 200:304] = 255
    (tmp_path / "0.jpg").write_bytes(encode(pixels))
    table = Annotations(1, ["white"], [0], [[200, 152, 304, 248]], [0])
    crop = {"size": 40, "scale": [0.7, 1], "interpolation": "area"}
    ops = [{"DecodeImage": {"reduce": True}}, {"RandCropImage": crop}]
    dataset = DetectionFiles(files(tmp_path, 1, ".jpg"), table, transform_ops=ops)
    assert sample_at(dataset, 0).image.source.reduction > 1
    settings = LoaderSettings(cache=cache)
    loader = Loader(
        dataset, DistributedBatchSampler(dataset, 1), device="numpy", settings=settings, seed=0
    )
    for _ in range(20):
        [(images, [[box]])] = loader
        plane, centres = images[0, 0], np.arange(40) + 0.5
        centre = plane.sum(axis=0) @ centres, plane.sum(axis=1) @ centres
        np.testing.assert_allclose((box[:2] + box[2:4]) / 2, centre / plane.sum(), atol=0.05)


def test_a_policys_warps_move_the_boxes(scenes):
    ops = [{"RandAugmentTransform": {"config_str": "rand-m9-w0", "crop_size": 0, "img_mean": 0}}]
    dataset = SceneBoxes(scenes, transform_ops=ops, tight_box_rotation=True)
    checked = 0
    for place in range(60):
        sample = sample_at(dataset, place)
        if {type(step).__name__ for step in sample.image.steps} == {"Affine"}:
            for channel, box in zip(sample.objects.classes, sample.objects.boxes, strict=True):
                if min(box[2:] - box[:2]) > 8:
                    painted = painted_box(sample.image.pixels()[..., channel] > 60)
                    np.testing.assert_allclose(box, painted, atol=2)
                    checked += 1
    assert checked > 20


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (lambda pixels: pixels[::2], "its targets cannot follow"),
        ({"Pad_paddle_vision": {"padding": 9, "padding_mode": "reflect"}}, "mirrored border"),
        ({"TimmAutoAugment": {"config_str": "augmix-w20"}}, "blend of differently warped"),
    ],
)
def test_an_op_that_targets_cannot_follow_is_an_error(scenes, op, message):
    with pytest.raises(DataError, match=message):
        sample_at(SceneBoxes(scenes, transform_ops=[op]), 0)


def test_a_users_array_op_of_the_same_size_keeps_the_targets(scenes):
    image, boxes = SceneBoxes(scenes, transform_ops=[lambda pixels: 255 - pixels])[0]
    plain_image, plain_boxes = SceneBoxes(scenes)[0]
    np.testing.assert_array_equal(image, 255 - plain_image)
    np.testing.assert_array_equal(boxes, plain_boxes)


def test_mirroring_joints_without_counterparts_is_an_error():
    one = np.ones(1)
    people = Objects(np.array([[0.0, 0, 4, 4]]), one, one, one, np.ones((1, 2, 3)))
    sample = Sample(Image.wrap(photo(8, 8)), targets=Targets(people))
    with pytest.raises(DataError, match="flip_index"):
        sample.flip()
    sample = sample.with_targets(objects=replace(people, flip_index=(1, 0)))
    assert sample.flip().objects.keypoints[0, 0].tolist() == [6, 1, 1]
