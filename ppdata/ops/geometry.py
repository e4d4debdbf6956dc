"""PaddleClas' resizes, crops, flips and turns. Their sizes are (width, height)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ppdata.errors import ConfigError
from ppdata.geometry import Box, Size, random_int, random_real
from ppdata.image.lazy import Form
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.interpolation import (
    Backend,
    Interpolation,
    draw_interpolation,
    interpolation_name,
)
from ppdata.params import Positive, Probability
from ppdata.registry import register_op
from ppdata.sample import Sample

_CROP_ATTEMPTS = 10


def draw_aspect(low: float, high: float, log_uniform: bool, rng: np.random.Generator) -> float:
    if log_uniform:
        return low * (high / low) ** rng.random()
    return random_real(rng, low, high)


def draw_box_by_retries(
    within: Size, scale: tuple[float, float], ratio: tuple[float, float], rng: np.random.Generator
) -> Box:
    """The first random window that fits, or else the largest centred one that `ratio` allows."""
    width, height = within
    for _ in range(_CROP_ATTEMPTS):
        area = width * height * random_real(rng, *scale)
        aspect = draw_aspect(*ratio, True, rng)
        size = Size(round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect)))
        if 0 < size.width <= width and 0 < size.height <= height:
            return Box.random(size, within, rng)
    widest, tallest = round(height * ratio[1]) or 1, round(width / ratio[0]) or 1
    return Box.centred(Size(min(width, widest), min(height, tallest)), within)


class Resizing(Op):
    """An op with the parameters `interpolation` and `backend`."""

    interpolation: Interpolation
    backend: Backend

    def check(self) -> None:
        interpolation_name(self.interpolation, self.backend)

    @cached_property
    def _interpolation(self) -> str:
        return interpolation_name(self.interpolation, self.backend)

    def _resize(self, sample: Sample, size: Size, context: Context) -> Sample:
        """Resize, to an array."""
        interpolation = draw_interpolation(self._interpolation, context)
        sample = sample.resize(size, interpolation, self.backend)
        if sample.image.form is Form.PIL:
            return sample.with_image(sample.image.as_array())
        return sample


@register_op
@dataclass(frozen=True)
class ResizeImage(Resizing):
    """Resize so that the short side is `resize_short`, or else to `size`."""

    size: Size | None = None
    resize_short: int | None = None
    interpolation: Interpolation = None
    backend: Backend = "cv2"
    return_numpy: bool = True

    def check(self) -> None:
        super().check()
        if self.size is None and (self.resize_short or 0) <= 0:
            raise ConfigError("give 'size' or a positive 'resize_short'")

    def apply(self, sample: Sample, context: Context) -> Sample:
        sample = self._resize(sample, context.size or self._size_for(sample.size), context)
        if self.backend == "pil" and not self.return_numpy:
            return sample.with_image(sample.image.as_form(Form.PIL))
        return sample

    def _size_for(self, size: Size) -> Size:
        if self.resize_short is not None and self.resize_short > 0:
            factor = self.resize_short / min(size)
            return Size(round(size.width * factor), round(size.height * factor))
        assert self.size is not None
        return self.size


@register_op
@dataclass(frozen=True)
class CropImage(Op):
    """Cut `size` from the centre. A smaller image is an error."""

    size: Size

    def apply(self, sample: Sample, context: Context) -> Sample:
        return sample.crop(Box.centred(context.size or self.size, within=sample.size))


@register_op
@dataclass(frozen=True)
class CropImageAtRatio(Resizing):
    """Cut a centred square, `size / (size + pad)` of the short side, and resize it to `size`."""

    size: PositiveInt
    pad: NonNegativeInt
    interpolation: Interpolation = "bilinear"
    backend = "cv2"

    def apply(self, sample: Sample, context: Context) -> Sample:
        side = int(self.size / (self.size + self.pad) * min(sample.size)) or 1
        sample = sample.crop(Box.centred(Size(side, side), within=sample.size))
        return self._resize(sample, Size(self.size, self.size), context)


@register_op
@dataclass(frozen=True)
class RandomCropImage(Op):
    """Cut `size` at a uniformly random position. A smaller image is an error."""

    size: Size

    def apply(self, sample: Sample, context: Context) -> Sample:
        return sample.crop(Box.random(self.size, sample.size, context.rng))


@register_op
class RandCropImageV2(RandomCropImage):
    """Another name for RandomCropImage."""


@register_op
@dataclass(frozen=True)
class RandCropImage(Resizing):
    """Cut a random share `scale` of the area, with a random aspect `ratio`, and resize it.

    The aspect is drawn once and limits the area; there are no retries as in RandomResizedCrop.
    `progress_size` is read only by PaddleClas' progressive training loop.
    """

    size: Size
    progress_size: Any = None
    scale: tuple[Positive, Positive] | None = None
    ratio: tuple[Positive, Positive] | None = None
    interpolation: Interpolation = None
    use_log_aspect: bool = False
    backend: Backend = "cv2"

    def apply(self, sample: Sample, context: Context) -> Sample:
        sample = sample.crop(self.draw_box(sample.size, context.rng))
        return self._resize(sample, context.size or self.size, context)

    def draw_box(self, within: Size, rng: np.random.Generator) -> Box:
        width, height = within
        low, high = self.ratio or (3 / 4, 4 / 3)
        aspect = draw_aspect(low, high, self.use_log_aspect, rng)
        most = min(width / height / aspect, height / width * aspect)
        low, high = self.scale or (0.08, 1.0)
        area = width * height * random_real(rng, min(low, most), min(high, most))
        size = Size(int(math.sqrt(area * aspect)) or 1, int(math.sqrt(area / aspect)) or 1)
        return Box.random(size, within, rng)


@register_op
@dataclass(frozen=True)
class RandFlipImage(Op):
    """With probability `prob`, flip left to right (1), top to bottom (0) or both ways (-1)."""

    flip_code: Literal[-1, 0, 1] = 1
    prob: Probability = 0.5

    def apply(self, sample: Sample, context: Context) -> Sample:
        if context.rng.random() < self.prob:
            return sample.flip(horizontal=self.flip_code != 0, vertical=self.flip_code != 1)
        return sample


@register_op
@dataclass(frozen=True)
class RandomRot90(Op):
    """Make 0 to 3 quarter turns counter-clockwise.

    A mapping gains their number under the key `random_rot90_orientation`.
    """

    def apply(self, sample: Sample, context: Context) -> Sample:
        turns = random_int(context.rng, 0, 3)
        return sample.quarter_turn(turns).noting(random_rot90_orientation=turns)
