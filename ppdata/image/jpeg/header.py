"""The marker segments in front of a JPEG's first scan."""

import struct
from typing import NamedTuple

from ppdata.errors import BadSampleError
from ppdata.geometry import Size

SIGNATURE = b"\xff\xd8\xff"
END_MARKER = b"\xff\xd9"

HUFFMAN_TABLES = 0xC4
START_OF_SCAN = 0xDA
RESTART_INTERVAL = 0xDD
APP1 = 0xE1
SEQUENTIAL_FRAMES = (0xC0, 0xC1)
DCT_FRAMES = (*SEQUENTIAL_FRAMES, 0xC2)  # With progressive; the rest are lossless or arithmetic.
_FRAMES = frozenset(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, 0xCC}
_WITHOUT_LENGTH = frozenset((0x00, 0x01, 0xFF, *range(0xD0, 0xDA)))

_FRAME_FIELDS = struct.Struct(">BHHB")

Segment = tuple[int, int, int]
"""A marker's code, and the offsets at which its payload starts and ends."""


class Header(NamedTuple):
    """Where the segments stand, and what the frame header says."""

    segments: list[Segment]  # The last one starts the scan.
    frame: Segment
    size: Size  # As stored, whatever the EXIF orientation.
    precision: int
    channels: int

    @property
    def scan_start(self) -> int:
        return self.segments[-1][2]

    def write_size(self, jpeg: bytearray | memoryview, size: Size) -> None:
        """Declare another size in a copy of this header."""
        _FRAME_FIELDS.pack_into(
            jpeg, self.frame[1], self.precision, size.height, size.width, self.channels
        )


def parse_header(data: bytes) -> Header:
    """Walk the markers as libjpeg does, which steps over stray bytes between segments."""
    segments = []
    frame = None
    marker, position = 0, 2
    while marker != START_OF_SCAN:
        position = data.find(0xFF, position)
        if position < 0 or position + 4 > len(data):
            raise BadSampleError("the JPEG ends inside its header")
        marker = data[position + 1]
        if marker in _WITHOUT_LENGTH:
            position += 1
            continue
        end = position + 2 + (data[position + 2] << 8 | data[position + 3])
        segments.append((marker, position + 4, end))
        if marker in _FRAMES:
            frame = segments[-1]
        position = end

    if frame is None or frame[2] - frame[1] < _FRAME_FIELDS.size:
        raise BadSampleError("the JPEG has no frame header")
    precision, height, width, channels = _FRAME_FIELDS.unpack_from(data, frame[1])
    if not width or not height:
        raise BadSampleError("the JPEG declares no pixels")
    return Header(segments, frame, Size(width, height), precision, channels)


def pack_segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload
