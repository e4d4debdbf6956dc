"""Every recipe's batches, on generated files whose pixels show where the targets belong."""

from itertools import islice

import numpy as np
import pytest

import ppdata
from tests.recipes.expected import RECIPES, checked_pixels, corners, names
from tests.recipes.layouts import COUNT, RED, TINT, folder_params, scene
from tests.targets.support import assert_same

# The object's label, and the label of padding.
MASK_LABELS = {"city": (3, 19), "coco": (2, 0), "pasc": (2, 21), "supe": (1, 0), "mapi": (5, 65)}


def is_object(pixels):
    """Mixup halves the colour. Black and the grey borders have next to none."""
    red, green, blue = np.moveaxis(pixels, -1, 0)
    return np.maximum(abs(red - green), abs(blue - green)) > 35


def test_the_names_are_the_sixty():
    assert len(RECIPES) == 60
    assert sorted(RECIPES) == ppdata.list_recipes()


@pytest.mark.parametrize("name", RECIPES)
def test_batching_defaults(name):
    [(mode, section)] = ppdata.recipe_config(name).items()
    expected, is_train = RECIPES[name], "train" in name
    keeps_last = (expected.task == "classes" and "mobilenetv2" not in name) or "roboflow" in name
    assert mode == ("Train" if is_train else "Eval")
    assert section["sampler"]["batch_size"] == expected.batch_size
    assert section["sampler"].get("shuffle", False) == is_train
    assert section["sampler"]["drop_last"] == (is_train and not keeps_last)
    assert section["loader"] == {"num_workers": expected.workers}


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_s_config_gives_the_same_batch_through_build_dataloader(name, root, get):
    params = {"batch_size": 1 if RECIPES[name].task == "masks" else 2, "num_workers": 0}
    config = ppdata.recipe_config(name, folder_params(name, root), params)
    loader = ppdata.build_dataloader(config, *config, "numpy", seed=5)
    assert_same(next(iter(loader)), next(iter(get(name, **params))))


@pytest.mark.parametrize("name", RECIPES)
def test_a_missing_folder_shows_the_layout(name, tmp_path, get):
    params = folder_params(name, tmp_path / "absent")
    params |= {"download": False} if name.startswith(("cifar", "pascal_voc_det")) else {}
    with pytest.raises(
        ppdata.DataError, match=r"absent.* does not exist. Expected:\n.*absent.*\n  \S"
    ):
        get(name, params)


@pytest.mark.parametrize("name", names("classes"))
def test_classification(name, get):
    traits, loader = RECIPES[name].traits, get(name)
    images, labels = map(np.concatenate, zip(*loader, *loader, strict=True))
    colours = np.median(checked_pixels(name, images), axis=(1, 2))
    is_tint = (abs(colours - TINT) < 0.01).all(axis=1)
    assert is_tint.any() and not is_tint.all() if "policy" in traits else is_tint.all()
    if "mix" in traits:
        assert (labels.dtype, labels.shape) == (np.float32, (2 * COUNT, 1000))
        np.testing.assert_allclose(labels[:, 3:], 0.1 / 1000, rtol=1e-4)
        np.testing.assert_allclose(labels.sum(axis=1), 1, rtol=1e-4)
    else:
        assert (labels.dtype, labels.shape) == (np.int64, (2 * COUNT,))
        assert (sorted if "train" in name else list)(labels[:COUNT]) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("name", names("boxes"))
def test_detection(name, get):
    expected = RECIPES[name]
    for images, targets, *others in islice(get(name), 2):
        pixels = checked_pixels(name, images)
        shown, boxed = is_object(pixels), np.zeros(pixels.shape[:3], bool)
        boxes = corners(name, targets, images).round().astype(int).clip(0)
        for row, (left, top, right, bottom) in zip(targets[:, 0], boxes, strict=True):
            window = int(row), slice(top, bottom), slice(left, right)
            boxed[window] = True
            assert "train" in name or shown[window].mean() > 0.95
        assert set(targets[:, 1]) == {1}
        assert shown[boxed].mean() > 0.7
        assert boxed[shown].mean() > 0.9
        red, _, blue = np.median(pixels[shown], axis=0)
        assert expected.order == "either" or red > blue + 80
        crowds = [{"crowd_targets": np.empty((0, 6), np.float32)}]
        assert_same(others, crowds if "crowd" in expected.traits else [])


@pytest.mark.parametrize("name", [name for name in names("boxes") if "val" in name])
def test_detection_validation_scales_and_pads_exactly(name, get):
    images, targets, *_ = next(iter(get(name)))
    side, (_, box) = images.shape[-1], scene(0)
    scale, shift, last_row = side / 160, 0, 114
    if "ppyoloe" in name:
        scale, last_row = (4, 640 / 120) * 2, 0
    elif "yolo_nas" in name:
        scale, shift = 636 / 160, (2, (640 - 477) // 2) * 2
    wanted = np.multiply(box, scale) + shift
    np.testing.assert_allclose(corners(name, targets, images)[0], wanted, atol=0.01)
    pixels = checked_pixels(name, images)[0]
    np.testing.assert_allclose(pixels[-1], last_row, atol=0.01)
    np.testing.assert_allclose(pixels[int(wanted[1]) + 50, int(wanted[0]) + 50], RED, atol=2)


def test_ppyoloe_draws_a_square_for_each_batch(get):
    shapes = {images.shape[2:] for images, _ in get("coco2017_train_ppyoloe", batch_size=1)}
    assert len(shapes) > 1
    assert shapes <= {(side, side) for side in range(320, 769, 32)}


@pytest.mark.parametrize("name", names("joints"))
def test_pose(name, get):
    for images, maps, people in get(name):
        pixels = checked_pixels(name, images)
        assert [(m.dtype, m.shape) for m in maps] == [
            (np.float32, (3, channels, 160, 160)) for channels in (18, 18, 34, 34)
        ]
        assert set(people) == {"gt_joints", "gt_bboxes", "gt_iscrowd", "gt_areas"}
        for image, heatmaps, [joints] in zip(pixels, maps[0], people["gt_joints"], strict=True):
            [shown] = np.nonzero(joints[:, 2])
            xs, ys = joints[shown, :2].astype(int).T
            assert len(shown) > 8
            np.testing.assert_allclose(image[ys, xs], [RED] * len(shown), atol=3)
            assert (heatmaps[shown, ys // 4, xs // 4] == 1).all()


@pytest.mark.parametrize("name", names("masks"))
def test_segmentation(name, get):
    (label, padding), found = MASK_LABELS[name[:4]], set()
    for images, masks in islice(get(name, batch_size=1), 3):
        pixels = checked_pixels(name, images)
        assert (masks.dtype, masks.shape) == (np.int64, pixels.shape[:3])
        found |= set(np.flatnonzero(np.bincount(masks.ravel())))
        is_red, is_labelled = pixels[..., 0] - pixels[..., 2] > 25, masks == label
        assert is_red[is_labelled].sum() >= 0.9 * max(is_red.sum(), is_labelled.sum()) - 1000
        if padding and (masks == padding).any():
            fill = (19, 0, 0) if "regseg" in name else (0, 0, 0)
            assert abs(pixels[masks == padding] - fill).max() < 0.01
    assert {0, label} <= found <= {0, label, padding}


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("cityscapes_val", (120, 160)),
        ("cityscapes_stdc_seg50_val", (60, 80)),
        ("cityscapes_stdc_seg75_val", (90, 120)),
        ("mapillary_val", (1536, 2048)),
    ],
)
def test_validation_sizes_that_follow_the_image(name, shape, get):
    assert next(iter(get(name, batch_size=1)))[1].shape == (1, *shape)


@pytest.mark.parametrize(
    "name",
    [
        "coco2017_train",
        "coco2017_train_ppyoloe",
        "coco2017_pose_train",
        "imagenet_resnet50_kd_train",
        "pascal_aug_segmentation_train",
    ],
)
def test_batches_are_the_same_for_any_workers_and_cache_and_after_resuming(name, get):
    plain = get(name, cache="none", batch_size=2)
    cached, resumed = get(name, num_workers=2, batch_size=2), get(name, seed=9, batch_size=2)
    assert_same(list(cached), first := list(plain))
    second, batches = list(plain), iter(cached)
    assert not np.array_equal(first[0][0], second[0][0])
    assert_same(next(batches), second[0])
    resumed.load_state_dict(cached.state_dict())
    assert_same(list(resumed), second[1:])
    assert cached.stats.pixel_hits
