"""Formats, backends and limits."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from ppdata.errors import BadSampleError
from ppdata.geometry import Box
from ppdata.image.decode import Encoded

BACKENDS = ["cv2", "pil"]
PIXELS = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
WINDOW = Box(3, 4, 20, 10)
KINDS = [
    *(("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
    *(("JPEG", mode) for mode in ("L", "RGB", "CMYK")),
    *((name, "RGB") for name in ("BMP", "TIFF", "WEBP", "PPM")),
]


def save(name, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(PIXELS).convert(mode).save(file, name, **options)
    return file.getvalue()


def opencv(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


def pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def png_chunk(name, payload):
    body = name + payload
    return struct.pack(">I", len(payload)) + body + struct.pack(">I", zlib.crc32(body))


def assert_decodes_to(encoded, expected):
    assert encoded.size == expected.shape[1::-1]
    assert encoded.decode().dtype == np.uint8
    assert np.array_equal(encoded.decode(), expected)
    assert np.array_equal(encoded.decode(WINDOW), WINDOW.of(expected))


@pytest.mark.parametrize(("name", "mode"), KINDS)
@pytest.mark.parametrize(("backend", "reference"), [("cv2", opencv), ("pil", pillow)])
def test_each_backend_gives_the_pixels_of_its_library(name, mode, backend, reference):
    data = save(name, mode)
    assert_decodes_to(Encoded(data, backend), reference(data))


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_treated_as_by_the_backends_library(name, orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    data = save(name, exif=tags)
    assert_decodes_to(Encoded(data), opencv(data))
    assert_decodes_to(Encoded(data, "pil"), pillow(data))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pgm"])
def test_16_bits_are_scaled_to_8(backend, suffix):
    data = cv2.imencode(suffix, PIXELS[..., 0].astype(np.uint16) * 257)[1].tobytes()
    assert_decodes_to(Encoded(data, backend), PIXELS[..., [0, 0, 0]])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_format_that_only_one_library_reads_loads_on_both_backends(backend):
    assert_decodes_to(Encoded(save("TGA"), backend), PIXELS)
    assert_decodes_to(Encoded(save("GIF"), backend), pillow(save("GIF")))
    sun_raster = cv2.imencode(".ras", PIXELS)[1].tobytes()
    assert_decodes_to(Encoded(sun_raster, backend), opencv(sun_raster))


def test_odd_metadata_in_a_good_file_causes_no_noise(capfd):
    png = save("PNG")
    short_profile = png_chunk(b"iCCP", b"profile\0\0" + zlib.compress(b"short"))
    for data in (png[:33] + short_profile + png[33:], save("TIFF", tiffinfo={40000: "private"})):
        assert_decodes_to(Encoded(data), PIXELS)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["JPEG", "PNG", "BMP"])
def test_writing_to_the_result_does_not_change_the_next(name):
    encoded = Encoded(save(name))
    encoded.decode(WINDOW)[:] = 0
    assert_decodes_to(encoded, opencv(encoded.data))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "data", [b"", b"<html>404</html>", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", save("JPEG")[:200]]
)
def test_what_is_no_image_is_refused_at_once(data, backend):
    with pytest.raises(BadSampleError):
        Encoded(data, backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("name", "mode"), [("PNG", "RGB"), ("BMP", "RGB"), ("JPEG", "CMYK")])
def test_a_file_cut_short_is_bad_even_if_the_window_is_there(name, mode, backend):
    with pytest.raises(BadSampleError):
        Encoded(save(name, mode)[:-300], backend).decode(Box(0, 0, 1, 1))


def declaring_size(name, width, height):
    data = bytearray(save(name))
    if name == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    elif name == "PNG":
        data[8:33] = png_chunk(b"IHDR", struct.pack(">II", width, height) + data[24:29])
    else:
        struct.pack_into("<II", data, 18, width, height)
    return bytes(data)


@pytest.mark.parametrize("name", ["JPEG", "PNG", "BMP"])
def test_an_absurd_size_is_refused_from_the_header(name):
    with pytest.raises(BadSampleError, match="pixels"):
        Encoded(declaring_size(name, 30_000, 30_000))


@pytest.mark.parametrize("name", ["JPEG", "PNG"])
def test_200_megapixels_are_accepted_from_the_header_alone(name):
    assert Encoded(declaring_size(name, 16_320, 12_240)).size == (16_320, 12_240)


@pytest.mark.parametrize(("name", "reduction"), [("PNG", 2), ("JPEG", 3)])
def test_an_impossible_reduction_is_not_blamed_on_the_file(name, reduction):
    encoded = Encoded(save(name))
    assert encoded.reducible == (name == "JPEG")
    with pytest.raises(ValueError, match="cannot be reduced") as raised:
        encoded.decode(reduction=reduction)
    assert not isinstance(raised.value, BadSampleError)
