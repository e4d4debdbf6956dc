"""Colour steps with OpenCV's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import types

from ppdata.errors import DataError
from ppdata.image.color import Pointwise
from ppdata.image.jit import array, kernel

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
        added = self.hue % _HUES, *(min(max(v, -255), 255) for v in (self.saturation, self.value))
        terms = np.tile(np.array([added, (_HUES, 0, 0)], np.int16), pixels.shape[1])
        out = np.empty_like(pixels)
        rows = max(_STRIP_BYTES // pixels[0].nbytes, 1)
        for top in range(0, len(pixels), rows):
            hsv = cv2.cvtColor(pixels[top : top + rows], to_hsv)
            _add(hsv.reshape(len(hsv), -1), *terms)
            cv2.cvtColor(hsv, back, out[top : top + rows])
        return out


@kernel((array(types.uint8, 2, writable=True), array(types.int16, 1), array(types.int16, 1)))
def _add(rows: np.ndarray, amounts: np.ndarray, periods: np.ndarray) -> None:
    """Add to each column, wrapping at its period unless that is 0. Unlike a LUT, it vectorises."""
    for y in range(len(rows)):
        row = rows[y]
        for x in range(len(row)):
            total = np.int16(row[x] + amounts[x])
            total = np.int16(total - periods[x]) if total >= periods[x] else total
            row[x] = min(max(total, np.int16(0)), np.int16(255))
