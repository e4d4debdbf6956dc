import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppdata.geometry import Box, Size
from ppdata.image.blur import GaussianBlur, MotionBlur
from ppdata.image.erase import Erase, Noise
from ppdata.image.floats import to_floats
from ppdata.image.resample import INTERPOLATIONS
from ppdata.image.sources import File
from ppdata.image.steps import (
    Crop,
    Flip,
    Pad,
    QuarterTurn,
    Resize,
    ReverseChannels,
    run_steps,
    window_needed,
)
from tests.support import encode, photo

sizes = st.builds(Size, st.integers(1, 70), st.integers(1, 70))
borders = st.integers(0, 9)
pad_modes = st.sampled_from(["constant", "edge", "reflect", "symmetric"])
odd = st.sampled_from([1, 5, 11])
methods = st.sampled_from(
    [(name, backend) for backend, names in INTERPOLATIONS.items() for name in names]
)
dtypes = st.sampled_from([np.uint8, np.float16, np.float32, np.float64, np.int64])


@st.composite
def boxes(draw, size):
    x, y = (draw(st.integers(0, side - 1)) for side in size)
    return Box(x, y, draw(st.integers(1, size.width - x)), draw(st.integers(1, size.height - y)))


def steps_on(size):
    return st.one_of(
        st.builds(Crop, boxes(size)),
        st.builds(lambda to, method: Resize(to, *method), sizes, methods),
        st.builds(Flip, st.just(True), st.booleans()),
        st.just(Flip(False, True)),
        st.builds(QuarterTurn, st.integers(1, 3)),
        st.builds(Pad, borders, borders, borders, borders, st.just((1, 2, 3)), pad_modes),
        st.builds(Erase, st.tuples(boxes(size)), st.sampled_from([(7,), (1, 2, 3), Noise(1)])),
        st.builds(GaussianBlur, st.builds(Size, odd, odd)),
        st.builds(MotionBlur, odd, st.integers(-45, 45)),
        st.just(ReverseChannels()),
    )


@st.composite
def chains(draw):
    """A size, and steps that end in a crop, so that only a part of the image is needed."""
    first = size = draw(sizes)
    steps = []
    for _ in range(draw(st.integers(1, 3))):
        steps.append(draw(steps_on(size)))
        size = steps[-1].size_after(size)
    steps += draw(st.sampled_from([[], [to_floats(0.5, 3)]]))
    return first, [*steps, Crop(draw(boxes(size)))]


@settings(max_examples=400)
@given(chains())
def test_pixels_outside_the_needed_window_never_reach_the_result(chain):
    size, steps = chain
    pixels = photo(*size)
    window = window_needed(size, steps)
    assert window == Box.clipped(window.x, window.y, window.right, window.bottom, size)
    assert min(window.size) > 0
    spoiled = pixels ^ 128
    window.of(spoiled)[...] = window.of(pixels)
    expected = run_steps(pixels, steps)
    assert expected.shape[1::-1] == steps[-1].box.size
    np.testing.assert_array_equal(run_steps(spoiled, steps), expected)


@settings(max_examples=100)
@given(chains())
def test_decoding_only_the_needed_window_equals_decoding_everything(chain):
    size, steps = chain
    data = encode(photo(*size))
    expected = run_steps(File(data).render(()), steps)
    np.testing.assert_array_equal(File(data).render(steps), expected)


def any_image(size, channels, dtype):
    return np.random.default_rng(0).integers(0, 200, (*size[::-1], channels)).astype(dtype)


images = st.builds(any_image, sizes, st.sampled_from([1, 3, 4, 5]), dtypes)


@given(images, st.tuples(borders, borders, borders, borders), pad_modes)
def test_pad_is_numpys(pixels, sides, mode):
    left, top, right, bottom = sides
    options = {"constant_values": 5} if mode == "constant" else {}
    expected = np.pad(pixels, [(top, bottom), (left, right), (0, 0)], mode, **options)
    np.testing.assert_array_equal(Pad(*sides, (5,), mode).run(pixels), expected, strict=True)


@given(images, st.integers(1, 3))
def test_turns_and_flips_are_numpys(pixels, turns):
    np.testing.assert_array_equal(
        QuarterTurn(turns).run(pixels), np.rot90(pixels, turns), strict=True
    )
    np.testing.assert_array_equal(Flip(True, False).run(pixels), pixels[:, ::-1], strict=True)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("fill", [(7,), (1, 2, 3)])
def test_erase_overwrites_its_windows_and_mask_in_any_layout(planar, fill):
    pixels = np.asfortranarray(photo(9, 8)) if planar else photo(9, 8)
    mask = np.eye(8, 9, dtype=bool)
    expected = pixels.copy()
    expected[2:5, 1:3] = expected[mask] = fill
    assert Erase([Box(1, 2, 2, 3), Box(4, 4, 0, 0)], fill, mask).run(pixels) is pixels
    np.testing.assert_array_equal(pixels, expected)


def test_values_that_bytes_cannot_hold_do_not_wrap_around():
    pixels = photo(9, 8)
    assert (Erase([Box(0, 0, 9, 8)], (-3, 300, 1)).run(pixels) == [0, 255, 1]).all()
    assert Erase([Box(0, 0, 9, 8)], Noise(0)).run(pixels).max() < 5
