import numpy as np
import pytest

from ppdata import ConfigError, DataError, transform
from ppdata.image.normalize import Normalize
from tests.ops.support import applied, bounds, coordinates, draws, op
from tests.support import normalized, photo

PIXELS = photo(10, 7)


@pytest.mark.parametrize(
    ("padding", "widths"),
    [(2, [(2, 2), (2, 2)]), ([1, 3], [(3, 3), (1, 1)]), ([1, 2, 3, 4], [(2, 4), (1, 3)])],
)
@pytest.mark.parametrize("name", ["Pad", "Pad_paddle_vision"])
def test_one_fill_value_serves_all_channels(name, padding, widths):
    expected = np.pad(PIXELS, [*widths, (0, 0)], constant_values=9)
    np.testing.assert_array_equal(op(name, padding=padding, fill=9)(PIXELS), expected)


@pytest.mark.parametrize("fill", [0, 127.5, -1, 300, [1, 2, 3]])
@pytest.mark.parametrize(("mode", "x", "y"), [(0, 0, 0), (1, 2, 2), (2, 5, 5), (-1, 1, 3)], ids=str)
def test_padv2_puts_the_image_on_a_float_canvas(mode, x, y, fill):
    expected = np.full((12, 15, 3), fill, np.float32)
    expected[y : y + 7, x : x + 10] = PIXELS
    pad = op("Padv2", size=[15, 12], pad_mode=mode, offsets=[1, 3], fill_value=fill)
    np.testing.assert_array_equal(pad(PIXELS), expected, strict=True)


def test_padv2_without_a_size_rounds_up():
    assert op("Padv2", size_divisor=5)(PIXELS).shape == (10, 10, 3)


@pytest.mark.parametrize("params", [{"size": 9}, {"size": 12, "pad_mode": -1, "offsets": [3, 0]}])
def test_an_image_that_does_not_fit_the_canvas_is_an_error(params):
    with pytest.raises(DataError, match=r"an image of 10x7 .*does not fit"):
        op("Padv2", **params)(PIXELS)


def test_padv2_keeps_bytes_until_they_are_normalised():
    ops = [op("Padv2", size=12, fill_value=0), op("CropImage", size=10), op("NormalizeImage")]
    steps = applied(op("RandomApply", p=1, transforms=ops), PIXELS).image.steps
    assert [isinstance(step, Normalize) for step in steps] == [False, False, True]
    expected = normalized(np.pad(PIXELS, [(0, 5), (0, 2), (0, 0)])[1:11, 1:11])
    np.testing.assert_array_equal(transform(PIXELS, ops).transpose(2, 0, 1), expected)


def test_crop_with_padding_keeps_one_window_where_it_was():
    pixels = coordinates(40, 30)
    for result in draws(op("CropWithPadding", padding_num=7, scale=[0.2, 0.5]), pixels, 30):
        x, y, width, height = bounds(result[..., 2] == 1)
        expected = np.full_like(pixels, 7)
        expected[y : y + height, x : x + width] = pixels[y : y + height, x : x + width]
        np.testing.assert_array_equal(result, expected)
        assert 0.17 < width * height / 1200 < 0.55


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("Pad", {"padding": [1, 2, 3]}, "left, top, right, bottom"),
        ("Pad", {"padding": -1}, "padding"),
        ("Pad", {"padding": 10**6}, "16384"),
        ("Pad", {"padding": 1, "fill": [1, 2]}, "one for each channel"),
        ("Padv2", {"pad_mode": -1}, "needs 'offsets'"),
        ("CropWithPadding", {"scale": [1, 0.5]}, "lower limit first"),
    ],
)
def test_bad_parameters_are_refused_at_build(name, params, message):
    with pytest.raises(ConfigError, match=message):
        op(name, **params)
