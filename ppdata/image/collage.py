"""Images made of other images: side by side, or one over the other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ppdata.errors import DataError
from ppdata.geometry import Box, Size
from ppdata.image.steps import Crop, Fill, Step, run_steps, window_needed
from ppdata.image.warp import Affine, fill_per_channel

if TYPE_CHECKING:
    from ppdata.image.lazy import Image


def require_8_bit_colour(image: Image) -> None:
    if not image.is_8_bit or image.channels != 3:
        raise DataError("this op takes three 8-bit channels; put it before normalisation")


def overlap(box: Box, window: Box) -> Box | None:
    """The part of `box` inside `window`, from the window's corner."""
    x, y = box.x - window.x, box.y - window.y
    part = Box.clipped(x, y, x + box.width, y + box.height, window.size)
    return part if part.width and part.height else None


@dataclass(slots=True)
class Collage:
    """Tiles on a canvas of one colour. Only what the steps look at is decoded and painted."""

    size: Size
    tiles: Sequence[tuple[Box, Image]]
    fill: Fill

    def render(self, steps: Sequence[Step]) -> np.ndarray:
        first = steps[0] if steps else None
        if isinstance(first, Crop):
            return run_steps(self._paint(first.box), steps[1:])
        if not isinstance(first, Affine):
            return run_steps(self._paint(Box(0, 0, *self.size)), steps)
        window = window_needed(self.size, [first])
        a, b, c, d, e, f = first.matrix
        shifted = replace(first, matrix=(a, b, c - window.x, d, e, f - window.y))
        return run_steps(self._paint(window), [shifted, *steps[1:]])

    def _paint(self, window: Box) -> np.ndarray:
        canvas = np.empty((window.height, window.width, 3), np.uint8)
        # A row at a time: NumPy is several times slower over a last axis of 3.
        canvas[...] = np.tile(np.array(fill_per_channel(self.fill, 3), np.uint8), (window.width, 1))
        for place, image in self.tiles:
            if (target := overlap(place, window)) and (seen := overlap(window, place)):
                target.of(canvas)[...] = image.crop(seen).cropped_early().pixels()
        return canvas


@dataclass(slots=True)
class Average(Step):
    """The mean with another image of the same size, rounded down."""

    other: Image

    def run(self, pixels: np.ndarray) -> np.ndarray:
        return cv2.addWeighted(pixels, 0.5, self.other.pixels(), 0.5, -0.25)

    def needs(self, window: Box, size: Size) -> Box:
        return window
