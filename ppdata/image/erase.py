"""Overwriting parts of an image with a colour or with noise, in place."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numba import types

from ppdata.geometry import Box, Size
from ppdata.image.jit import array, kernel
from ppdata.image.steps import Fill, Step

# Looking a value up is several times faster than computing it, and this table fits the L1 cache.
_LEVEL_BITS = 12
_LEVELS = 1 << _LEVEL_BITS
_LEVELS_PER_DRAW = 64 // _LEVEL_BITS
_QUANTILES = np.fromiter(map(NormalDist().inv_cdf, (np.arange(_LEVELS) + 0.5) / _LEVELS), "f4")


class Noise(NamedTuple):
    """An independent standard normal value for each colour of each pixel."""

    seed: int

    def write(self, pixels: np.ndarray) -> None:
        if pixels.dtype == np.float32:
            _write_noise(pixels, self.seed, _QUANTILES)
        else:
            noise = np.empty_like(pixels, np.float32)
            _write_noise(noise, self.seed, _QUANTILES)
            pixels[...] = _representable(noise, pixels.dtype)


@dataclass(slots=True)
class Erase(Step):
    """Overwrite some windows. A fourth channel keeps its values, unless `fill` is one number."""

    in_place = True

    boxes: Sequence[Box]
    fill: Fill | Noise = (0,)
    mask: np.ndarray | None = None
    """For shapes other than windows: a boolean HW array of further pixels that get a colour."""

    def run(self, pixels: np.ndarray) -> np.ndarray:
        if isinstance(self.fill, Noise):
            for number, box in enumerate(self.boxes):
                Noise(self.fill.seed + number).write(box.of(pixels)[..., :3])
            return pixels
        values = _representable(np.array(self.fill), pixels.dtype).astype(pixels.dtype)
        channels = pixels.shape[2]
        if self.mask is None and (len(values) == 1 or self.fill == self.fill[:1] * channels):
            parts = [(pixels, values[0])]
        else:  # Plane by plane: NumPy is several times slower over a last axis of 3.
            values = values.repeat(channels) if len(values) == 1 else values
            parts = list(zip(pixels.transpose(2, 0, 1), values, strict=False))
        for part, value in parts:
            for x, y, width, height in self.boxes:
                part[y : y + height, x : x + width] = value
            if self.mask is not None:
                np.copyto(part, value, where=self.mask)
        return pixels

    def needs(self, window: Box, size: Size) -> Box:
        return window


def _representable(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Values that do not wrap around when they are stored as bytes."""
    return np.minimum(np.maximum(values, 0), 255) if dtype == np.uint8 else values


@kernel((array(types.float32, 3, "A", writable=True), types.int64, array(types.float32, 1)))
def _write_noise(pixels: np.ndarray, seed: int, quantiles: np.ndarray) -> None:
    height, width, channels = pixels.shape
    state = np.uint64(seed)
    for channel in range(channels):
        for y in range(height):
            for start in range(0, width, _LEVELS_PER_DRAW):
                # SplitMix64.
                state += np.uint64(0x9E3779B97F4A7C15)
                bits = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
                bits ^= bits >> np.uint64(31)
                for offset in range(_LEVELS_PER_DRAW):
                    if start + offset < width:
                        level = bits >> np.uint64(offset * _LEVEL_BITS) & np.uint64(_LEVELS - 1)
                        pixels[y, np.uint64(start + offset), channel] = quantiles[level]
