"""Resizing, with OpenCV's pixels or Pillow's. Only Pillow low-pass filters when it shrinks."""

import math

import cv2
import numpy as np
import PIL.Image

from ppdata.errors import DataError
from ppdata.geometry import Size

INTERPOLATIONS: dict[str, dict[str, int]] = {
    "cv2": {
        "nearest": cv2.INTER_NEAREST,
        "bilinear": cv2.INTER_LINEAR,
        "bicubic": cv2.INTER_CUBIC,
        "area": cv2.INTER_AREA,
        "lanczos": cv2.INTER_LANCZOS4,
        "bilinear_exact": cv2.INTER_LINEAR_EXACT,
        "nearest_exact": cv2.INTER_NEAREST_EXACT,
    },
    "pil": {method.name.lower(): method.value for method in PIL.Image.Resampling},
}
"""Each backend's interpolations, with that library's own code for them."""

_KERNEL_RADII = {"bicubic": 2, "lanczos": 4}


def resample(pixels: np.ndarray, size: Size, interpolation: str, backend: str) -> np.ndarray:
    code = INTERPOLATIONS[backend][interpolation]
    if backend == "cv2":
        return cv2.resize(pixels, size, interpolation=code)
    if pixels.dtype != np.uint8:
        raise DataError(f"the pil backend resizes uint8 images, not {pixels.dtype}")
    image = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return np.asarray(image.resize(size, code))


def source_span(
    start: int, stop: int, shrink: float, interpolation: str, backend: str
) -> tuple[int, int]:
    """Input pixels that certainly cover output pixels `start` to `stop` along one axis."""
    radius: float = _KERNEL_RADII.get(interpolation, 1)
    if backend == "pil":
        radius *= max(shrink, 1)
    return math.floor(start * shrink - radius) - 1, math.ceil(stop * shrink + radius) + 1
