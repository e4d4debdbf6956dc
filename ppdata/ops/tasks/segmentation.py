"""The segmentation ops. Images have Pillow's pixels, and masks the nearest neighbour's value.

Where `fill_mask` is not given, it is the data set's ignore label, or 0 if it has none.
"""

from dataclasses import dataclass
from typing import Literal

from ppdata.errors import ConfigError
from ppdata.geometry import Size, random_real
from ppdata.image.blur import PillowBlur
from ppdata.image.warp import Affine, rotation
from ppdata.ops.base import Alias, Op
from ppdata.ops.color import RawColorJitter
from ppdata.ops.context import Context
from ppdata.ops.fields import Colour
from ppdata.ops.geometry import RandomCropImage
from ppdata.ops.tasks.shared import Label, Side, padded, resized
from ppdata.ops.vision import CenterCrop, RandomHorizontalFlip
from ppdata.params import Positive, Probability, Real
from ppdata.registry import register_op
from ppdata.sample import Sample


def _scaled(sample: Sample, numerator: float, denominator: int = 1) -> Sample:
    size = Size(*(int(side * numerator / denominator) or 1 for side in sample.size))
    return resized(sample, size, backend="pil")


@register_op
@dataclass(frozen=True)
class SegResize(Op):
    """Resize to a height of `h` and a width of `w`."""

    h: Side
    w: Side

    def apply(self, sample: Sample, context: Context) -> Sample:
        return resized(sample, Size(self.w, self.h), backend="pil")


@register_op
@dataclass(frozen=True)
class SegRescale(Op):
    """Scale by `scale_factor`, or else to a short side `short_size` or a long side `long_size`."""

    scale_factor: Positive | None = None
    short_size: Side | None = None
    long_size: Side | None = None

    def check(self) -> None:
        if not (self.scale_factor or self.short_size or self.long_size):
            raise ConfigError("give 'scale_factor', 'short_size' or 'long_size'")

    def apply(self, sample: Sample, context: Context) -> Sample:
        if self.scale_factor:
            return _scaled(sample, self.scale_factor)
        if self.short_size:
            return _scaled(sample, self.short_size, min(sample.size))
        return _scaled(sample, self.long_size or 0, max(sample.size))


@register_op
@dataclass(frozen=True)
class SegRandomRescale(Op):
    """Scale by a uniform factor between the two `scales`, or between one number and 1.

    If a crop follows, only the part that it keeps is computed.
    """

    scales: Positive | tuple[Positive, Positive] = (0.5, 2.0)

    def apply(self, sample: Sample, context: Context) -> Sample:
        scales = self.scales if isinstance(self.scales, tuple) else (self.scales, 1)
        return _scaled(sample, random_real(context.rng, *scales))


@register_op
class SegRandomFlip(RandomHorizontalFlip):
    """Another name for RandomHorizontalFlip."""


@register_op
class SegColorJitter(RawColorJitter):
    """Another name for RawColorJitter."""


@register_op
@dataclass(frozen=True)
class SegPadShortToCropSize(Op):
    """Pad each side that is shorter than `crop_size` (width, height), evenly at both ends.

    An odd pixel goes to the left or the top. `fill_mask` is by default the ignore label, or 0.
    """

    crop_size: Size
    fill_mask: Label | None = None
    fill_image: Colour = (0,)

    def apply(self, sample: Sample, context: Context) -> Sample:
        x, y = (max(self.crop_size[axis] - sample.size[axis], 0) for axis in (0, 1))
        sides = x - x // 2, y - y // 2, x // 2, y // 2
        return sample.pad(sides, self.fill_image, mask_fill=self.fill_mask)


@register_op
@dataclass(frozen=True)
class SegCropImageAndMask(Alias):
    """Cut `crop_size` (width, height) at a `random` position or from the `center`."""

    crop_size: Size
    mode: Literal["random", "center"]

    def meaning(self) -> Op:
        width, height = size = self.crop_size
        return RandomCropImage(size) if self.mode == "random" else CenterCrop((height, width))


@register_op
@dataclass(frozen=True)
class SegPadToDivisible(Op):
    """Pad the right and the bottom to multiples of `divisible_value`.

    `fill_mask` is by default the ignore label, or 0.
    """

    divisible_value: Side
    fill_mask: Label | None = None
    fill_image: Colour = (0,)

    def apply(self, sample: Sample, context: Context) -> Sample:
        size = Size(*(side + -side % self.divisible_value for side in sample.size))
        return padded(sample, size, self.fill_image, self.fill_mask)


@register_op
@dataclass(frozen=True)
class SegRandomRotate(Op):
    """Turn counter-clockwise about the centre, by a uniform angle from `min_deg` to `max_deg`.

    `fill_mask` is by default the ignore label, or 0.
    """

    min_deg: Real = -10
    max_deg: Real = 10
    fill_mask: Label | None = None
    fill_image: Colour = (0,)

    def apply(self, sample: Sample, context: Context) -> Sample:
        size, angle = sample.size, random_real(context.rng, self.min_deg, self.max_deg)
        matrix = rotation(angle, (size.width / 2, size.height / 2))
        return sample.then(Affine(matrix, size, "bilinear", self.fill_image, "pil"), self.fill_mask)


@register_op
@dataclass(frozen=True)
class SegRandomGaussianBlur(Op):
    """With probability `prob`, blur the image with a uniform radius from 0 to 1."""

    prob: Probability = 0.5

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        return sample.then(PillowBlur(rng.random())) if rng.random() < self.prob else sample
