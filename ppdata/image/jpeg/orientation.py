"""EXIF orientation: how stored pixels turn into the upright image."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from ppdata.geometry import Box, Size
from ppdata.image.jpeg.header import APP1, Header


class Orientation(NamedTuple):
    """Mirror the stored pixels along either axis, then swap the axes."""

    mirror_x: bool = False
    mirror_y: bool = False
    transpose: bool = False

    def upright_size(self, stored: Size) -> Size:
        return Size(stored.height, stored.width) if self.transpose else stored

    def stored_window(self, upright: Box, stored: Size) -> Box:
        x, y, width, height = upright
        if self.transpose:
            x, y, width, height = y, x, height, width
        if self.mirror_x:
            x = stored.width - x - width
        if self.mirror_y:
            y = stored.height - y - height
        return Box(x, y, width, height)

    def upright_pixels(self, pixels: np.ndarray) -> np.ndarray:
        # Copies, since OpenCV would copy a view with such strides later, and far more slowly.
        if self.mirror_x or self.mirror_y:
            pixels = cv2.flip(pixels, -1 if self.mirror_x and self.mirror_y else int(self.mirror_x))
        return cv2.transpose(pixels) if self.transpose else pixels


AS_STORED = Orientation()

_PROBE = cv2.imencode(".jpg", np.array([[0, 50, 100], [150, 200, 250]], np.uint8))[1].tobytes()


def _decode_probe(metadata: bytes) -> np.ndarray:
    jpeg = _PROBE[:2] + metadata + _PROBE[2:]
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)


_BY_PROBE_PIXELS = {
    orientation.upright_pixels(_decode_probe(b"")).tobytes(): orientation
    for orientation in map(Orientation._make, product((False, True), repeat=3))
}


def read_orientation(data: bytes, header: Header) -> Orientation:
    """The orientation that the installed OpenCV applies to this file.

    Its versions disagree on which segment counts and on broken tags. So rather than parse EXIF,
    attach the file's metadata to an image of six pixels and see how OpenCV turns that.
    """
    metadata = [
        data[start - 4 : end]
        for marker, start, end in header.segments
        if marker == APP1 and end > start
    ]
    if not metadata:
        return AS_STORED
    return _BY_PROBE_PIXELS[_decode_probe(b"".join(metadata)).tobytes()]
