"""The augmentations of detectron2's default mapper. They are passed as objects, not by name."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from ppdata.errors import ConfigError
from ppdata.geometry import Box, Size, random_int, random_real
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.interpolation import Interpolation, draw_interpolation, interpolation_name
from ppdata.params import Positive, Probability
from ppdata.sample import Sample

Lengths = Annotated[
    tuple[NonNegativeInt, ...],
    Field(min_length=1),
    BeforeValidator(lambda value: (value, value) if isinstance(value, int) else value),
]
SampleStyle = Literal["range", "choice"]
CropType = Literal["relative", "relative_range", "absolute", "absolute_range"]


@dataclass(frozen=True)
class ResizeShortestEdge(Op):
    """Scale the short side to a drawn length, or less if the long one would pass `max_size`.

    `range` draws between two lengths, and `choice` one of the list. 0 leaves the image as it is.
    """

    short_edge_length: Lengths
    max_size: PositiveInt | None = None
    sample_style: SampleStyle = "range"
    interp: Interpolation = "bilinear"

    def check(self) -> None:
        interpolation_name(self.interp, "pil")
        lengths = self.short_edge_length
        if self.sample_style == "range" and (len(lengths) != 2 or lengths[0] > lengths[1]):
            raise ConfigError(f"a range is (least, most), got {lengths}", "short_edge_length")

    def apply(self, sample: Sample, context: Context) -> Sample:
        short = self._draw(context)
        if not short:
            return sample
        scale = short / min(sample.size)
        sides = [side * scale for side in sample.size]
        if self.max_size and max(sides) > self.max_size:
            sides = [side * (self.max_size / max(sides)) for side in sides]
        size = Size(*(max(1, int(side + 0.5)) for side in sides))
        interpolation = draw_interpolation(interpolation_name(self.interp, "pil"), context)
        return sample.resize(size, interpolation, "pil" if sample.image.is_8_bit else "cv2")

    def _draw(self, context: Context) -> int:
        lengths = self.short_edge_length
        if len(set(lengths)) == 1:  # Without a draw, the result can be cached.
            return lengths[0]
        if self.sample_style == "range":
            return random_int(context.rng, *lengths)
        return lengths[random_int(context.rng, 0, len(lengths) - 1)]


@dataclass(frozen=True)
class RandomFlip(Op):
    """Mirror along exactly one axis, with probability `prob`."""

    prob: Probability = 0.5
    horizontal: bool = True
    vertical: bool = False

    def check(self) -> None:
        if self.horizontal == self.vertical:
            raise ConfigError("set exactly one of 'horizontal' and 'vertical'")

    def apply(self, sample: Sample, context: Context) -> Sample:
        flips = context.rng.random() < self.prob
        return sample.flip(self.horizontal, self.vertical) if flips else sample


@dataclass(frozen=True)
class RandomCrop(Op):
    """Cut a window at a uniformly random position. It is never larger than the image.

    `crop_size` is (height, width): shares of the image for `relative`, the least shares for
    `relative_range`, and pixels for `absolute`. For `absolute_range` it bounds both sides.
    """

    crop_type: CropType
    crop_size: tuple[Positive, Positive]

    def check(self) -> None:
        first, second = size = self.crop_size
        if self.crop_type.startswith("relative"):
            if max(size) > 1:
                raise ConfigError(f"expected shares of at most 1, got {size}", "crop_size")
        elif first % 1 or second % 1:
            raise ConfigError(f"expected whole pixels, got {size}", "crop_size")
        elif self.crop_type == "absolute_range" and first > second:
            raise ConfigError(f"a range is (least, most), got {size}", "crop_size")

    def apply(self, sample: Sample, context: Context) -> Sample:
        pairs = zip(sample.size, self.crop_size[::-1], strict=True)
        size = Size(*(max(1, self._draw(side, wanted, context)) for side, wanted in pairs))
        return sample.crop(Box.random(size, sample.size, context.rng))

    def _draw(self, side: int, wanted: float, context: Context) -> int:
        if self.crop_type == "absolute":
            return min(side, int(wanted))
        if self.crop_type == "absolute_range":
            return random_int(context.rng, *(min(side, int(end)) for end in self.crop_size))
        share = wanted if self.crop_type == "relative" else random_real(context.rng, wanted, 1)
        return int(side * share + 0.5)
