"""The chunks of a PNG file, and windows of the pixels of an ordinary one."""

import struct
from typing import NamedTuple

import deflate
import numba
import numpy as np
from numba import intp, uint8, uintp

from ppdata.errors import BadSampleError
from ppdata.geometry import Box, Size
from ppdata.image.jit import array, kernel

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_CHUNK_HEAD = struct.Struct(">I4s")
_CHUNK_OVERHEAD = 12  # Length, name and checksum.
_PIXEL_CHUNKS = frozenset((b"IHDR", b"PLTE", b"IDAT", b"IEND"))
_TURNING_OR_ANIMATING = frozenset((b"eXIf", b"acTL"))
_END_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"
# By what follows the size in the header: 8 bits, the colour type, and no interlacing.
_CHANNELS = {bytes((8, kind, 0, 0, 0)): count for kind, count in ((0, 1), (4, 2), (2, 3), (6, 4))}
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


class PngFile(NamedTuple):
    size: Size  # As stored.
    pixel_chunks: list[memoryview]
    is_plain: bool  # No other chunk can change what OpenCV makes of it.

    def without_metadata(self) -> bytes:
        """The same pixels, without the colour profiles and the like that libpng complains of."""
        return b"".join([SIGNATURE, *self.pixel_chunks])

    def decode_if_ordinary(self, window: Box | None) -> np.ndarray | None:
        """`window` as RGB. None, whatever the window, if the file is of a rare kind or flawed."""
        channels = _CHANNELS.get(bytes(self.pixel_chunks[0][16:-4]))
        if channels is None or (rows := self._flawless_rows(channels)) is None:
            return None
        x, y, width, height = window or (0, 0, *self.size)
        window = Box.clipped(x, y, x + width, y + height, self.size)
        pixels = np.empty((window.height, window.right, 3), np.uint8)
        if pixels.size:
            _unfilter(rows, channels, window.y, pixels.reshape(window.height, -1))
        return pixels[:, window.x :]

    def _flawless_rows(self, channels: int) -> np.ndarray | None:
        """All rows, inflated: each is the number of its filter, and then its filtered bytes."""
        header, *rest = self.pixel_chunks
        body = rest[:-1]
        if not (
            body
            and rest[-1] == _END_CHUNK
            and all(chunk[4:8] == b"IDAT" for chunk in body)
            and all(map(_has_its_checksum, (header, *body)))
        ):
            return None
        stream = b"".join([chunk[8:-4] for chunk in body])
        length = self.size.height * (1 + self.size.width * channels)
        try:
            inflated = deflate.zlib_decompress(stream, length)
        except deflate.DeflateError:  # Also for a wrong checksum, and for more than `length`.
            return None
        if len(inflated) != length:
            return None
        rows = np.frombuffer(inflated, np.uint8).reshape(self.size.height, -1)
        return rows if rows[:, 0].max() <= _PAETH else None


def parse_png(data: bytes) -> PngFile:
    if data[12:16] != b"IHDR" or len(data) < 24:
        raise BadSampleError("the PNG has no header")
    view = memoryview(data)
    chunks, is_plain = [], True
    position, name = len(SIGNATURE), b""
    while name != b"IEND" and position + _CHUNK_OVERHEAD <= len(data):
        length, name = _CHUNK_HEAD.unpack_from(data, position)
        end = position + length + _CHUNK_OVERHEAD
        if name in _PIXEL_CHUNKS:
            chunks.append(view[position:end])
        elif name in _TURNING_OR_ANIMATING:
            is_plain = False
        position = end
    return PngFile(Size(*struct.unpack_from(">II", data, 16)), chunks, is_plain)


def _has_its_checksum(chunk: memoryview) -> bool:
    return deflate.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:], "big")


@numba.njit
def _paeth(left: int, above: int, corner: int) -> int:
    """The neighbour nearest to left + above - corner, in fewer steps than three distances."""
    low, high = min(left, above), max(left, above)
    pivot = 3 * corner - above - left
    nearest = low if high <= pivot else corner
    return high if pivot <= low else nearest


@numba.njit(forceinline=True)
def _unfilter_row(
    method: int, row: np.ndarray, channels: int, above: np.ndarray, out: np.ndarray
) -> None:
    """A pixel waits for its left neighbour, so its three colours advance side by side."""
    one, two = uintp(1), uintp(2)  # Unsigned indices spare Numba's test for negative ones.
    step = uintp(channels > 2)  # Grey is read three times.
    r = g = b = corner_r = corner_g = corner_b = 0
    for x in range(len(out) // 3):
        source, at = uintp(1 + x * channels), uintp(x * 3)
        above_r, above_g, above_b = intp(above[at]), intp(above[at + one]), intp(above[at + two])
        if method == _PAETH:
            r = _paeth(r, above_r, corner_r)
            g = _paeth(g, above_g, corner_g)
            b = _paeth(b, above_b, corner_b)
        elif method == _AVERAGE:
            r, g, b = (r + above_r) >> 1, (g + above_g) >> 1, (b + above_b) >> 1
        elif method == _UP:
            r, g, b = above_r, above_g, above_b
        elif method == _NONE:
            r = g = b = 0
        r = (r + row[source]) & 0xFF
        g = (g + row[source + step]) & 0xFF
        b = (b + row[source + step + step]) & 0xFF
        out[at], out[at + one], out[at + two] = r, g, b
        corner_r, corner_g, corner_b = above_r, above_g, above_b


@kernel((array(uint8, 2), intp, intp, array(uint8, 2, writable=True)))
def _unfilter(rows: np.ndarray, channels: int, top: int, pixels: np.ndarray) -> None:
    """Fill `pixels`, rows of RGB from `top` on. No filter looks right, down or at alpha."""
    bottom, width = top + len(pixels), pixels.shape[1] // 3
    if not (0 <= top < bottom <= len(rows) and 0 < width * channels < rows.shape[1]):
        raise IndexError("the window is not inside the image")
    first = top
    while first > 0 and rows[first, 0] > _SUB:
        first -= 1
    pixels[0] = 0
    for y in range(first, bottom):
        # Rows above the window pass through its first row, each replacing its predecessor.
        above, out = pixels[max(y - top - 1, 0)], pixels[max(y - top, 0)]
        row, method = rows[y], rows[y, 0]
        # Inlined with a constant method, each call becomes a loop for that filter alone.
        if method == _PAETH:
            _unfilter_row(intp(_PAETH), row, channels, above, out)
        elif method == _AVERAGE:
            _unfilter_row(intp(_AVERAGE), row, channels, above, out)
        elif method == _UP:
            _unfilter_row(intp(_UP), row, channels, above, out)
        elif method == _SUB:
            _unfilter_row(intp(_SUB), row, channels, above, out)
        else:
            _unfilter_row(intp(_NONE), row, channels, above, out)
