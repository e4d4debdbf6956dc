"""One JPEG file, and the cheapest way to a window of it."""

import contextlib

import numpy as np

from ppdata.errors import BadSampleError
from ppdata.geometry import Box, Size
from ppdata.image.jpeg import libjpeg, scan
from ppdata.image.jpeg.header import DCT_FRAMES, END_MARKER, parse_header
from ppdata.image.jpeg.layout import BLOCK_SIDE, Layout, parse_layout
from ppdata.image.jpeg.orientation import AS_STORED, Orientation, read_orientation
from ppdata.image.jpeg.splice import splice

_INDEX_SHARE = 0.07  # Of the file's size, at most.

# Rough costs in nanoseconds. They only pick a route, and every route gives the same pixels.
_DECODE_PER_BYTE = 7.0
_DECODE_PER_PIXEL = 1.6
_SCAN_PER_BYTE = 2.7
_SPLICE_PER_BYTE = 0.4
_SPLICE_FIXED = 40_000


class JpegFile:
    """A JPEG whose header has been read. Nothing in it changes, so threads can share it."""

    def __init__(self, data: bytes, upright: bool) -> None:
        self._data = data
        self._header = header = parse_header(data)
        self._orientation = read_orientation(data, header) if upright else AS_STORED
        self.size = self._orientation.upright_size(header.size)
        self.is_cmyk = header.channels == 4
        self.reducible = header.frame[0] in DCT_FRAMES

    def decode(self, window: Box | None, index: np.ndarray | None, reduction: int) -> np.ndarray:
        if window is None or window[2:] == self.size:
            return self._orientation.upright_pixels(self._decode_all(reduction))
        if not (window.width and window.height):  # OpenCV cannot turn an empty array.
            return window.of(self.decode(None, None, reduction))
        width, height = self._header.size
        reduced = Size(-(-width // reduction), -(-height // reduction))
        window = self._orientation.stored_window(window, reduced)
        return self._orientation.upright_pixels(self._decode_window(window, index, reduction))

    def locate(self, window: Box) -> tuple[Box, Orientation] | None:
        """For another decoder: the stored pixels that give `window`, and how to turn them.

        None unless the file is of a kind that all decoders read alike: whole, 8-bit, not CMYK.
        """
        header = self._header
        is_usual = self.reducible and header.precision == 8 and header.channels in (1, 3)
        if not (is_usual and self._has_end_marker()):
            return None
        return self._orientation.stored_window(window, header.size), self._orientation

    def build_index(self) -> np.ndarray | None:
        layout = self._layout()
        count = int(len(self._data) * _INDEX_SHARE) // scan.NO_CHECKPOINTS.itemsize
        if layout is None or count < 2 or len(self._data) >= scan.MAX_INDEXED_BYTES:
            return None
        if self._decode_cost(self._header.size) < 2 * _SPLICE_FIXED:
            return None
        stream = scan.read_stream(self._data, self._header.scan_start, layout)
        checkpoints = scan.build_checkpoints(stream, layout, count)
        return None if checkpoints is None else checkpoints.view(np.uint8)

    def completed(self) -> bytes:
        """The file with its end marker. BadSampleError if more than that is missing."""
        if self._has_end_marker():
            return self._data
        completed = self._data + END_MARKER
        if not libjpeg.is_flawless(completed):
            raise BadSampleError("the JPEG is cut short")
        return completed

    def _has_end_marker(self) -> bool:
        return self._data.rfind(END_MARKER, self._header.scan_start) >= 0

    def _layout(self) -> Layout | None:
        """The layout, if the file allows short cuts.

        With a valid header and an end marker, libjpeg gets through a sequential scan whatever it
        holds. So the part that a short cut leaves out cannot be what makes the file bad.
        """
        return parse_layout(self._data, self._header) if self._has_end_marker() else None

    def _decode_all(self, reduction: int) -> np.ndarray:
        return libjpeg.decode(self.completed(), reduction, self.is_cmyk)

    def _decode_window(self, window: Box, index: np.ndarray | None, reduction: int) -> np.ndarray:
        layout = self._layout()
        if layout is None:
            return window.of(self._decode_all(reduction))
        region = self._region(window, layout, reduction)

        if self._splicing_pays(region, index is not None, reduction):
            checkpoints = scan.NO_CHECKPOINTS if index is None else scan.as_checkpoints(index)
            jpeg = splice(self._data, self._header, layout, region, checkpoints)
            if jpeg is not None:
                x, y = window.x - region.x // reduction, window.y - region.y // reduction
                return Box(x, y, window.width, window.height).of(libjpeg.decode(jpeg, reduction))

        if reduction == 1 and region.bottom < self._header.size.height:
            shortened = bytearray(self._data)
            self._header.write_size(shortened, Size(self._header.size.width, region.bottom))
            with contextlib.suppress(ValueError):
                return window.of(libjpeg.decode_leniently(shortened))
        return window.of(self._decode_all(reduction))

    def _region(self, window: Box, layout: Layout, reduction: int) -> Box:
        """The stored pixels that decide those of `window`, from an MCU's top left corner on."""
        mcu, size = layout.mcu, self._header.size
        # Upsampled colour blends in the nearest sample beyond the window.
        margin_x, margin_y = mcu.width > BLOCK_SIDE, mcu.height > BLOCK_SIDE
        left = max(window.x - margin_x, 0) * reduction // mcu.width * mcu.width
        top = max(window.y - margin_y, 0) * reduction // mcu.height * mcu.height
        right = (window.right + margin_x) * reduction
        bottom = min((window.bottom + margin_y) * reduction, size.height)
        if margin_x:
            # libjpeg does not blend at all in an image under three colour samples wide.
            narrowest = 3 * mcu.width // BLOCK_SIDE * reduction
            left = min(left, max(size.width - narrowest, 0) // mcu.width * mcu.width)
            right = max(right, left + narrowest)
        return Box(left, top, min(right, size.width) - left, bottom - top)

    def _splicing_pays(self, region: Box, indexed: bool, reduction: int) -> bool:
        width, height = self._header.size
        cost = _SPLICE_FIXED + _SPLICE_PER_BYTE * len(self._data) + self._decode_cost(region.size)
        if not indexed:
            cost += _SCAN_PER_BYTE * len(self._data) * region.bottom / height
        return cost < self._decode_cost(Size(width, region.bottom if reduction == 1 else height))

    def _decode_cost(self, part: Size) -> float:
        width, height = self._header.size
        per_pixel = _DECODE_PER_PIXEL + _DECODE_PER_BYTE * len(self._data) / (width * height)
        return per_pixel * part.width * part.height
