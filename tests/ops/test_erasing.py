from statistics import NormalDist

import numpy as np
import pytest

from ppdata import ConfigError
from tests.ops.support import applied, assert_same_distribution, bounds, draws, op
from tests.support import normalized, photo

GREY = np.full((60, 80, 3), 9, np.float32)


def test_random_erasing_fills_one_window_of_the_given_area_and_aspect():
    erasing = op("RandomErasing", EPSILON=1, sl=0.1, sh="1.0/3.0", r1=0.5, mean=[1, 2, 3])
    for result in draws(erasing, GREY, 50):
        x, y, width, height = bounds(result[..., 0] != 9)
        assert (result[y : y + height, x : x + width] == [1, 2, 3]).all()
        assert 0.09 < width * height / 4800 < 0.35
        assert 0.45 < width / height < 2.2


def test_epsilon_is_the_probability_of_erasing():
    results = draws(op("RandomErasing", EPSILON=0.25), GREY, 800)
    assert 160 < sum((result != 9).any() for result in results) < 240


def test_nothing_is_erased_when_no_window_fits():
    np.testing.assert_array_equal(op("RandomErasing", EPSILON=1, sl=1, sh=1)(GREY), GREY)


def test_rand_mode_draws_one_colour():
    result = op("RandomErasing", EPSILON=1, mode="rand")(GREY)
    erased = result[result[..., 0] != 9]
    assert len(np.unique(erased, axis=0)) == 1
    assert len(set(erased[0])) == 3


def test_pixel_mode_draws_independent_standard_normal_values():
    erasing = op("RandomErasing", EPSILON=1, sl=0.3, sh=0.3, r1=1, mode="pixel")
    results = draws(erasing, GREY, 40)
    noise = np.stack([result[result[..., 0] != 9].reshape(38, 38, 3) for result in results])
    assert_same_distribution(noise.ravel(), NormalDist().samples(100_000, seed=0))
    assert noise.std() == pytest.approx(1, abs=0.01)
    for axis in range(4):
        for shift in (1, 2, 5):
            assert abs((noise * np.roll(noise, shift, axis)).mean()) < 0.01


@pytest.mark.parametrize("mode", ["const", "rand", "pixel"])
@pytest.mark.parametrize("half", [False, True])
def test_erasing_after_normalising_touches_three_colours_and_nothing_else(mode, half):
    pixels = photo()
    normalize = op("NormalizeImage", channel_num=4, output_fp16=half)
    erasing = op("RandomErasing", EPSILON=1, mode=mode, mean=[5, 6, 7])
    image = applied(op("RandomApply", p=1, transforms=[normalize, erasing]), pixels).image
    planes = image.write_planes()
    changed = planes[:3] != normalized(pixels).astype(planes.dtype)
    assert {bounds(plane) for plane in changed} == {tuple(image.steps[-1].boxes[0])}
    assert not planes[3].any()
    np.testing.assert_array_equal(planes.transpose(1, 2, 0), image.pixels())


def test_cutout_fills_clipped_squares_with_the_given_colour():
    results = list(draws(op("Cutout", length=21, fill_value=[1, 2, 3]), GREY, 100))
    assert max(bounds(result[..., 0] != 9)[2:] for result in results) == (20, 20)
    for result in results:
        assert (result[result[..., 0] != 9] == [1, 2, 3]).all()


@pytest.mark.parametrize("fill", [None, "none", "None"])
def test_cutout_without_a_fill_draws_a_colour_for_each_hole(fill):
    result = next(draws(op("Cutout", n_holes=3, length=4, fill_value=fill), GREY, 1))
    assert len(np.unique(result.reshape(-1, 3), axis=0)) == 4


def test_hide_and_seek_hides_half_of_the_cells_of_four_images_in_five():
    results = list(draws(op("HideAndSeek"), np.ones((120, 130, 3), np.uint8), 300))
    hidden = [result for result in results if not result.all()]
    assert 215 < len(hidden) < 265
    assert np.mean(hidden) == pytest.approx(0.5, abs=0.03)
    for result in hidden:
        assert any(
            np.array_equal(result, result[::n, ::n].repeat(n, 0).repeat(n, 1)[:120, :130])
            for n in (16, 32, 44, 56)
        )


@pytest.mark.parametrize(("epoch", "share"), [(0, 0), (60, 0.2), (240, 0.8), (999, 0.8)])
def test_grid_mask_grows_likelier_with_the_epoch(epoch, share):
    results = draws(op("GridMask", d1=8, d2=16, prob=0.8), GREY, 400, epoch)
    assert np.mean([not result.all() for result in results]) == pytest.approx(share, abs=0.06)


@pytest.mark.parametrize(("mode", "kept"), [(0, 0.25), (1, 0.75)])
@pytest.mark.parametrize("rotate", [1, 360])
def test_grid_mask_keeps_the_squares_or_the_stripes(mode, kept, rotate):
    for result in draws(op("GridMask", d1=10, d2=11, mode=mode, rotate=rotate), GREY, 10, 240):
        assert (result == 9).mean() == pytest.approx(kept, abs=0.03)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("RandomErasing", {"mode": "noise"}, "'const', 'rand' or 'pixel'"),
        ("RandomErasing", {"sh": "__import__('os')"}, "expected a number"),
        ("GridMask", {"d1": 8, "d2": 8}, "less than d2"),
    ],
)
def test_bad_parameters_are_refused_at_build(name, params, message):
    with pytest.raises(ConfigError, match=message):
        op(name, **params)
