"""Blurring steps."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.ImageFilter

from ppdata.geometry import Box, Size
from ppdata.image.resample import to_pillow
from ppdata.image.steps import Step, with_channel_axis


@dataclass(slots=True)
class GaussianBlur(Step):
    kernel: Size
    """Odd sides, from which OpenCV derives the two sigmas."""

    def run(self, pixels: np.ndarray) -> np.ndarray:
        return with_channel_axis(cv2.GaussianBlur(pixels, self.kernel, 0))

    def needs(self, window: Box, size: Size) -> Box:
        x, y = self.kernel.width // 2, self.kernel.height // 2
        return Box.clipped(window.x - x, window.y - y, window.right + x, window.bottom + y, size)


@dataclass(slots=True)
class MotionBlur(Step):
    """Smear along a line, then stretch the values to the range 0 to 255."""

    length: int
    degrees: int
    """Counter-clockwise from the diagonal that runs down to the right."""

    def run(self, pixels: np.ndarray) -> np.ndarray:
        blurred = cv2.filter2D(pixels, -1, _line_kernel(self.length, self.degrees))
        return with_channel_axis(cv2.normalize(blurred, blurred, 0, 255, cv2.NORM_MINMAX))


@functools.lru_cache(maxsize=1024)
def _line_kernel(length: int, degrees: int) -> np.ndarray:
    turn = cv2.getRotationMatrix2D((length / 2, length / 2), degrees, 1)
    return cv2.warpAffine(np.eye(length), turn, (length, length)) / length


@dataclass(slots=True)
class PillowBlur(Step):
    """Pillow's approximation of a Gaussian blur."""

    radius: float

    def run(self, pixels: np.ndarray) -> np.ndarray:
        blurred = to_pillow(pixels).filter(PIL.ImageFilter.GaussianBlur(self.radius))
        return with_channel_axis(np.asarray(blurred))
