"""Decoding by OpenCV, with RGB results and this package's errors."""

import cv2
import numpy as np

from ppdata.errors import BadSampleError


def decode_with_opencv(data: bytes | bytearray | memoryview, flags: int) -> np.ndarray:
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:  # No fault of the file.
            raise MemoryError(error.err) from error
        pixels = None
    if pixels is None:
        raise BadSampleError("the image cannot be decoded")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)
