"""libjpeg-turbo through its two bindings, which give the same pixels.

simplejpeg writes RGB directly and never prints. OpenCV reads more: every subsampling, and
damaged files.
"""

import contextlib

import cv2
import numpy as np
import simplejpeg

from ppdata.image.opencv import decode_with_opencv

Buffer = bytes | bytearray | memoryview

_OPENCV_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def decode(jpeg: Buffer, reduction: int, is_cmyk: bool = False) -> np.ndarray:
    """The pixels as stored. BadSampleError if OpenCV cannot decode them."""
    # simplejpeg turns CMYK into other colours, and picks a scale by size rather than by factor.
    if reduction == 1 and not is_cmyk:
        with contextlib.suppress(ValueError):
            return decode_strictly(jpeg)
    return decode_with_opencv(jpeg, _OPENCV_FLAGS[reduction] | cv2.IMREAD_IGNORE_ORIENTATION)


def decode_leniently(jpeg: Buffer) -> np.ndarray:
    """Decode without a word about data that is left over. ValueError if that fails."""
    return simplejpeg.decode_jpeg(jpeg, strict=False)


def decode_strictly(jpeg: Buffer) -> np.ndarray:
    """ValueError with libjpeg's first warning, if it has one. Also for an unusual subsampling."""
    return simplejpeg.decode_jpeg(jpeg)


def is_flawless(jpeg: Buffer) -> bool:
    """Whether libjpeg decodes all of the file without a warning."""
    try:
        decode_strictly(jpeg)
    except ValueError:
        return False
    return True
