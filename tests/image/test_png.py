"""Windows of ordinary PNGs, and that every other PNG is left to the libraries."""

import random
import struct
import tracemalloc
import zlib
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppdata.errors import BadSampleError
from ppdata.geometry import Box
from ppdata.image import png
from ppdata.image.decode import Encoded
from tests.image.test_decode import BACKENDS, opencv, pillow, png_chunk

CHANNELS = {0: 1, 2: 3, 4: 2, 6: 4}  # By colour type.
END = png_chunk(b"IEND", b"")


def header(width, height, kind=2):
    return struct.pack(">IIBBBBB", width, height, 8, kind, 0, 0, 0)


def make_rows(width, filters, kind=2, seed=0, levels=256):
    """Any bytes are validly filtered. Few levels make the ties that Paeth must break."""
    shape = len(filters), 1 + width * CHANNELS[kind]
    rows = (np.random.default_rng(seed).integers(levels, size=shape) - levels // 2).astype(np.uint8)
    rows[:, 0] = filters
    return rows.tobytes()


def make_png(head, stream, chunk_length=1 << 30, extra=b""):
    parts = [stream[at : at + chunk_length] for at in range(0, len(stream), chunk_length)]
    body = b"".join(png_chunk(b"IDAT", part) for part in parts)
    return png.SIGNATURE + png_chunk(b"IHDR", head) + extra + body + END


def random_window(size, rng):
    x, y = (rng.randrange(side) for side in size)
    return Box(x, y, rng.randint(1, size.width - x), rng.randint(1, size.height - y))


def is_ordinary(data):
    return png.parse_png(data).decode_if_ordinary(None) is not None


def outcome(data, window=None, backend="cv2"):
    try:
        return Encoded(data, backend).decode(window)
    except BadSampleError:
        return None


def assert_fares_as_with_the_libraries_alone(data, window, backend="cv2"):
    with mock.patch.object(png.PngFile, "decode_if_ordinary", return_value=None):
        expected = outcome(data, None, backend)
    whole, part = outcome(data, None, backend), outcome(data, window, backend)
    if expected is None:
        assert whole is part is None
    else:
        assert np.array_equal(whole, expected)
        assert np.array_equal(part, window.of(expected))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    width=st.integers(1, 70),
    filters=st.lists(st.integers(0, 4), min_size=1, max_size=30),
    kind=st.sampled_from(list(CHANNELS)),
    levels=st.sampled_from([3, 16, 256]),
    chunk_length=st.sampled_from([1, 100, 8192]),
    seed=st.integers(0, 1 << 30),
)
def test_any_window_equals_opencv_and_pillow(width, filters, kind, levels, chunk_length, seed):
    stream = zlib.compress(make_rows(width, filters, kind, seed, levels))
    data = make_png(header(width, len(filters), kind), stream, chunk_length)
    assert is_ordinary(data)
    for backend, expected in ("cv2", opencv(data)), ("pil", pillow(data)):
        encoded = Encoded(data, backend)
        window = random_window(encoded.size, random.Random(seed))
        assert np.array_equal(encoded.decode(), expected)
        assert np.array_equal(encoded.decode(window), window.of(expected))


def test_paeth_equals_its_definition_for_every_left_and_upper_neighbour():
    left, above = np.indices((256, 256)).reshape(2, -1)
    neighbours = np.stack([left, above, left])
    rows = np.zeros((len(left), 2, 3), np.uint8)  # Grey images of 2x2, one below the other.
    rows[:, 1, 0] = 4
    rows[:, 0, 2] = above
    head = header(2, 2 * len(left), kind=0)
    for corner in range(0, 256, 17):
        neighbours[2] = rows[:, 0, 1] = corner
        rows[:, 1, 1] = (left - corner) % 256
        nearest = np.abs(left + above - corner - neighbours).argmin(axis=0)
        pixels = Encoded(make_png(head, zlib.compress(rows, 0))).decode()
        assert np.array_equal(pixels[1::2, 1, 0], nearest.choose(neighbours))


HEAD, ROWS = header(20, 10), make_rows(20, [4] * 10)
STREAM = zlib.compress(ROWS)
GOOD = make_png(HEAD, STREAM)


def flipped(data, at):
    result = bytearray(data)
    result[at] ^= 1
    return bytes(result)


FLAWED = {
    "header checksum": flipped(GOOD, 32),
    "data checksum": flipped(GOOD, -13),
    "end checksum": flipped(GOOD, -1),
    "stream checksum": make_png(HEAD, flipped(STREAM, -1)),
    "stream cut": make_png(HEAD, STREAM[:-9]),
    "no end": GOOD[: -len(END)],
    "no data": make_png(HEAD, b""),
    "only a header": GOOD[:33],
    "long header": make_png(HEAD + b"\0", STREAM),
    "two headers": make_png(HEAD, STREAM, extra=png_chunk(b"IHDR", header(10, 20))),
    "a byte too few": make_png(HEAD, zlib.compress(ROWS[:-1])),
    "a byte too many": make_png(HEAD, zlib.compress(ROWS + b"\0")),
    "last filter": make_png(HEAD, zlib.compress(make_rows(20, [4] * 9 + [5]))),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("flaw", FLAWED)
def test_a_flaw_outside_the_window_is_judged_by_the_libraries(flaw, backend):
    assert not is_ordinary(FLAWED[flaw])
    assert_fares_as_with_the_libraries_alone(FLAWED[flaw], Box(0, 0, 1, 1), backend)


@pytest.mark.parametrize(
    ("name", "payload"),
    [(b"gAMA", b"\0\0\x40\0"), (b"tRNS", bytes(6)), (b"sBIT", b"\5\5\5"), (b"bKGD", b"\0\7" * 3)],
)
def test_colour_metadata_changes_no_pixel_as_in_opencv(name, payload):
    data = make_png(HEAD, STREAM, extra=png_chunk(name, payload))
    assert is_ordinary(data)
    assert np.array_equal(Encoded(data).decode(), opencv(data))


@pytest.mark.parametrize(
    "window", [Box(3, 2, 0, 4), Box(0, 2, 0, 4), Box(3, 10, 4, 0), Box(15, 5, 99, 99)]
)
def test_an_empty_or_overhanging_window_is_cut_like_a_slice(window):
    assert np.array_equal(Encoded(GOOD).decode(window), window.of(opencv(GOOD)))


@pytest.mark.parametrize(("top", "height", "width"), [(-1, 1, 1), (9, 2, 1), (0, 0, 1), (0, 1, 21)])
def test_the_kernel_refuses_to_leave_the_image(top, height, width):
    rows = np.frombuffer(ROWS, np.uint8).reshape(10, -1)
    with pytest.raises(IndexError):
        png._unfilter(rows, 3, top, np.empty((height, width * 3), np.uint8))


def test_no_more_is_inflated_than_the_header_declares():
    data = make_png(HEAD, zlib.compress(bytes(1 << 24)))
    tracemalloc.start()
    try:
        assert not is_ordinary(data)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_windows_of_real_files_equal_opencv(real_data):
    rng, ordinary = random.Random(0), 0
    for path in sorted(real_data.rglob("*.png")):
        data = path.read_bytes()
        if outcome(data) is None or not png.parse_png(data).is_plain or not is_ordinary(data):
            continue
        ordinary += 1
        encoded, expected = Encoded(data), opencv(data)
        for window in (Box(0, 0, *encoded.size), *(random_window(encoded.size, rng) for _ in "ab")):
            assert np.array_equal(encoded.decode(window), window.of(expected)), path
    assert ordinary


def check_a_mutated_file(rng):
    """One case of the bounds-checked fuzz. Damage below a checksum gets a matching checksum."""
    damaged = rng.choice(["header", "rows", "rows", "stream", "file"])

    def layer(name, data):
        if name != damaged:
            return data
        at = rng.choice([rng.randrange(len(data)), rng.randrange(len(data)), len(data) - 1])
        changed = bytes([data[at] ^ 1 << rng.randrange(8)])
        new = rng.choice([changed, changed, changed, b"", rng.randbytes(rng.randint(1, 9))])
        return data[:at] + new + data[rng.choice([at + 1] * 5 + [len(data)]) :]

    width, height, kind = rng.randint(1, 30), rng.randint(1, 30), rng.choice(list(CHANNELS))
    filters = rng.choices(range(5), k=height)
    rows = layer("rows", make_rows(width, filters, kind, rng.getrandbits(30), rng.choice([3, 256])))
    stream = layer("stream", zlib.compress(rows, rng.choice([0, 1, 6])))
    head = layer("header", header(width, height, kind))
    data = layer("file", make_png(head, stream, rng.choice([50, 8192])))
    try:
        size = Encoded(data).size
    except BadSampleError:
        return "broken PNG"
    assert_fares_as_with_the_libraries_alone(data, random_window(size, rng), rng.choice(BACKENDS))
    return "ordinary PNG" if is_ordinary(data) else "odd PNG"
