"""Colour steps with OpenCV's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from ppdata.errors import DataError
from ppdata.image.color import Pointwise

_LEVELS = np.arange(256)
_HUES = 180
_STRIP_BYTES = 1 << 17  # Three passes over a strip stay in the CPU's cache.


@dataclass(slots=True)
class ShiftHsv(Pointwise):
    """Add to each component of 8-bit HSV. The hue wraps at 180, and the other two saturate."""

    hue: int
    saturation: int
    value: int
    is_rgb: bool = False

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.shape[2] != 3:
            raise DataError("a grey image has no hue")
        to_hsv = cv2.COLOR_RGB2HSV if self.is_rgb else cv2.COLOR_BGR2HSV
        back = cv2.COLOR_HSV2RGB if self.is_rgb else cv2.COLOR_HSV2BGR
        shifted = (_LEVELS + self.hue) % _HUES, _LEVELS + self.saturation, _LEVELS + self.value
        table = np.dstack(shifted).clip(0, 255).astype(np.uint8)
        out = np.empty_like(pixels)
        rows = max(_STRIP_BYTES // pixels[0].nbytes, 1)
        for top in range(0, len(pixels), rows):
            hsv = cv2.cvtColor(pixels[top : top + rows], to_hsv)
            cv2.cvtColor(cv2.LUT(hsv, table, hsv), back, out[top : top + rows])
        return out
