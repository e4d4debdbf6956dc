"""What DALI's decoder gets for a file: the file itself, or pixels that were decoded here."""

from typing import NamedTuple

import cv2
import numpy as np

from ppdata.geometry import Box, Size
from ppdata.image import png
from ppdata.image.jpeg.orientation import AS_STORED, Orientation
from ppdata.image.sources import File

_PNG_DEPTH_AND_COLOR = slice(24, 26)
_PNG_8_BIT_GREY_OR_RGB = (b"\x08\x00", b"\x08\x02")


class Region(NamedTuple):
    """Decoding `box` of `data` as it is stored, then turning it, gives the window."""

    data: bytes
    box: Box
    orientation: Orientation = AS_STORED


def region_of(file: File, window: Box) -> Region:
    """DALI gets only the kinds of file on which it agrees with the native decoder.

    That decoder takes the others, and so judges them too: it may raise BadSampleError.
    """
    encoded = file.encoded()
    data = encoded.data
    if (jpeg := encoded.as_jpeg) and (place := jpeg.locate(window)):
        return Region(data, *place)
    if data.startswith(png.SIGNATURE) and data[_PNG_DEPTH_AND_COLOR] in _PNG_8_BIT_GREY_OR_RGB:
        chunks = png.parse_png(data)
        if chunks.is_plain:
            return Region(chunks.without_metadata(), window)
    # PPM is the bare pixels behind one line of text.
    bare = b"P6\n%d %d\n255\n" % window.size + encoded.decode(window).tobytes()
    return Region(bare, Box(0, 0, *window.size))


def blank_jpeg(size: Size) -> bytes:
    return cv2.imencode(".jpg", np.zeros((size.height, size.width, 3), np.uint8))[1].tobytes()
