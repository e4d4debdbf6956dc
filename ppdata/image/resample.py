"""Resizing, with OpenCV's pixels or Pillow's. Only Pillow low-pass filters when it shrinks."""

import math

import cv2
import numpy as np
import PIL.Image

from ppdata.errors import DataError
from ppdata.geometry import Size
from ppdata.image import pillow_resize, pillow_warp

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

_KERNEL_RADII = {"bicubic": 2, "lanczos": 4, "mks2013": 2.5, "mks2021": 4.5}


def resample(pixels: np.ndarray, size: Size, interpolation: str, backend: str) -> np.ndarray:
    code = INTERPOLATIONS[backend][interpolation]
    if backend == "cv2":
        return cv2.resize(pixels, size, interpolation=code)
    if pillow_resize.can_resize(pixels, size, interpolation):
        return pillow_resize.resize(pixels, size, interpolation)
    scaling = pixels.shape[1] / size.width, 0, 0, 0, len(pixels) / size.height, 0
    if interpolation == "nearest" and pillow_warp.can_warp(pixels, scaling, size):
        return pillow_warp.warp(pixels, scaling, size, interpolation, (0, 0, 0))
    return np.asarray(to_pillow(pixels).resize(size, code))


def to_pillow(pixels: np.ndarray) -> PIL.Image.Image:
    """For what the kernels leave to Pillow itself: grey, alpha and extreme sizes."""
    if pixels.dtype != np.uint8:
        raise DataError(
            f"Pillow's resampling takes uint8 pixels, not {pixels.dtype}; "
            "put this op before normalisation"
        )
    return PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def source_span(
    start: int, stop: int, shrink: float, interpolation: str, backend: str
) -> tuple[int, int]:
    """Input pixels that certainly cover output pixels `start` to `stop` along one axis."""
    radius: float = _KERNEL_RADII.get(interpolation, 1)
    if backend == "pil":
        radius *= max(shrink, 1)
    return math.floor(start * shrink - radius) - 1, math.ceil(stop * shrink + radius) + 1
