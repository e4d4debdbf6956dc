import numpy as np
import pytest

from ppdata import ConfigError, transform
from tests.ops.support import applied, op
from tests.support import MEAN, STD, assert_same_batches, list_loader, normalized, photo

PIXELS = photo()


@pytest.mark.parametrize("order", ["", "hwc", "chw"])
def test_normalize_image_follows_the_layout_whatever_the_order(order):
    normalize = op("NormalizeImage", scale="1.0/255.0", order=order)
    expected = normalized(PIXELS)
    np.testing.assert_array_equal(normalize(PIXELS.transpose(2, 0, 1)), expected, strict=True)
    np.testing.assert_array_equal(normalize(PIXELS), expected.transpose(1, 2, 0), strict=True)


def test_half_precision_with_a_fourth_channel_of_zeros():
    planes = applied(op("NormalizeImage", output_fp16=True, channel_num=4), PIXELS).image
    expected = np.pad(normalized(PIXELS), [(0, 1), (0, 0), (0, 0)]).astype(np.float16)
    np.testing.assert_array_equal(planes.write_planes(), expected, strict=True)


def test_to_tensor_scales_bytes_only():
    np.testing.assert_allclose(op("ToTensor")(PIXELS), PIXELS.transpose(2, 0, 1) / 255, rtol=1e-6)
    assert op("ToTensor")(PIXELS[..., 0]).shape == (1, 48, 64)
    floats = PIXELS.astype(np.float32)
    np.testing.assert_array_equal(op("ToTensor", data_format="HWC")(floats), floats, strict=True)


def test_to_tensor_and_normalize_take_one_pass_and_agree_with_two():
    ops = [op("ToTensor"), op("Normalize", mean=MEAN, std=STD)]
    image = applied(op("RandomApply", p=1, transforms=ops), PIXELS).image
    assert len(image.steps) == 1
    np.testing.assert_array_equal(image.write_planes(), normalized(PIXELS), strict=True)
    np.testing.assert_array_equal(ops[1](ops[0](PIXELS)), normalized(PIXELS), strict=True)


def test_a_step_that_changes_values_keeps_the_two_apart():
    ops = [op("ToTensor"), op("Pad", padding=1, fill=1), op("Normalize", mean=0.5, std=0.5)]
    np.testing.assert_array_equal(transform(PIXELS, ops)[:, 0], 1)


@pytest.mark.parametrize(
    "ops",
    [
        [{"Padv2": {"size": 24, "fill_value": 0}}, {"RandomCropImage": {"size": 16}}],
        [{"Cutout": {"length": 8}}, "ToTensor", "RandomRot90"],
        ["ToTensor", {"CenterCrop": {"size": 16}}, {"RandomErasing": {"mode": "pixel"}}],
    ],
)
def test_taking_over_a_conversion_does_not_upset_the_cache(photos, ops):
    ops = ["DecodeImage", {"Resize": {"size": [20, 20]}}, *ops, "Normalize", "HideAndSeek"]
    cached, plain = (list_loader(photos, ops, cache=cache) for cache in ("auto", "none"))
    for _ in range(3):
        assert_same_batches(list(cached), list(plain))


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., 0]], ids=["colour", "grey"])
def test_one_mean_serves_any_channel_count(pixels):
    np.testing.assert_array_equal(op("Normalize", mean=128, std=2)(pixels), pixels / 2 - 64)


def test_to_rgb_reverses_the_channels_first():
    result = op("Normalize", mean=[1, 2, 3], data_format="HWC", to_rgb=True)(PIXELS)
    np.testing.assert_array_equal(result, PIXELS[..., ::-1] - np.array([1, 2, 3]))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("NormalizeImage", {"std": [1, 0, 1]}),
        ("NormalizeImage", {"channel_num": 5}),
        ("Normalize", {"std": 0}),
        ("Normalize", {"mean": [0, 0, 0], "std": [1, 1, 1, 1]}),
    ],
)
def test_bad_parameters_are_refused_at_build(name, params):
    with pytest.raises(ConfigError, match=next(iter(params))):
        op(name, **params)
