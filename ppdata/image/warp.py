"""Affine warps, with OpenCV's pixels or Pillow's: rotation, shear, translation and scaling."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.Image

from ppdata.errors import DataError
from ppdata.geometry import Box, Size
from ppdata.image import pillow_warp
from ppdata.image.resample import INTERPOLATIONS, to_pillow
from ppdata.image.steps import Fill, Matrix, Step, with_channel_axis

WARP_INTERPOLATIONS = {
    "cv2": ("nearest", "bilinear", "bicubic", "area", "lanczos"),
    "pil": ("nearest", "bilinear", "bicubic"),
}
_WIDEST_REACH = 5  # Lanczos reads 4 pixels each way; one more absorbs rounding.


@dataclass(slots=True)
class Affine(Step):
    """Warp to an image of `size`. What the input does not cover is `fill`.

    `matrix` maps output to input. On both backends (0, 0) is the top-left corner of the image,
    so the centre of the first pixel is (0.5, 0.5). OpenCV blends the edge into the fill, and
    Pillow does not.
    """

    matrix: Matrix
    size: Size
    interpolation: str = "bilinear"
    fill: float | Fill = 0
    backend: str = "cv2"

    @classmethod
    def from_opencv(
        cls,
        forward: np.ndarray,
        size: Size,
        interpolation: str = "bilinear",
        fill: float | Fill = 0,
    ) -> Affine:
        """What `cv2.warpAffine` does with a matrix from input pixel indices to output ones."""
        inverse = cv2.invertAffineTransform(np.asarray(forward, np.float64)[:2])
        return cls(_with_origin_at(-0.5, inverse.ravel().tolist()), size, interpolation, fill)

    def run(self, pixels: np.ndarray) -> np.ndarray:
        fill = fill_per_channel(self.fill, pixels.shape[2])
        if self.backend == "pil":
            return self._like_pillow(pixels, tuple(min(max(round(v), 0), 255) for v in fill))
        matrix = np.array(_with_origin_at(0.5, self.matrix)).reshape(2, 3)
        flags = INTERPOLATIONS["cv2"][self.interpolation] | cv2.WARP_INVERSE_MAP
        return with_channel_axis(
            cv2.warpAffine(pixels, matrix, self.size, flags=flags, borderValue=fill)
        )

    def _like_pillow(self, pixels: np.ndarray, fill: tuple[int, ...]) -> np.ndarray:
        if pillow_warp.can_warp(pixels, self.matrix, self.size):
            return pillow_warp.warp(pixels, self.matrix, self.size, self.interpolation, fill)
        method = PIL.Image.Resampling[self.interpolation.upper()]
        image = to_pillow(pixels).transform(
            self.size, PIL.Image.Transform.AFFINE, self.matrix, method, fillcolor=fill
        )
        return with_channel_axis(np.asarray(image))

    def size_after(self, size: Size) -> Size:
        return self.size

    def needs(self, window: Box, size: Size) -> Box:
        left, top, right, bottom = _bounds(self.matrix, window)
        reach = _WIDEST_REACH
        box = Box.clipped(left - reach, top - reach, right + reach, bottom + reach, within=size)
        return box if box.width and box.height else Box(0, 0, 1, 1)

    def mapping(self, size: Size) -> Matrix:
        return self.matrix


def fill_per_channel(fill: float | Fill, channels: int) -> tuple[float, ...]:
    """A grey image takes the first value of a colour, and alpha is opaque unless it is given."""
    fill = fill if isinstance(fill, tuple) else (fill,)
    if len(fill) == 1:
        return fill * channels
    if len(fill) < min(channels, 3):
        raise DataError(f"cannot fill {channels} channels with {fill}")
    return (*fill, 255)[:channels]


def rotation(degrees: float, centre: tuple[float, float]) -> Matrix:
    """The matrix that turns an image counter-clockwise."""
    angle = math.radians(degrees % 360)
    # Rounded, so that quarter turns move whole pixels.
    cos, sin = round(math.cos(angle), 15), round(math.sin(angle), 15)
    x, y = centre
    return cos, -sin, sin * y - cos * x + x, sin, cos, -sin * x - cos * y + y


def expanded(matrix: Matrix, size: Size) -> tuple[Matrix, Size]:
    """Grow the output of a rotation evenly on all sides, until it can hold the whole image."""
    left, top, right, bottom = _bounds(matrix, Box(0, 0, *size))
    grown = Size(right - left, bottom - top)
    x, y = (size.width - grown.width) / 2, (size.height - grown.height) / 2
    a, b, c, d, e, f = matrix
    return (a, b, a * x + b * y + c, d, e, d * x + e * y + f), grown


def _bounds(matrix: Matrix, window: Box) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of the input that an output window shows."""
    a, b, c, d, e, f = matrix
    corners = [(x, y) for x in (window.x, window.right) for y in (window.y, window.bottom)]
    xs, ys = [a * x + b * y + c for x, y in corners], [d * x + e * y + f for x, y in corners]
    return math.floor(min(xs)), math.floor(min(ys)), math.ceil(max(xs)), math.ceil(max(ys))


def _with_origin_at(point: float, matrix: Matrix) -> Matrix:
    """The same warp, in coordinates whose origin is the present (point, point)."""
    a, b, c, d, e, f = matrix
    return a, b, c + (a + b - 1) * point, d, e, f + (d + e - 1) * point
