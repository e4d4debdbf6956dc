"""The pose ops. The mask that they move says where the loss counts."""

from dataclasses import dataclass, replace
from typing import Annotated

import cv2
from pydantic import AfterValidator

from ppdata.errors import ConfigError
from ppdata.geometry import Size, random_real
from ppdata.image.warp import Affine
from ppdata.ops.base import Alias, Op
from ppdata.ops.context import Context
from ppdata.ops.fields import Colour
from ppdata.ops.geometry import RandFlipImage, Resizing
from ppdata.ops.interpolation import Interpolation
from ppdata.ops.tasks.shared import Level, Side, fitted, padded
from ppdata.ops.vision import ToTensor
from ppdata.params import NonNegative, Positive, Probability
from ppdata.registry import register_op
from ppdata.sample import Sample


def _pairs(counterparts: tuple[int, ...]) -> tuple[int, ...]:
    joints = range(len(counterparts))
    if not all(counterparts[j] in joints and counterparts[counterparts[j]] == j for j in joints):
        raise ValueError("expected each joint's counterpart, whose counterpart is that joint")
    return counterparts


FlipIndex = Annotated[tuple[int, ...], AfterValidator(_pairs)]


@register_op
@dataclass(frozen=True)
class KeypointsLongestMaxSize(Resizing):
    """With probability `prob`, resize to the largest size of the same aspect within the limits."""

    max_height: Side
    max_width: Side
    interpolation: Interpolation = "bilinear"
    prob: Probability = 1
    backend = "cv2"

    def apply(self, sample: Sample, context: Context) -> Sample:
        # A certain change draws nothing, so the cache can keep its result.
        if self.prob < 1 and context.rng.random() >= self.prob:
            return sample
        size = fitted(sample.size, Size(self.max_width, self.max_height), nearest=True)
        return sample if size == sample.size else self._resize(sample, size, context)


@register_op
@dataclass(frozen=True)
class KeypointsPadIfNeeded(Op):
    """Pad the right and the bottom up to `min_width` and `min_height`."""

    min_height: Side
    min_width: Side
    image_pad_value: Colour
    mask_pad_value: Level

    def apply(self, sample: Sample, context: Context) -> Sample:
        size = Size(self.min_width, self.min_height)
        return padded(sample, size, self.image_pad_value, self.mask_pad_value)


@register_op
@dataclass(frozen=True)
class KeypointsRandomHorizontalFlip(Op):
    """With probability `prob`, flip left to right, and swap each joint with its counterpart.

    `flip_index` lists the counterparts; by default it is the data set's.
    """

    flip_index: FlipIndex | None = None
    prob: Probability = 0.5

    def apply(self, sample: Sample, context: Context) -> Sample:
        if self.flip_index and sample.objects is not None:
            sample = sample.with_targets(
                objects=replace(sample.objects, flip_index=self.flip_index)
            )
        return sample.flip() if context.rng.random() < self.prob else sample


@register_op
@dataclass(frozen=True)
class KeypointsRandomVerticalFlip(Alias):
    """With probability `prob`, flip top to bottom. Like any mirror, it swaps the joints' sides."""

    prob: Probability = 0.5

    def meaning(self) -> Op:
        return RandFlipImage(0, self.prob)


@register_op
@dataclass(frozen=True)
class KeypointsRandomAffineTransform(Op):
    """With probability `prob`, turn by up to `max_rotation` degrees either way, and scale.

    The pivot lies up to a share `max_translate` of each side away from the centre.
    """

    max_rotation: NonNegative
    min_scale: Positive
    max_scale: Positive
    max_translate: NonNegative
    image_pad_value: Colour
    mask_pad_value: Level
    prob: Probability = 0.5

    def check(self) -> None:
        if self.min_scale > self.max_scale:
            raise ConfigError(f"min_scale ({self.min_scale}) is above max_scale ({self.max_scale})")

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng, size, reach = context.rng, sample.size, self.max_translate
        if rng.random() >= self.prob:
            return sample
        angle = random_real(rng, -self.max_rotation, self.max_rotation)
        scale = random_real(rng, self.min_scale, self.max_scale)
        x, y = (side * (0.5 + random_real(rng, -reach, reach)) for side in size)
        forward = cv2.getRotationMatrix2D((x, y), angle, scale)
        step = Affine.from_opencv(forward, size, fill=self.image_pad_value)
        return sample.then(step, self.mask_pad_value)


@register_op
class KeypointsImageToTensor(ToTensor):
    """Another name for ToTensor."""
