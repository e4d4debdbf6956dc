import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata.errors import DataError
from ppdata.geometry import Box, Size
from ppdata.image.resample import INTERPOLATIONS
from ppdata.image.steps import Resize
from ppdata.image.warp import WARP_INTERPOLATIONS, Affine, expanded, rotation

FILL = (9, 130, 251)

sides = st.integers(1, 20) | st.integers(16, 150)
sizes = st.builds(Size, sides, sides)
factors = st.floats(-2, 2) | st.sampled_from([0, 1, 0.5])
shifts = st.floats(-160, 160) | st.integers(-20, 20) | st.sampled_from([0.5, -0.5])
zero, one = st.just(0), st.just(1)
matrices = st.one_of(
    st.tuples(factors, factors, shifts, factors, factors, shifts),
    st.tuples(one, factors, shifts, zero, one, zero),
    st.tuples(one, zero, zero, factors, one, shifts),
    st.tuples(factors, zero, shifts, zero, factors, shifts),
    st.builds(rotation, st.floats(-360, 360), st.just((20, 20))),
)


def noise(size, channels=3, seed=0):
    shape = size.height, size.width, channels
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def pillow(pixels):
    return PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def pillow_warp(pixels, matrix, size, interpolation):
    fill = (*FILL, 255)[: pixels.shape[2]]
    code = INTERPOLATIONS["pil"][interpolation]
    return np.atleast_3d(pillow(pixels).transform(size, 0, matrix, code, fillcolor=fill))


@pytest.mark.parametrize("interpolation", INTERPOLATIONS["pil"])
@given(before=sizes, after=sizes, channels=st.sampled_from([3, 3, 3, 1, 4]))
def test_resize_gives_pillows_pixels(interpolation, before, after, channels):
    pixels = noise(before, channels)
    expected = np.atleast_3d(pillow(pixels).resize(after, INTERPOLATIONS["pil"][interpolation]))
    np.testing.assert_array_equal(Resize(after, interpolation, "pil").run(pixels), expected)


@pytest.mark.parametrize(
    "before", [(300, 376), (300, 377), (100, 225), (224, 500), (500, 224), (3000, 40), (16, 2000)]
)
def test_resize_takes_its_passes_in_pillows_order(before):
    pixels = noise(Size(*before))
    actual = Resize(Size(224, 224), "bicubic", "pil").run(pixels)
    np.testing.assert_array_equal(actual, pillow(pixels).resize((224, 224)))


@pytest.mark.parametrize(
    "view", [np.s_[3:50, 7:60], np.s_[::-1], np.s_[:, ::-1], np.s_[..., ::-1], np.s_[::2, ::2]]
)
@pytest.mark.parametrize(
    "step",
    [
        Resize(Size(40, 30), "bicubic", "pil"),
        Resize(Size(70, 17), "bicubic", "pil"),
        Resize(Size(40, 30), "nearest", "pil"),
        Affine(rotation(20, (9, 9)), Size(30, 30), "bicubic", FILL, "pil"),
        Affine((1, 0, 0, 0.3, 1, 0), Size(30, 30), "bicubic", FILL, "pil"),
    ],
)
def test_strides_do_not_matter(step, view):
    pixels = noise(Size(70, 64))[view]
    pixels.flags.writeable = False
    np.testing.assert_array_equal(step.run(pixels), step.run(pixels.copy()))


@pytest.mark.parametrize("interpolation", WARP_INTERPOLATIONS["pil"])
@pytest.mark.parametrize("channels", [3, 1, 4])
@given(matrix=matrices, before=sizes, after=st.none() | sizes)
def test_warp_is_within_one_level_of_pillow_up_to_the_border(
    interpolation, channels, matrix, before, after
):
    pixels, after = noise(before, channels), after or before
    actual = Affine(matrix, after, interpolation, FILL, "pil").run(pixels)
    expected = pillow_warp(pixels, matrix, after, interpolation)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected.astype(int)).max() <= (interpolation != "nearest")


@pytest.mark.parametrize("matrix", [(1, 0.36, 6.24, 0, 1, 0), (1, 0, 0, 0.4, 1, -26.1)])
def test_a_point_on_the_very_edge_is_filled_as_in_pillow(matrix):
    size = Size(75, 73)
    actual = Affine(matrix, size, "bicubic", FILL, "pil").run(noise(size))
    assert np.abs(actual.astype(int) - pillow_warp(noise(size), matrix, size, "bicubic")).max() <= 1


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("matrix", [rotation(27, (32, 32)), (1, 0.271, 0, 0, 1, 0)])
def test_warps_have_no_bias_and_keep_flat_areas_flat(interpolation, matrix):
    size = Size(64, 64)
    pixels = noise(size)
    actual = Affine(matrix, size, interpolation, FILL, "pil").run(pixels)
    assert np.mean(actual != pillow_warp(pixels, matrix, size, interpolation)) < 0.005
    for level in range(256):
        flat = np.full_like(pixels, level)
        assert (Affine(matrix, size, interpolation, level, "pil").run(flat) == level).all()


@given(angle=st.floats(-360, 360).filter(lambda angle: abs(angle) % 90 > 1e-9), size=sizes)
def test_an_expanded_rotation_is_pillows(angle, size):
    pixels = noise(size)
    matrix, grown = expanded(rotation(angle, (size.width / 2, size.height / 2)), size)
    actual = Affine(matrix, grown, "nearest", FILL, "pil").run(pixels)
    np.testing.assert_array_equal(actual, pillow(pixels).rotate(angle, expand=True, fillcolor=FILL))


@pytest.mark.parametrize("interpolation", WARP_INTERPOLATIONS["cv2"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_cv2_backend_gives_opencvs_pixels(interpolation, dtype):
    pixels, size = noise(Size(60, 50)).astype(dtype), Size(70, 40)
    forward = cv2.getRotationMatrix2D((21, 17), 33, 1.2)
    flags = INTERPOLATIONS["cv2"][interpolation]
    expected = cv2.warpAffine(pixels, forward, size, flags=flags, borderValue=FILL)
    actual = Affine.from_opencv(forward, size, interpolation, FILL).run(pixels)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("backend", ["cv2", "pil"])
def test_both_backends_have_the_origin_in_the_corner(backend):
    pixels = noise(Size(30, 30))
    step = Affine(rotation(90, (15, 15)), Size(30, 30), "bilinear", 0, backend)
    np.testing.assert_array_equal(step.run(pixels), np.rot90(pixels))


warps = st.sampled_from(list(WARP_INTERPOLATIONS)).flatmap(
    lambda backend: st.builds(
        Affine,
        matrices,
        sizes,
        st.sampled_from(WARP_INTERPOLATIONS[backend]),
        backend=st.just(backend),
    )
)
resizes = st.builds(Resize, sizes, st.sampled_from(list(INTERPOLATIONS["pil"])), st.just("pil"))


@pytest.mark.parametrize("steps", [warps, resizes], ids=["warp", "resize"])
@given(data=st.data(), size=sizes, rng=st.builds(np.random.default_rng, st.integers(0, 99)))
def test_a_window_depends_only_on_what_the_step_needs(steps, data, size, rng):
    step = data.draw(steps)
    window = Box.random(step.size.reduced(3), step.size, rng)
    pixels, other = noise(size), noise(size, seed=1)
    needed = step.needs(window, size)
    needed.of(other)[...] = needed.of(pixels)
    np.testing.assert_array_equal(window.of(step.run(other)), window.of(step.run(pixels)))


@pytest.mark.parametrize(
    "step",
    [
        Resize(Size(20, 20), "bicubic", "pil"),
        Affine((1, 0, 0, 0, 1, 0), Size(20, 20), backend="pil"),
    ],
)
def test_the_pil_backend_refuses_floats(step):
    with pytest.raises(DataError, match="before normalisation"):
        step.run(np.zeros((30, 30, 3), np.float32))
