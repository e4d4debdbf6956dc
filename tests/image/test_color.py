import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageEnhance, ImageOps

from ppdata.errors import DataError
from ppdata.geometry import Box, Size
from ppdata.image import color
from ppdata.image.blend import Blend
from tests.support import photo


def enhance(kind):
    return lambda image, factor: kind(image).enhance(factor)


def solarize_add(image, amount):
    return image.point(lambda value: min(value + amount, 255) if value < 128 else value)


factors = st.tuples(st.floats(0, 3) | st.sampled_from([0, 1]))
REFERENCES = {
    color.Brightness: (factors, enhance(ImageEnhance.Brightness)),
    color.Contrast: (factors, enhance(ImageEnhance.Contrast)),
    color.Saturation: (factors, enhance(ImageEnhance.Color)),
    color.Sharpness: (factors, enhance(ImageEnhance.Sharpness)),
    color.Posterize: (st.tuples(st.integers(1, 8)), ImageOps.posterize),
    color.Solarize: (st.tuples(st.floats(-10, 300) | st.integers(0, 256)), ImageOps.solarize),
    color.SolarizeAdd: (st.tuples(st.integers(0, 300)), solarize_add),
    color.Invert: (st.just(()), ImageOps.invert),
    color.AutoContrast: (st.just(()), ImageOps.autocontrast),
    color.Equalize: (st.just(()), ImageOps.equalize),
}
STEPS = [
    color.Brightness(1.4),
    color.Contrast(0.5),
    color.Saturation(1.5),
    color.Sharpness(1.9),
    color.Hue(40),
    color.Posterize(3),
    color.Solarize(100),
    color.SolarizeAdd(50),
    color.Invert(),
    color.AutoContrast(),
    color.Equalize(),
    Blend(((), (color.Equalize(),)), (0.3, 0.7)),
]


@st.composite
def images(draw):
    """Grey or RGB, from flat to the full range."""
    pixels = photo(draw(st.integers(1, 70)), draw(st.integers(1, 70)), draw(st.integers(0, 9)))
    pixels = (pixels * draw(st.sampled_from([1, 0.4, 0.01, 0]))).astype(np.uint8)
    return pixels[..., 0].copy() if draw(st.booleans()) else pixels


@pytest.mark.parametrize("kind", REFERENCES)
@given(pixels=images(), data=st.data())
def test_steps_give_pillows_pixels(kind, pixels, data):
    strategy, reference = REFERENCES[kind]
    arguments = data.draw(strategy)
    expected = np.atleast_3d(reference(PIL.Image.fromarray(pixels), *arguments))
    actual = kind(*arguments).run(np.atleast_3d(pixels))
    assert (actual.shape, actual.dtype) == (expected.shape, np.uint8)
    # How Pillow rounds a blend or a stretch of the contrast depends on its version and build.
    may_round = strategy is factors or kind is color.AutoContrast
    assert np.abs(actual - expected.astype(int)).max() <= may_round


@pytest.mark.parametrize("shift", [0, 1, -25, 127])
def test_hue_is_within_one_level_of_pillow(shift):
    pixels = np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8)
    hue, *others = PIL.Image.fromarray(pixels).convert("HSV").split()
    hue = hue.point(lambda value: (value + shift) % 256)
    expected = np.asarray(PIL.Image.merge("HSV", (hue, *others)).convert("RGB"), int)
    difference = np.abs(color.Hue(shift).run(pixels) - expected)
    assert difference.max() <= 1
    assert difference.mean() < 1e-3


def test_posterize_to_no_bits_is_black():
    assert not color.Posterize(0).run(photo()).any()


def test_blend_is_the_truncated_weighted_sum():
    pixels = photo()
    actual = Blend(((), (color.Invert(),)), (0.75, 0.25)).run(pixels)
    np.testing.assert_array_equal(actual, np.floor(0.75 * pixels + 0.25 * (255 - pixels)))
    np.testing.assert_array_equal(Blend(((),) * 3, (0.1, 0.2, 0.7)).run(pixels), pixels)


@pytest.mark.parametrize("step", STEPS, ids=repr)
class TestEveryStep:
    def test_leaves_its_input_and_alpha_alone(self, step):
        pixels = np.dstack([photo(), photo(seed=1)[..., 0]])[::-1]
        before = pixels.copy()
        expected = np.dstack([step.run(pixels[..., :3].copy()), pixels[..., 3]])
        np.testing.assert_array_equal(step.run(pixels), expected)
        np.testing.assert_array_equal(pixels, before)

    def test_reads_only_what_it_needs(self, step):
        pixels, other, window = photo(), photo(seed=1), Box(5, 7, 20, 10)
        needed = step.needs(window, Size(64, 48))
        needed.of(other)[...] = needed.of(pixels)
        np.testing.assert_array_equal(window.of(step.run(other)), window.of(step.run(pixels)))

    def test_refuses_floats(self, step):
        with pytest.raises(DataError, match="before normalisation"):
            step.run(photo().astype(np.float32))
