"""The chunks of a PNG file."""

import struct
from typing import NamedTuple

from ppdata.errors import BadSampleError
from ppdata.geometry import Size

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_CHUNK_HEAD = struct.Struct(">I4s")
_CHUNK_OVERHEAD = 12  # Length, name and checksum.
_PIXEL_CHUNKS = frozenset((b"IHDR", b"PLTE", b"IDAT", b"IEND"))
_TURNING_OR_ANIMATING = frozenset((b"eXIf", b"acTL"))


class PngFile(NamedTuple):
    size: Size  # As stored.
    pixel_chunks: list[memoryview]
    is_plain: bool  # No other chunk can change what OpenCV makes of it.

    def without_metadata(self) -> bytes:
        """The same pixels, without the colour profiles and the like that libpng complains of."""
        return b"".join([SIGNATURE, *self.pixel_chunks])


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
