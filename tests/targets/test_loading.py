"""Data sets with targets under the loader: batches, the cache, bad files, switches and state."""

import json
import shutil

import cv2
import numpy as np
import PIL.Image
import pytest

from ppdata import BadSampleError, ConfigError, DataError
from ppdata.datasets.annotated_boxes import DetectionFiles
from ppdata.datasets.annotations import Annotations
from ppdata.ops.collates import CrowdDetectionCollateFN
from tests.targets.support import (
    IGNORED,
    SceneBoxes,
    SceneMasks,
    ScenePeople,
    assert_same,
    files,
    leaves,
    loader_of,
    painted_box,
    scene_boxes,
    scene_mask,
    scene_table,
)

LETTERBOX = {"DetectionPaddedRescale": {"input_dim": [64, 96]}}
MOSAIC = [
    {"DetectionMosaic": {"input_dim": [64, 96]}},
    {"DetectionRandomAffine": {"target_size": [64, 96], "scales": [0.4, 1.5]}},
    {"DetectionMixup": {"input_dim": [64, 96], "mixup_scale": [0.5, 1.5]}},
    {"DetectionHSV": {"prob": 1}},
    LETTERBOX,
    "DetectionTargetsFormatTransform",
]
CROP = [
    {"SegColorJitter": {"brightness": 0.5, "contrast": 0.5}},
    "SegRandomRescale",
    {"SegPadShortToCropSize": {"crop_size": [64, 48]}},
    {"SegCropImageAndMask": {"crop_size": [64, 48], "mode": "random"}},
]
BORDER = {"image_pad_value": 127, "mask_pad_value": 1}
POSE = [
    {"KeypointsLongestMaxSize": {"max_height": 64, "max_width": 64}},
    {"KeypointsPadIfNeeded": {"min_height": 64, "min_width": 64, **BORDER}},
    "KeypointsRandomHorizontalFlip",
]
SIZES = {"random_resize_sizes": [32, 48, 64], "random_resize_modes": [0, 1, 2, 3, 4]}
CROWD = np.arange(27) % 5 == 0
TASKS = {
    "mosaic": ("SceneBoxes", MOSAIC, ["DetectionCollateFN"], {"input_dim": [64, 96]}),
    "resize first": ("SceneBoxes", [{"FitWithin": {"input_dim": 40}}, *MOSAIC], None, {}),
    "multi-scale": ("SceneBoxes", [], [{"PPYoloECollateFN": SIZES}], {}),
    "masks": ("SceneMasks", CROP, None, {}),
    "pose": (
        "ScenePeople",
        POSE,
        ["KeypointsCollate"],
        {"target_generator": "DEKRTargetsGenerator", "crowd": CROWD},
    ),
}


def task_loader(task, root, mode="Train", device="numpy", **loader):
    name, ops, batch_ops, more = TASKS[task]
    return loader_of(name, root, ops, batch_ops, mode=mode, device=device, loader=loader, **more)


def epochs(loader, count=2):
    return [leaves(list(loader)) for _ in range(count)]


@pytest.mark.parametrize("task", TASKS)
def test_batches_do_not_depend_on_workers_or_the_cache(scenes, task):
    expected = epochs(task_loader(task, scenes, cache="none"))
    assert_same(epochs(task_loader(task, scenes, cache="auto")), expected)
    assert_same(epochs(task_loader(task, scenes, cache="index", num_workers=2)), expected)
    assert_same(epochs(task_loader(task, scenes, num_workers=3, worker_type="thread")), expected)
    assert not np.array_equal(expected[0][0], expected[1][0])


@pytest.mark.parametrize("task", TASKS)
def test_every_array_of_a_batch_reaches_paddle(scenes, task):
    pytest.importorskip("paddle")
    batches = epochs(task_loader(task, scenes, device="cpu", num_workers=2), 1)
    assert_same(batches, epochs(task_loader(task, scenes), 1))


def test_a_detection_batch_numbers_each_images_boxes_and_caps_none(scenes):
    ops = [LETTERBOX, {"DetectionTargetsFormatTransform": {"max_targets": 1}}]
    options = {"mode": "Eval", "crowd": CROWD, "with_crowd": True}
    loader = loader_of("SceneBoxes", scenes, ops, ["CrowdDetectionCollateFN"], **options)
    images, targets, extras = batch = next(iter(loader))
    assert (images.dtype, images.shape, targets.dtype) == ("f4", (4, 3, 64, 96), "f4")
    assert targets[:, 0].tolist() == [0, 0, 1, 1, 2, 2, 2]
    assert extras["crowd_targets"][:, :2].tolist() == [[0, 0], [1, 2]]
    for position, label, x, y, width, height in targets:
        box = painted_box(images[int(position), int(label)] > 127)
        expected = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        np.testing.assert_allclose(box, expected, atol=0.8)
    assert_same(CrowdDetectionCollateFN()([loader.dataset[i] for i in range(4)]), batch)


@pytest.mark.parametrize("device", ["numpy", "cpu"])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_batch_without_objects_has_well_shaped_targets(scenes, device, workers):
    if device == "cpu":
        pytest.importorskip("paddle")
    ops = [LETTERBOX, {"DetectionTargetsFormatTransform": {"min_bbox_edge_size": 99}}]
    options = {"device": device, "loader": {"num_workers": workers}}
    for _, targets, extras in loader_of(
        "SceneBoxes", scenes, ops, ["CrowdDetectionCollateFN"], **options
    ):
        assert [*targets.shape] == [*extras["crowd_targets"].shape] == [0, 6]


@pytest.mark.parametrize(
    "collate",
    [
        {"PPYoloECollateFN": SIZES},
        {
            "ComposedCollateFunction": {
                "functions": [
                    {"MultiScaleCollateFunction": {"target_size": 64, "change_frequency": 1}},
                    "DetectionCollateFN",
                ]
            }
        },
    ],
)
def test_boxes_follow_the_size_that_a_batch_draws(scenes, collate):
    ops = [LETTERBOX, {"DetectionNormalize": {"mean": 127, "std": 2}}]
    loader, sides = loader_of("SceneBoxes", scenes, ops, [collate]), set()
    for images, targets in (batch for _ in range(4) for batch in loader):
        sides.add(images.shape[3])
        for position, *box, label in targets:
            np.testing.assert_allclose(
                painted_box(images[int(position), int(label)] > 0), box, atol=1.6
            )
    assert len(sides) > 1


@pytest.mark.parametrize("damage", [lambda data: b"junk", lambda data: data[: len(data) // 2]])
def test_a_bad_partner_is_named_and_replaced_reproducibly(scenes, tmp_path, damage):
    root = shutil.copytree(scenes, tmp_path / "scenes")
    (root / "5.png").write_bytes(damage((root / "5.png").read_bytes()))
    loader = task_loader("mosaic", root)
    assert_same(epochs(loader), epochs(task_loader("mosaic", root, cache="none", num_workers=2)))
    assert list(loader.stats.bad_files) == [str(root / "5.png")]
    with pytest.raises(BadSampleError, match=r"5\.png"):
        list(task_loader("mosaic", root, mode="Eval"))


@pytest.mark.parametrize("workers", [0, 2])
def test_a_switch_takes_effect_with_the_next_pass_and_is_saved(scenes, workers):
    loader = task_loader("mosaic", scenes, num_workers=workers)
    batches = iter(loader)
    next(batches)
    loader.switch_off("mosaic", "affine")
    loader.dataset.transforms[2].close()
    state = json.loads(json.dumps(loader.state_dict()))
    rest, following = leaves(list(batches)), list(loader)
    assert_same(rest, list(task_loader("mosaic", scenes))[1:])
    assert sum(len(targets) for _, targets in following) == 27

    resumed = task_loader("mosaic", scenes)
    resumed.load_state_dict(state)
    assert_same([list(resumed), list(resumed)], [rest, following])
    loader.switch_on("mixup")
    assert sum(len(targets) for _, targets in loader) > 27
    with pytest.raises(ConfigError, match="did you mean 'mosaic'"):
        loader.switch_off("mosiac")


def test_mixup_draws_only_partners_that_have_objects(scenes):
    ops = [{"DetectionMixup": {"input_dim": None, "mixup_scale": [0.9, 0.9]}}]
    dataset = SceneBoxes(scenes, transform_ops=ops)
    assert all(len(dataset[3][1]) == 3 for _ in range(20))


def test_boxes_in_fractions_are_not_taken_for_pixels(scenes):
    table = Annotations(12, ["cat"], [0, 1], [[0.1, 0.2, 0.4, 0.6], [0.5, 0.5, 1.01, 1]], [0, 0])
    with pytest.raises(DataError, match="expected pixels"):
        DetectionFiles(files(scenes), table)


def test_filters_are_counted_in_one_line(scenes, caplog):
    options = {"ignore_empty_annotations": True, "max_num_samples": 5}
    dataset = SceneBoxes(scenes, CROWD, class_inclusion_list=["red", "blue"], **options)
    assert [record.getMessage() for record in caplog.records] == [
        "DetectionFiles left out 9 objects of other classes, 4 crowd or difficult objects, "
        "3 images without objects, 4 images beyond max_num_samples"
    ]
    assert dataset.classes == ("red", "blue")
    assert dataset[2][1].tolist() == [[*scene_boxes(2)[1][0], 1], [*scene_boxes(2)[1][2], 0]]
    assert dataset.describe(3).endswith("4.png")


def test_difficult_objects_are_ignored_regions_unless_kept(scenes):
    table = scene_table(difficult=CROWD, keypoints=None)
    _, boxes, ignored = DetectionFiles(files(scenes), table, with_crowd=True)[0]
    assert (len(boxes), len(ignored)) == (2, 1)
    assert len(DetectionFiles(files(scenes), table, keep_difficult=True)[0][1]) == 3


def test_output_fields_give_what_evaluation_needs(scenes):
    fields = ["image", "target", "id", "initial_img_shape"]
    options = {"mode": "Eval", "output_fields": fields, "input_dim": 32}
    _, _, ids, shapes = next(
        iter(loader_of("SceneBoxes", scenes, [LETTERBOX], ["DetectionCollateFN"], **options))
    )
    assert ids.tolist() == [0, 1, 2, 3]
    assert shapes.tolist() == [[*scene_boxes(number)[0][::-1]] for number in range(4)]


@pytest.mark.parametrize(
    ("stated", "box"), [((40, 64), (24, 8, 40, 24)), ((64, 40), (8, 0, 24, 16)), ((0, 0), None)]
)
def test_the_stated_size_says_whether_boxes_heed_the_exif_orientation(tmp_path, stated, box):
    pixels = np.zeros((40, 64, 3), np.uint8)
    pixels[:16, 8:24] = 255
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(pixels).save(tmp_path / "0.jpg", exif=exif)
    box = box or (24, 8, 40, 24)

    def dataset(size):
        table = Annotations(1, ["white"], [0], [box], [0], sizes=np.array([size]))
        return DetectionFiles(files(tmp_path, 1, ".jpg"), table)

    image, [row] = dataset(stated)[0]
    assert painted_box(image[0] > 127) == tuple(row[:4]) == box
    with pytest.raises(DataError, match=r"0\.jpg is 40x64, but its annotation's size is 20x32"):
        dataset((20, 32))[0]


def test_relative_boxes_are_scaled_and_clipped(scenes):
    table = Annotations(1, ["a"], [0], [[0.5, -0.1, 1.2, 0.5]], [0], relative=True)
    (width, height), _ = scene_boxes(0)
    assert DetectionFiles(files(scenes, 1), table)[0][1].tolist() == [
        [width / 2, 0, width, height / 2, 0]
    ]


def test_a_segmentation_item_is_normalised_rgb_and_an_int64_mask(scenes):
    image, mask = SceneMasks(
        scenes, transform_ops=[{"SegPadToDivisible": {"divisible_value": 200}}]
    )[0]
    expected = scene_mask(0).astype(np.int64)
    widths = [(0, 200 - side) for side in expected.shape]
    np.testing.assert_array_equal(
        mask, np.pad(expected, widths, constant_values=IGNORED), strict=True
    )
    red = np.pad(cv2.imread(str(scenes / "0.png"))[..., 2], widths)
    np.testing.assert_allclose(image[0], (red / 255 - 0.485) / 0.229, atol=1e-5)


def test_masks_are_cached_until_their_file_changes(scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "scenes")
    loader = task_loader("masks", root)
    list(loader)
    loader.dataset.loads.clear()
    cv2.imwrite(str(root / "2.mask.png"), scene_mask(2) * 0)
    list(loader)
    assert loader.dataset.loads == [2]


@pytest.mark.parametrize(
    ("mask", "message"),
    [(scene_mask(0) * 2, r"0\.mask\.png: the value [46]"), (scene_mask(0)[1:], r"0\.mask\.png is")],
)
def test_a_mask_that_does_not_fit_names_its_file(scenes, tmp_path, mask, message):
    root = shutil.copytree(scenes, tmp_path / "scenes")
    cv2.imwrite(str(root / "0.mask.png"), mask)
    with pytest.raises(DataError, match=message):
        SceneMasks(root)[0]


def test_the_pose_loss_ignores_crowds_and_small_people_are_left_out(scenes):
    _, boxes = scene_boxes(0)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    _, mask, people = ScenePeople(scenes, CROWD, min_instance_area=areas.min())[0]
    assert painted_box(mask == 0) == tuple(boxes[0])
    kept = boxes[areas > areas.min()]
    assert (
        people["gt_bboxes"].tolist() == np.hstack([kept[:, :2], kept[:, 2:] - kept[:, :2]]).tolist()
    )
    assert people["gt_joints"].shape == (len(kept), 3, 3)


def test_a_users_target_generator_gets_the_image_joints_and_mask(scenes):
    def generator(image, joints, mask):
        return np.array([*image.shape, len(joints), *mask.shape])

    loader = loader_of("ScenePeople", scenes, POSE, mode="Eval", target_generator=generator)
    assert next(iter(loader))[1][2:].tolist() == [[3, 64, 64, 3, 64, 64], [3, 64, 64, 0, 64, 64]]


def test_joint_names_give_the_flip_index(scenes):
    assert ScenePeople(scenes).flip_index == (0, 2, 1)
    assert ScenePeople(scenes, joints=["L_Ear", "tail", "R_Ear"]).flip_index == (2, 1, 0)
    assert ScenePeople(scenes, joints="abc").flip_index is None
    with pytest.raises(ConfigError, match="counterpart"):
        ScenePeople(scenes, flip_index=[1, 2, 0])
