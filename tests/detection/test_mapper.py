import cv2
import numpy as np
import PIL.Image
import pytest
from pycocotools import mask as coco_mask

from ppdata import ConfigError, DataError
from ppdata.detection import (
    BoxMode,
    DatasetMapper,
    RandomCrop,
    RandomFlip,
    ResizeShortestEdge,
    SizeMismatchError,
)

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

DOUBLE_AND_MIRROR = ResizeShortestEdge(96), RandomFlip(1)
BITMASKS = {"use_instance_mask": True, "instance_mask_format": "bitmask"}


def mapped(record, *ops, image_format="RGB", **options):
    return DatasetMapper(True, augmentations=ops, image_format=image_format, **options)(record)


def with_object(record, **changes):
    return record | {"annotations": [record["annotations"][0] | changes]}


@pytest.mark.parametrize("mode", ["RGB", "BGR", "L", "YCbCr"])
def test_pixels_are_pillows(records, mode):
    image = PIL.Image.open(records[4]["file_name"]).convert(mode.replace("BGR", "RGB"))
    wanted = np.atleast_3d(image.resize((128, 96), PIL.Image.Resampling.BILINEAR))[:, ::-1]
    wanted = wanted[..., ::-1] if mode == "BGR" else wanted
    result = mapped(records[4], *DOUBLE_AND_MIRROR, image_format=mode)
    np.testing.assert_array_equal(result["image"], wanted.transpose(2, 0, 1), strict=True)
    assert (result["width"], result["height"]) == (64, 48)


@pytest.mark.parametrize(("size", "wanted"), [((640, 480), (800, 1067)), ((100, 400), (1333, 333))])
def test_the_short_side_is_800_unless_the_long_one_would_pass_1333(tmp_path, size, wanted):
    PIL.Image.new("RGB", size).save(tmp_path / "a.jpg")
    result = DatasetMapper({}, False)({"file_name": tmp_path / "a.jpg", "annotations": []})
    assert result["image"].shape == (3, *wanted)
    assert result.keys() == {"file_name", "image", "width", "height"}


def test_yuv_is_floats_that_can_be_resized(records):
    yuv = mapped(records[4], *DOUBLE_AND_MIRROR, image_format="YUV-BT.601")["image"]
    rgb = mapped(records[4], *DOUBLE_AND_MIRROR)["image"].transpose(1, 2, 0) / np.float32(255)
    np.testing.assert_allclose(
        yuv.transpose(1, 2, 0), cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV) - (0, 0.5, 0.5), atol=0.01
    )


def test_boxes_polygons_and_keypoints_follow_the_image(records):
    cfg = {"DATASETS": {"TRAIN": "toy"}, "MODEL": {"MASK_ON": True, "KEYPOINT_ON": True}}
    own = DatasetMapper(cfg, augmentations=DOUBLE_AND_MIRROR)(records[4])["instances"]
    assert (len(own), own.image_size) == (1, (96, 128))
    assert own.gt_boxes.tolist() == [[80, 12, 120, 72]]
    assert own.gt_masks[0][0].tolist() == [120, 12, 80, 12, 120, 72]
    assert own.gt_keypoints.tolist() == [[[107, 21, 2], [0, 0, 0], [117, 17, 1]]]
    assert (own.gt_boxes.dtype, own.gt_classes.dtype) == (np.float32, np.int64)


def test_run_length_masks_follow_as_bitmasks(records):
    mask = np.zeros((48, 64), np.uint8, order="F")
    mask[6:20, 4:9] = 1
    record = with_object(records[4], segmentation=coco_mask.encode(mask))
    own = mapped(record, *DOUBLE_AND_MIRROR, recompute_boxes=True, **BITMASKS)["instances"]
    np.testing.assert_array_equal(own.gt_masks[0], mask.repeat(2, 0).repeat(2, 1)[:, ::-1])
    assert own.gt_boxes.tolist() == [[110, 12, 120, 40]]
    with pytest.raises(DataError, match="'bitmask'"):
        mapped(record, use_instance_mask=True)


def test_a_crop_keeps_masks_and_labels_on_their_pixels(records, tmp_path):
    own = mapped(records[4], **BITMASKS)["instances"].gt_masks[0].astype(np.uint8)
    labels = PIL.Image.fromarray(own)
    labels.save(tmp_path / "image.png")
    labels.putpalette([9, 9, 9, 200, 0, 0])
    labels.save(tmp_path / "labels.png")
    files = {"file_name": tmp_path / "image.png", "sem_seg_file_name": tmp_path / "labels.png"}
    np.random.seed(0)
    counts = set()
    for _ in range(30):
        ops = RandomCrop("absolute", (20, 24)), RandomFlip()
        result = mapped(records[4] | files, *ops, recompute_boxes=True, **BITMASKS)
        image, masks = result["image"][0], result["instances"].gt_masks
        np.testing.assert_array_equal(result["sem_seg"], image.astype(np.int64), strict=True)
        assert (masks.any(axis=0) != image).sum() <= 12  # Ties along the slanted edge.
        counts.add(len(masks))
    assert counts == {0, 1}


@pytest.mark.parametrize(
    ("kind", "size", "heights", "widths"),
    [
        ("relative", (0.5, 0.25), {24}, {16}),
        ("relative_range", (0.96, 1), {46, 47, 48}, {64}),
        ("absolute", (50, 10), {48}, {10}),
        ("absolute_range", (47, 49), {47, 48}, {47, 48, 49}),
    ],
)
def test_crop_sizes(records, kind, size, heights, widths):
    np.random.seed(0)
    shapes = [mapped(records[0], RandomCrop(kind, size))["image"].shape for _ in range(40)]
    assert list(map(set, zip(*shapes, strict=True))) == [{3}, heights, widths]


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("kind", ["polygon", "bitmask"])
def test_an_image_with_nothing_or_only_crowds_has_empty_instances(records, index, kind):
    options = {"use_instance_mask": True, "instance_mask_format": kind, "recompute_boxes": True}
    own = mapped(records[index], RandomFlip(1), **options)["instances"]
    assert (len(own), own.gt_boxes.shape, len(own.gt_masks)) == (0, (0, 4), 0)


def test_a_turned_box_gives_its_bounds_and_a_flat_one_is_dropped(records):
    turned = with_object(records[4], bbox=[20, 20, 10, 4, 90], bbox_mode=BoxMode.XYWHA_ABS)
    np.testing.assert_allclose(mapped(turned)["instances"].gt_boxes, [[18, 15, 22, 25]])
    assert not len(mapped(with_object(records[4], bbox=[5, 5, 0, 9]))["instances"])


def test_the_first_proposals_that_are_left_are_kept(records):
    boxes = [[70, 0, 80, 9], [60, 0, 70, 9], [0, 0, 5, 5], [1, 1, 2, 2]]
    record = records[4] | {"proposal_boxes": boxes, "proposal_objectness_logits": [4, 3, 2, 1]}
    own = mapped(record, RandomFlip(1), precomputed_proposal_topk=2)["proposals"]
    assert own.proposal_boxes.tolist() == [[0, 0, 4, 9], [59, 0, 64, 5]]
    assert own.objectness_logits.tolist() == [3, 2]


def test_a_size_is_filled_in_and_checked(records):
    assert mapped({"file_name": records[4]["file_name"], "width": 64})["height"] == 48
    with pytest.raises(SizeMismatchError, match=r"4\.png"):
        mapped(records[4] | {"width": 65})


def test_what_cannot_work_is_refused(records):
    with pytest.raises(DataError, match="keypoint_hflip_indices"):
        mapped(records[4], RandomFlip(1), use_keypoint=True)
    with pytest.raises(ConfigError, match="use_instance_mask"):
        mapped(records[4], recompute_boxes=True)
    with pytest.raises(ConfigError, match="exactly one"):
        RandomFlip(vertical=True)
