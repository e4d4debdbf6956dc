"""Deterministic ops give PaddleClas' pixels, and random ones its distributions."""

import numpy as np
import PIL.Image
import pytest

from ppdata import transform
from ppdata.image.blur import MotionBlur
from ppdata.ops.context import Context
from tests.ops.support import (
    assert_same_distribution,
    bounds,
    coordinates,
    draws,
    op,
    their_op,
)
from tests.support import MEAN, STD, photo

pytestmark = [
    pytest.mark.usefixtures("paddleclas"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:ppcls"),
]

STATISTICS = {"mean": MEAN.tolist(), "std": STD.tolist()}
ON_ARRAYS = [
    ("ResizeImage", {"resize_short": 31, "interpolation": "lanczos"}),
    ("CropImage", {"size": [21, 30]}),
    ("CropImageAtRatio", {"size": 24, "pad": 5, "interpolation": "bicubic"}),
    ("Pad", {"padding": 3, "fill": 7, "backend": "cv2"}),
    ("Padv2", {"size": [90, 81], "pad_mode": 1, "fill_value": 0}),
    ("Padv2", {"size": 90, "pad_mode": 2}),
    ("Padv2", {"size": 90, "pad_mode": -1, "offsets": [3, 5], "fill_value": [1, 2, 3]}),
    ("NormalizeImage", {"order": "", "channel_num": 4, "output_fp16": True}),
]
ON_PIL_IMAGES = [("Pad", {"padding": 3, "fill": [1, 2, 3]})]
ON_BOTH = [
    ("ResizeImage", {"size": [30, 20], "interpolation": "bicubic", "backend": "pil"}),
    ("NormalizeImage", {"order": "", **STATISTICS}),
    ("ToCHWImage", {}),
    ("Resize", {"size": 29}),
    ("Resize", {"size": [70, 33], "interpolation": "bicubic"}),
    ("CenterCrop", {"size": [30, 21]}),
    ("Pad_paddle_vision", {"padding": [1, 2], "fill": [4, 5, 6]}),
    *(
        ("Pad_paddle_vision", {"padding": [1, 2, 3, 4], "padding_mode": mode})
        for mode in ("edge", "reflect", "symmetric")
    ),
    ("Normalize", {"data_format": "HWC", "to_rgb": True, **STATISTICS}),
]


@pytest.mark.parametrize(
    ("kind", "name", "params"),
    [(np.array, *case) for case in ON_ARRAYS + ON_BOTH]
    + [(PIL.Image.fromarray, *case) for case in ON_PIL_IMAGES + ON_BOTH],
)
def test_deterministic_ops_give_the_same_pixels_in_the_same_form(kind, name, params):
    for size in ((64, 48), (47, 75), (50, 50)):
        image = kind(photo(*size))
        ours, theirs = op(name, **params)(image), their_op(name, **params)(image)
        assert type(ours) is type(theirs)
        np.testing.assert_array_equal(np.asarray(ours), np.asarray(theirs), strict=True)


def test_to_tensor_and_normalize_agree_to_rounding():
    image = PIL.Image.fromarray(photo())
    ours, theirs = (
        transform(image, [build("ToTensor"), build("Normalize", **STATISTICS)])
        for build in (op, their_op)
    )
    np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-6)


def test_motion_blur_gives_the_same_pixels():
    theirs = their_op("BlurImage")._motion_blur(photo(), max_ksize=6, max_angle=1)
    assert any(np.array_equal(MotionBlur(5, angle).run(photo()), theirs) for angle in (-1, 0))


def window(result):
    return (*result.min(axis=(0, 1))[:2], *np.ptp(result, axis=(0, 1))[:2])


def erased(result):
    return bounds(result[..., 2] != 1)


def sharpness(result):
    return [np.abs(np.diff(result.astype(int), axis=axis)).mean() for axis in (0, 1)]


WIDE, THIN = coordinates(60, 40), coordinates(12, 70)
NEAREST = {"size": 70, "interpolation": "nearest"}


@pytest.mark.parametrize(
    ("name", "params", "image", "measure"),
    [
        ("RandCropImage", NEAREST, WIDE, window),
        ("RandCropImage", NEAREST | {"use_log_aspect": True, "ratio": [0.2, 5]}, WIDE, window),
        ("RandCropImage", NEAREST, THIN, window),
        ("RandomResizedCrop", NEAREST, WIDE, window),
        ("RandomResizedCrop", NEAREST, THIN, window),
        ("RandomCropImage", {"size": [50, 36]}, WIDE, window),
        ("RandomCrop", {"size": [66, 16], "padding": 1, "pad_if_needed": True}, THIN, erased),
        ("RandomErasing", {"EPSILON": 0.8}, WIDE, erased),
        ("RandomErasing", {"EPSILON": 1, "use_log_aspect": True, "attempt": 2}, THIN, erased),
        ("Cutout", {"length": 15, "fill_value": "none"}, WIDE, erased),
        ("BlurImage", {}, photo(24, 20), sharpness),
        ("RandomInterpolationAugment", {"prob": 0.8}, photo(24, 20), sharpness),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else None,
)
def test_random_ops_agree_in_distribution(name, params, image, measure):
    theirs = their_op(name, **params)
    assert_same_distribution(
        [measure(result) for result in draws(op(name, **params), image, 1500)],
        [measure(theirs(image.copy())) for _ in range(1500)],
    )


def test_hide_and_seek_and_grid_mask_agree_where_paddleclas_can_run_them(monkeypatch):
    monkeypatch.setattr("ppcls.data.preprocess.ops.grid.CURR_EPOCH", 200)
    planes = np.ones((3, 64, 64), np.uint8)  # Its HideAndSeek mixes up width and height.
    for name, params in ("HideAndSeek", {}), ("GridMask", {"d1": 9, "d2": 40, "rotate": 90}):
        theirs = their_op(name, **params)
        assert_same_distribution(
            [result.mean() for result in draws(op(name, **params), planes, 800, epoch=200)],
            [theirs(planes.copy()).mean() for _ in range(800)],
        )


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("MixupOperator", {"class_num": 4, "alpha": 0.2}),
        ("CutmixOperator", {"class_num": 4, "alpha": 1.0}),
        ("FmixOperator", {"class_num": 4, "reformulate": True}),
        ("MixupCutmixHybrid", {"num_classes": 4, "cutmix_alpha": 1.0, "prob": 0.8}),
        ("MixupCutmixHybrid", {"num_classes": 4, "mixup_alpha": 0, "cutmix_minmax": [0.2, 0.9]}),
    ],
    ids=str,
)
def test_mixing_weights_agree_in_distribution(name, params):
    images, labels = np.zeros((4, 3, 14, 18), np.float32), np.arange(4)
    ours, theirs, context = op(name, **params), their_op(name, **params), Context(0)
    assert_same_distribution(
        [ours.apply([images, labels], context.move_to(0, step))[1][0] for step in range(1000)],
        [theirs(list(zip(images, labels, strict=True)))[0][1] for _ in range(1000)],
    )
