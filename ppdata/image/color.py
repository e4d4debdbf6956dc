"""Colour steps, with the pixels of Pillow's ImageEnhance and ImageOps."""

import math
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from ppdata.errors import DataError
from ppdata.geometry import Box, Size
from ppdata.image import pillow_color
from ppdata.image.steps import Step, with_channel_axis


class ColorStep(Step):
    """A step on uint8 grey or RGB pixels. A fourth channel is alpha, and stays as it is."""

    __slots__ = ()

    def run(self, pixels: np.ndarray) -> np.ndarray:
        channels = pixels.shape[2]
        if pixels.dtype != np.uint8 or channels not in (1, 3, 4):
            raise DataError(
                f"{type(self).__name__} takes uint8 pixels with 1, 3 or 4 channels, not "
                f"{pixels.dtype} with {channels}; put colour ops before normalisation"
            )
        if channels == 4:
            return np.dstack([self.run(pixels[..., :3]), pixels[..., 3]])
        return self.recolor(np.ascontiguousarray(pixels))

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        """Map contiguous pixels with one channel or three."""
        raise NotImplementedError


class Pointwise(ColorStep):
    """A colour step whose result for a pixel depends on no other pixel."""

    __slots__ = ()

    def needs(self, window: Box, size: Size) -> Box:
        return window


@dataclass(slots=True)
class Brightness(Pointwise):
    """Black at `factor` 0, and unchanged at 1."""

    factor: float

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        return pillow_color.fade(pixels, 0, self.factor)


@dataclass(slots=True)
class Contrast(ColorStep):
    """The image's mean luma, rounded, at `factor` 0, and unchanged at 1."""

    factor: float

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        return pillow_color.fade(pixels, int(pillow_color.mean_luma(pixels) + 0.5), self.factor)


@dataclass(slots=True)
class Saturation(Pointwise):
    """Each pixel's luma (ITU-R 601) in all channels at `factor` 0, and unchanged at 1."""

    factor: float

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        return pixels if pixels.shape[2] == 1 else pillow_color.saturate(pixels, self.factor)


@dataclass(slots=True)
class Sharpness(ColorStep):
    """Smoothed over 3x3 pixels at `factor` 0, and unchanged at 1. The border never changes."""

    factor: float

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        return pillow_color.sharpen(pixels, self.factor)


@dataclass(slots=True)
class Hue(Pointwise):
    """Add `shift` to the hue of 8-bit HSV, modulo 256."""

    shift: int

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        return pixels if pixels.shape[2] == 1 else pillow_color.shift_hue(pixels, self.shift)


@dataclass(slots=True)
class Invert(Pointwise):
    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        return ~pixels


@dataclass(slots=True)
class Posterize(Pointwise):
    """Keep the top `bits` bits, from 0 to 8."""

    bits: int

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        return pixels & np.uint8(256 - (256 >> self.bits))


@dataclass(slots=True)
class Solarize(Pointwise):
    """Invert the values at or above `threshold`."""

    threshold: float

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        if self.threshold > 255:
            return pixels
        inverted = pixels >= np.uint8(max(math.ceil(self.threshold), 0))
        return pixels ^ -inverted.view(np.uint8)


@dataclass(slots=True)
class SolarizeAdd(Pointwise):
    """Add `amount`, which is not negative, to the values below 128, saturating."""

    amount: int

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        added = (pixels < 128).view(np.uint8) * np.uint8(min(self.amount, 255))
        return with_channel_axis(cv2.add(pixels, added))


@dataclass(slots=True)
class AutoContrast(ColorStep):
    """Stretch each channel to the range 0 to 255."""

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        return pillow_color.autocontrast(pixels)


@dataclass(slots=True)
class Equalize(ColorStep):
    """Flatten each channel's histogram."""

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        return pillow_color.equalize(pixels)


@dataclass(slots=True)
class AddColor(Step):
    """Add one number to each channel, in float32."""

    makes_floats: ClassVar[bool] = True

    color: tuple[float, ...]

    def run(self, pixels: np.ndarray) -> np.ndarray:
        height, width, channels = pixels.shape
        if channels != len(self.color):
            raise DataError(f"expected {len(self.color)} channels, got {channels}")
        # Whole rows at a time: NumPy is several times slower over a last axis of 3.
        row = np.tile(np.array(self.color, np.float32), width)
        return np.add(pixels.reshape(height, -1), row, dtype=np.float32).reshape(pixels.shape)

    def needs(self, window: Box, size: Size) -> Box:
        return window
