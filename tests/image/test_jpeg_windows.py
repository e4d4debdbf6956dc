"""A window of a JPEG equals that window of OpenCV's full decode, by every route."""

import io
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ppdata.errors import BadSampleError
from ppdata.geometry import Box, Size
from ppdata.image.decode import Encoded
from ppdata.image.jpeg import file, libjpeg

SAMPLINGS = [0x111111, 0x211111, 0x121111, 0x221111, 0x411111]
FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def make_jpeg(
    width=320,
    height=240,
    *,
    sampling=0x221111,
    quality=90,
    noise=40,
    grey=False,
    optimise=False,
    progressive=False,
    restart=0,
    orientation=None,
):
    """A steep ramp, so that jumps need DC categories that neighbours do not, under noise."""
    ramp = np.linspace(0, 255, width)[:, None] * [1, -1, 0.5] + [0, 255, 0]
    pixels = ramp + np.random.default_rng(0).normal(0, noise, (height, width, 3))
    pixels = pixels.clip(0, 255).astype(np.uint8)
    options = {
        cv2.IMWRITE_JPEG_QUALITY: quality,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR: sampling,
        cv2.IMWRITE_JPEG_OPTIMIZE: optimise,
        cv2.IMWRITE_JPEG_PROGRESSIVE: progressive,
        cv2.IMWRITE_JPEG_RST_INTERVAL: restart,
    }
    flat = [int(number) for pair in options.items() for number in pair]
    data = cv2.imencode(".jpg", pixels[..., 0] if grey else pixels, flat)[1].tobytes()
    return data if orientation is None else with_app1(data, exif(orientation))


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def with_app1(data, payload):
    return data[:2] + b"\xff\xe1" + (len(payload) + 2).to_bytes(2, "big") + payload + data[2:]


def opencv(data, reduction=1):
    return cv2.imdecode(np.frombuffer(data, np.uint8), FLAGS[reduction])[..., ::-1]


def forced(route):
    """Small test images would otherwise never be worth splicing or indexing."""
    return mock.patch.object(file, "_SPLICE_FIXED", {"splice": -1e12, "stop early": 1e12}[route])


def by_every_route(data, window, reduction=1):
    encoded = Encoded(data)
    with forced("stop early"):
        yield encoded.decode(window, reduction=reduction)
    with forced("splice"):
        for index in (None, encoded.build_index()):
            yield encoded.decode(window, index=index, reduction=reduction)


@pytest.fixture
def decoded_sizes(monkeypatch):
    """The size of each image that libjpeg produces."""
    sizes = []

    def watched(function):
        def call(*arguments):
            pixels = function(*arguments)
            sizes.append(Size(pixels.shape[1], pixels.shape[0]))
            return pixels

        return call

    for name in ("decode", "decode_leniently"):
        monkeypatch.setattr(libjpeg, name, watched(getattr(libjpeg, name)))
    return sizes


@st.composite
def spans(draw, side):
    """A start and a length, often at an edge."""
    ends = st.integers(0, side - 1) | st.integers(max(side - 5, 0), side - 1)
    first, last = sorted((draw(ends), draw(ends)))
    return first, last - first + 1


JPEGS = st.builds(
    make_jpeg,
    st.integers(1, 150),
    st.integers(1, 150),
    sampling=st.sampled_from(SAMPLINGS),
    quality=st.sampled_from([5, 75, 95, 100]),
    noise=st.sampled_from([0, 8, 120]),
    grey=st.sampled_from([False, False, True]),
    optimise=st.booleans(),
    restart=st.sampled_from([0, 0, 1, 2, 7, 40]),
    orientation=st.none() | st.integers(0, 9),
)


@settings(max_examples=400)
@given(JPEGS, st.sampled_from([1, 1, 1, 2, 4, 8]), st.data())
def test_any_window_equals_that_of_a_full_decode(data, reduction, more):
    expected = opencv(data, reduction)
    size = Encoded(data).size
    assert size == opencv(data).shape[1::-1]
    assert expected.shape[1::-1] == tuple(-(-side // reduction) for side in size)
    assert np.array_equal(Encoded(data).decode(reduction=reduction), expected)
    for _ in range(3):
        (y, height), (x, width) = (more.draw(spans(side)) for side in expected.shape[:2])
        window = Box(x, y, width, height)
        for pixels in by_every_route(data, window, reduction):
            assert np.array_equal(pixels, window.of(expected))


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("reduction", FLAGS)
def test_colour_blends_alike_at_every_edge_of_an_mcu(sampling, reduction):
    for side in (33, 34, 36, 37, 48):
        data = make_jpeg(side, side, sampling=sampling, noise=120)
        expected = opencv(data, reduction)
        for at in range(len(expected)):
            window = Box(at, at, 1, 1)
            for pixels in by_every_route(data, window, reduction):
                assert np.array_equal(pixels, window.of(expected)), (side, at)


@pytest.mark.parametrize("restart", [0, 3, 40])
@pytest.mark.parametrize("options", [{}, {"grey": True}, {"optimise": True, "noise": 5}])
def test_libjpeg_is_given_little_more_than_the_window(options, restart, decoded_sizes):
    encoded = Encoded(make_jpeg(640, 480, restart=restart, **options))
    index = encoded.build_index()
    assert 0 < index.nbytes < 0.08 * len(encoded.data)
    for given_index in (None, index):
        encoded.decode(Box(300, 300, 100, 100), index=given_index)
    assert len(decoded_sizes) == 2
    assert all(width < 120 and height < 120 for width, height in decoded_sizes)


def test_a_window_along_the_top_stops_early_in_silence(decoded_sizes, capfd):
    Encoded(make_jpeg(sampling=0x111111)).decode(Box(1, 1, 318, 99))
    assert decoded_sizes == [(320, 100)]
    assert not capfd.readouterr().err


def test_an_index_skips_what_lies_before_the_window():
    data = make_jpeg()
    index = np.frombuffer(Encoded(data).build_index().tobytes(), np.uint8)  # Read-only.
    at = next(at for at in range(1000, 2000) if 0xFF not in data[at - 1 : at + 50])
    overwritten = data[:at] + bytes(50) + data[at + 50 :]
    window = Box(100, 150, 60, 60)
    assert np.array_equal(Encoded(overwritten).decode(window, index=index), window.of(opencv(data)))


def test_progressive_files_decode_in_full_and_have_no_index():
    data, window = make_jpeg(progressive=True), Box(9, 7, 20, 11)
    assert Encoded(data).build_index() is None
    for reduction in FLAGS:
        for pixels in by_every_route(data, window, reduction):
            assert np.array_equal(pixels, window.of(opencv(data, reduction)))


def test_orientation_follows_opencv_when_other_metadata_comes_first():
    data = with_app1(make_jpeg(orientation=6), b"http://ns.adobe.com/xap/1.0/\0<x/>")
    assert np.array_equal(Encoded(data).decode(), opencv(data))


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_pil_backend_gives_pillows_unturned_pixels(sampling):
    data, window = make_jpeg(sampling=sampling, orientation=6), Box(200, 90, 110, 70)
    encoded = Encoded(data, "pil")
    assert encoded.size == (320, 240)
    expected = window.of(np.asarray(Image.open(io.BytesIO(data))))
    assert np.array_equal(encoded.decode(window, index=encoded.build_index()), expected)


def test_an_empty_window_is_an_empty_array():
    assert Encoded(make_jpeg(orientation=7)).decode(Box(5, 5, 0, 9)).shape == (9, 0, 3)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_file_that_lacks_only_its_end_marker_is_good(progressive):
    data, window = make_jpeg(progressive=progressive), Box(9, 7, 20, 11)
    assert Encoded(data[:-2]).build_index() is None
    for pixels in by_every_route(data[:-2], window):
        assert np.array_equal(pixels, window.of(opencv(data)))


@pytest.mark.parametrize("backend", ["cv2", "pil"])
@pytest.mark.parametrize("window", [None, Box(0, 0, 8, 8)])
@pytest.mark.parametrize("reduction", [1, 8])
def test_a_file_cut_short_is_bad_even_if_the_window_is_there(backend, window, reduction):
    with pytest.raises(BadSampleError, match="cut short"):
        Encoded(make_jpeg()[:-300], backend).decode(window, reduction=reduction)


@pytest.mark.parametrize("restart", [0, 5])
@pytest.mark.parametrize("window", [Box(50, 8, 40, 40), Box(50, 180, 40, 40)])
def test_a_damaged_file_decodes_as_in_opencv_and_has_no_index(restart, window):
    data = make_jpeg(restart=restart)
    damaged = data[: len(data) // 2] + data[len(data) // 2 + 3000 :]
    assert Encoded(damaged).build_index() is None
    for pixels in by_every_route(damaged, window):
        assert np.array_equal(pixels, window.of(opencv(damaged)))


@pytest.mark.parametrize("window", [None, Box(0, 0, 300, 8), Box(99, 99, 8, 8)])
def test_a_fatal_error_counts_even_after_a_warning(window):
    data = make_jpeg()
    stray_bytes = data.replace(b"\xff\xdb", b"junk\xff\xdb", 1)
    assert Encoded(stray_bytes).decode(window).size
    no_such_quantiser = stray_bytes.replace(b"\x03\x11\x01", b"\x03\x11\x03", 1)
    with pytest.raises(BadSampleError):
        Encoded(no_such_quantiser).decode(window)


def test_threads_can_share_files():
    files = [Encoded(make_jpeg(optimise=True, noise=noise)) for noise in range(20, 32)]
    jobs = [(encoded, Box(x, x, 90, 90)) for x in range(0, 150, 15) for encoded in files]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda job: job[0].decode(job[1], index=job[0].build_index()), jobs)
    for (encoded, window), pixels in zip(jobs, results, strict=True):
        assert np.array_equal(pixels, window.of(opencv(encoded.data)))
