import numpy as np
import pytest

from tests.dali.parity import CROP, DECODE, FLIP, RANDOM_CROP, TO_FLOATS, assert_close
from tests.support import NORMALIZE, STD, list_config

PIL_IMAGE = {"DecodeImage": {"backend": "pil", "to_np": False}}
HALF_FOUR = {"NormalizeImage": {"output_fp16": True, "channel_num": 4}}
JITTERS = ("brightness", "contrast", "saturation", "hue")
LEVEL = 1 / 255 / STD.max()

EXACT = {
    "bytes": [CROP],
    "two crops": [{"RandomCropImage": {"size": 36}}, {"RandomCropImage": {"size": [9, 20]}}],
    **{f"flip {c}": [CROP, {"RandFlipImage": {"flip_code": c}}, TO_FLOATS] for c in (-1, 0, 1)},
    "quarter turns": [{"RandomRot90": None}, CROP, FLIP],
    **{
        f"pad {mode}": [
            CROP,
            {
                "Pad_paddle_vision": {
                    "padding": [1, 2, 3, 4],
                    "fill": [9, 8, 7],
                    "padding_mode": mode,
                }
            },
        ]
        for mode in ("constant", "edge", "reflect", "symmetric")
    },
    "pad beyond bytes": [CROP, {"Pad_paddle_vision": {"padding": 2, "fill": [300, -4, 7.6]}}],
    "float canvas": [{"Padv2": {"size": 96}}, {"RandomCropImage": {"size": 80}}, FLIP, TO_FLOATS],
    **{name: [CROP, {"ColorJitter": {name: 0.9, "prob": 0.7}}] for name in JITTERS[:3]},
    "grey": [CROP, {"RandomGrayscale": {"p": 0.5}}],
    "lighting": [CROP, {"PCALighting": None}, TO_FLOATS],
    "reversed channels": [CROP, {"Normalize": {"to_rgb": True, "mean": [1, 2, 3]}}],
    **{
        f"erase {mode} {name}": [
            CROP,
            *before,
            {"RandomErasing": {"mode": mode, "mean": [1, 2, 3]}},
        ]
        for mode in ("const", "rand", "pixel")
        for name, before in (("bytes", []), ("floats", [TO_FLOATS]))
    },
    "holes": [CROP, {"Cutout": {"n_holes": 3, "length": 9, "fill_value": "none"}}],
    "cells": [CROP, TO_FLOATS, {"HideAndSeek": None}],
}


@pytest.mark.parametrize("name", EXACT)
def test_an_op_that_does_not_resample_gives_the_native_pixels(twins, photos, name):
    assert_close(*twins(photos, [DECODE, *EXACT[name]]))


def test_bgr_stays_bgr(twins, photos):
    assert_close(*twins(photos, [{"DecodeImage": {"to_rgb": False}}, CROP]))


def test_an_op_that_starts_late_is_in_the_graph(twins, photos):
    loaders = twins(photos, [DECODE, CROP, TO_FLOATS, {"GridMask": {"d1": 4, "d2": 9}}])
    for loader in loaders:
        loader.set_epoch(200)
    assert_close(*loaders)


@pytest.mark.parametrize("mode", ["const", "pixel"])
def test_float16_and_a_fourth_channel_survive_erasing(twins, photos, mode):
    ops = [DECODE, CROP, FLIP, HALF_FOUR, {"RandomErasing": {"mode": mode, "mean": [1, 2, 3]}}]
    assert_close(*twins(photos, ops), mean=0.01, most=0.15, level=LEVEL)


def test_hue_goes_through_hsv_in_any_order(twins, photos):
    ops = [DECODE, CROP, {"ColorJitter": dict.fromkeys(JITTERS, 0.4)}]
    assert_close(*twins(photos, ops), mean=0.02, most=12)


@pytest.mark.parametrize("decode", [DECODE, PIL_IMAGE], ids=["cv2", "pil"])
@pytest.mark.parametrize(("method", "most"), [("bilinear", 8), ("nearest", 255)])
def test_rotation_follows_its_backend(twins, photos, decode, method, most):
    rotation = {"degrees": 40, "interpolation": method, "fill": [10, 200, 30], "prob": 0.8}
    # OpenCV 4 rounds coordinates to a 32nd of a pixel, and `nearest` may pick the neighbour.
    assert_close(*twins(photos, [decode, CROP, {"RandomRotation": rotation}]), mean=0.2, most=most)


@pytest.mark.parametrize(
    ("backend", "method", "mean", "most"),
    [
        ("cv2", "bilinear", 0.25, 2),
        ("pil", "bilinear", 0.3, 8),
        ("pil", "random", 0.35, 8),
        ("pil", "lanczos", 0.35, 12),
    ],
)
def test_resizing_follows_its_backend(twins, photos, backend, method, mean, most):
    resize = {"RandCropImage": {"size": [32, 24], "backend": backend, "interpolation": method}}
    assert_close(*twins(photos, [DECODE, resize, FLIP, TO_FLOATS]), mean=mean, most=most)


@pytest.mark.parametrize("backend", ["cv2", "pil"])
@pytest.mark.parametrize("short_side", [20, 47, 150])
def test_a_crop_of_a_resized_image_lies_where_the_native_one_does(
    twins, photos, backend, short_side
):
    resize = {"ResizeImage": {"resize_short": short_side, "backend": backend}}
    ops = [DECODE, resize, {"RandomCropImage": {"size": [19, 12]}}]
    assert_close(*twins(photos, ops), mean=0.3, most=8 if backend == "pil" else 2)


@pytest.mark.parametrize(
    "batch_ops",
    [
        [{"MixupOperator": {"alpha": 2}}],
        [{"OpSampler": {"CutmixOperator": {"prob": 0.4}, "MixupOperator": {"prob": 0.3}}}],
        [{"FmixOperator": {"max_soft": 0.2}}, {"CutmixOperator": {"alpha": 1}}],
        [{"MixupCutmixHybrid": {"cutmix_alpha": 1, "mode": "elem", "prob": 0.8}}],
    ],
    ids=lambda ops: next(iter(ops[0])),
)
@pytest.mark.parametrize(("normalize", "most"), [(NORMALIZE, 1e-3), (HALF_FOUR, 0.3)])
def test_mixing_gives_the_native_images_and_weights(twins, photos, batch_ops, normalize, most):
    loaders = twins(photos, [DECODE, CROP, normalize], 4, batch_ops=batch_ops)
    for _ in range(2):
        assert_close(*loaders, mean=most / 4, most=most, level=LEVEL)


def test_multi_scale_batches_change_size_and_length(twins, photos):
    config = list_config(photos, [DECODE, RANDOM_CROP, TO_FLOATS])
    config["Train"]["dataset"]["name"] = "MultiScaleDataset"
    scales = {"scales": [16, 24, 32], "first_bs": 6, "divided_factor": 8, "is_training": True}
    config["Train"]["sampler"] = {"name": "MultiScaleSampler", **scales}
    dali, native = twins.of_config(config)
    assert_close(dali, native, mean=0.25, most=2)
    assert len({tuple(np.asarray(batch[0]).shape) for _ in range(3) for batch in dali}) > 1


@pytest.mark.parametrize(
    "ops",
    [
        [{"RandCropImage": {"size": 224}}, FLIP],
        [{"ResizeImage": {"resize_short": 256}}, {"CropImage": {"size": 224}}],
    ],
    ids=["Train", "Eval"],
)
def test_resnet50_is_within_two_grey_levels_on_real_photos(twins, real_data, tmp_path, ops):
    paths = sorted((real_data / "imagenet" / "images").rglob("*.*"))[::4]
    (tmp_path / "list.txt").write_text("".join(f"{p} {n}\n" for n, p in enumerate(paths)))
    loaders = twins(tmp_path, [DECODE, *ops, NORMALIZE], sampler={"batch_size": 32})
    assert_close(*loaders, mean=0.25, most=2, level=LEVEL)


def test_rows_of_labels_pass_through(twins, photos, tmp_path):
    (tmp_path / "list.txt").write_text("".join(f"{n}.jpg\t{n % 2},1,0\n" for n in range(6)))
    config = list_config(photos, [DECODE, CROP, TO_FLOATS])
    config["Train"]["dataset"] |= {
        "name": "MultiLabelDataset",
        "cls_label_path": str(tmp_path / "list.txt"),
        "label_ratio": True,
    }
    assert_close(*twins.of_config(config))


def test_joined_data_sets_with_ops_of_their_own_share_a_graph(twins, photos):
    config = list_config(photos)
    listed = {
        key: config["Train"]["dataset"][key] for key in ("name", "image_root", "cls_label_path")
    }
    parts = [listed | {"transform_ops": [DECODE, CROP, *ops, NORMALIZE]} for ops in ([], [FLIP])]
    config["Train"]["dataset"] = {"name": "ConcatDataset", "datasets": parts}
    assert_close(*twins.of_config(config), level=LEVEL)
