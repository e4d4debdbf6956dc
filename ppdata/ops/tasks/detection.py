"""The detection ops that take one sample."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import AfterValidator

from ppdata.errors import unknown_name
from ppdata.geometry import Size, random_real
from ppdata.image.floats import to_floats
from ppdata.image.lazy import Form
from ppdata.image.opencv_color import ShiftHsv
from ppdata.image.steps import ReverseChannels
from ppdata.image.warp import Affine
from ppdata.ops.base import Alias, Op
from ppdata.ops.composition import RandomApply
from ppdata.ops.context import Context
from ppdata.ops.decoding import ToCHWImage
from ppdata.ops.fields import Colour, PositiveColour
from ppdata.ops.geometry import RandomRot90
from ppdata.ops.padding import place
from ppdata.ops.switches import Switchable
from ppdata.ops.tasks.shared import Dims, Side, fitted, padded, resized, size_of
from ppdata.ops.vision import Normalize, RandomHorizontalFlip
from ppdata.params import NonNegative, Positive, Probability, Real
from ppdata.registry import register_op
from ppdata.sample import Sample
from ppdata.targets import BOX_FORMATS, Objects

_SMALLEST_SCALE = 1e-3

Spread = NonNegative | tuple[Real, Real]
"""A range, or one number for that far on each side of the value that changes nothing."""
ChannelsFirst = tuple[Literal[2], Literal[0], Literal[1]]


def _draw(spread: Spread, neutral: float, rng: np.random.Generator) -> float:
    limits = spread if isinstance(spread, tuple) else (neutral - spread, neutral + spread)
    return random_real(rng, *limits)


@register_op
@dataclass(frozen=True)
class DetectionRandomAffine(Op, Switchable):
    """Turn, scale and shear about the centre, and put that at a random place in `target_size`.

    Each of `degrees`, `scales`, `shear` (in degrees) and `translate` is a range, or one number for
    that far around 0, 1, 0 and 0.5. `translate` is the centre's place as a share of the output,
    whose size is (height, width), or the input's for null. A box becomes the bounds of its
    corners, or of its polygons if the data set has `tight_box_rotation`.

    `filter_box_candidates` keeps boxes with sides above `wh_thr`, an aspect below `ar_thr`, and
    more than a share `area_thr` of their scaled area. The switch is `affine`.
    """

    switch = "affine"

    degrees: Spread = 10
    translate: Spread = 0.1
    scales: Probability | tuple[Positive, Positive] = 0.1
    shear: Spread = 10
    target_size: Dims | None = (640, 640)
    filter_box_candidates: bool = False
    wh_thr: NonNegative = 2
    ar_thr: Positive = 20
    area_thr: NonNegative = 0.1
    border_value: Colour = (114,)

    def apply(self, sample: Sample, context: Context) -> Sample:
        if not context.is_on(self.switch):
            return sample
        size = size_of(self.target_size) if self.target_size else sample.size
        step = self._draw_warp(sample.size, size, context.rng)
        if self.filter_box_candidates and (objects := sample.objects):
            sample = sample.with_targets(objects=objects.where(self._passes(objects, step)))
        return sample.then(step)

    def _draw_warp(self, before: Size, after: Size, rng: np.random.Generator) -> Affine:
        angle, scale = _draw(self.degrees, 0, rng), _draw(self.scales, 1, rng)
        turn = cv2.getRotationMatrix2D((0, 0), angle, max(scale, _SMALLEST_SCALE))[:, :2]
        across, down = np.tan(np.radians([_draw(self.shear, 0, rng) for _ in range(2)]))
        linear = np.array([[1, across], [down, 1]]) @ turn
        centre = [_draw(self.translate, 0.5, rng) * side for side in after]
        shift = centre - linear @ (before.width // 2, before.height // 2)
        return Affine.from_opencv(np.column_stack([linear, shift]), after, fill=self.border_value)

    def _passes(self, objects: Objects, step: Affine) -> np.ndarray:
        a, b, _, d, e, _ = step.matrix
        scaled_areas = objects.extents.prod(axis=1) / abs(a * e - b * d)
        extents = objects.moved(step.matrix, step.size).extents
        short, long = extents.min(axis=1), extents.max(axis=1)
        is_large = (short > self.wh_thr) & (short * long > self.area_thr * scaled_areas)
        return is_large & (long < self.ar_thr * short)


@register_op
@dataclass(frozen=True)
class DetectionHSV(Op):
    """With probability `prob`, add to the hue (0 to 179), saturation and value (0 to 255).

    Each gets, at even odds, nothing or a uniform amount up to its gain either way.
    `bgr_channels` is [0, 1, 2] for BGR pixels, or [2, 1, 0] for RGB.
    """

    prob: Probability
    hgain: NonNegative = 5
    sgain: NonNegative = 30
    vgain: NonNegative = 30
    bgr_channels: (
        tuple[Literal[0], Literal[1], Literal[2]] | tuple[Literal[2], Literal[1], Literal[0]]
    ) = (0, 1, 2)

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        if rng.random() >= self.prob:
            return sample
        hue, saturation, value = (
            int(random_real(rng, -gain, gain)) * (rng.random() < 0.5)
            for gain in (self.hgain, self.sgain, self.vgain)
        )
        if not (hue or saturation or value):
            return sample
        return sample.then(ShiftHsv(hue, saturation, value, is_rgb=self.bgr_channels[0] == 2))


@register_op
@dataclass(frozen=True)
class DetectionHorizontalFlip(Alias):
    """RandomHorizontalFlip. `max_targets` has no effect: no box is dropped."""

    prob: Probability
    max_targets: Any = None

    def meaning(self) -> Op:
        return RandomHorizontalFlip(self.prob)


@register_op
@dataclass(frozen=True)
class DetectionRandomRotate90(Alias):
    """With probability `prob`, make 0 to 3 quarter turns counter-clockwise."""

    prob: Probability = 0.5

    def meaning(self) -> Op:
        return RandomApply(self.prob, [RandomRot90()])


@register_op
@dataclass(frozen=True)
class DetectionRGB2BGR(Op):
    """With probability `prob`, reverse the channels."""

    prob: Probability = 0.5

    def apply(self, sample: Sample, context: Context) -> Sample:
        # A certain change draws nothing, so the cache can keep its result.
        if self.prob == 1 or context.rng.random() < self.prob:
            return sample.then(ReverseChannels())
        return sample


@register_op
@dataclass(frozen=True)
class FitWithin(Op):
    """Resize, keeping the aspect, to the largest size within `input_dim` (height, width)."""

    input_dim: Dims

    def apply(self, sample: Sample, context: Context) -> Sample:
        return resized(sample, fitted(sample.size, size_of(self.input_dim)))


@register_op
@dataclass(frozen=True)
class DetectionPaddedRescale(Op):
    """Letterbox: FitWithin `input_dim` (height, width), then pad the right and the bottom.

    The result is float32 CHW, from 0 to 255. `max_targets` has no effect: no box is dropped.
    """

    input_dim: Dims
    swap: ChannelsFirst = (2, 0, 1)
    max_targets: Any = None
    pad_value: Colour = (114,)

    def apply(self, sample: Sample, context: Context) -> Sample:
        size = context.size or size_of(self.input_dim)
        sample = padded(resized(sample, fitted(sample.size, size)), size, self.pad_value)
        image = sample.image
        image = image.then(to_floats(1, image.channels)) if image.is_8_bit else image
        return sample.with_image(image.as_form(Form.CHW))


@register_op
@dataclass(frozen=True)
class DetectionRescale(Op):
    """Stretch to `output_shape` (height, width)."""

    output_shape: Dims

    def apply(self, sample: Sample, context: Context) -> Sample:
        return resized(sample, context.size or size_of(self.output_shape))


@register_op
@dataclass(frozen=True)
class DetectionPadToSize(Op):
    """Centre the image on a canvas of `output_size` (height, width). A larger one is an error.

    The canvas' sides are rounded up to a `multiple_of`.
    """

    output_size: Dims
    pad_value: Colour
    multiple_of: Side = 1

    def apply(self, sample: Sample, context: Context) -> Sample:
        size = sample.size
        canvas = Size(*(side + -side % self.multiple_of for side in size_of(self.output_size)))
        x, y = (canvas.width - size.width) // 2, (canvas.height - size.height) // 2
        return place(sample, x, y, canvas, self.pad_value)


@register_op
@dataclass(frozen=True)
class DetectionStandardize(Alias):
    """Divide by `max_value`, in float32."""

    max_value: Positive = 255

    def meaning(self) -> Op:
        return Normalize(std=(self.max_value,))


@register_op("KeypointsImageNormalize")
@register_op
@dataclass(frozen=True)
class DetectionNormalize(Alias):
    """`(pixel - mean) / std`, in the image's own range of values and order of channels."""

    mean: Colour
    std: PositiveColour

    def meaning(self) -> Op:
        return Normalize(self.mean, self.std)


@register_op
@dataclass(frozen=True)
class DetectionImagePermute(ToCHWImage):
    """Put the channels first. Data sets do that themselves, and never do it twice."""

    dims: ChannelsFirst = (2, 0, 1)


def _box_format(name: str) -> str:
    if name.upper() not in BOX_FORMATS:
        raise ValueError(unknown_name("box format", name, BOX_FORMATS))
    return name.upper()


@register_op
@dataclass(frozen=True)
class DetectionTargetsFormatTransform(Op):
    """Drop boxes with a side of `min_bbox_edge_size` pixels or less, and choose how to write all.

    `output_format` is XYXY, XYWH or CXCYWH, with `NORMALIZED_` before it for shares of the image,
    and `LABEL_` before or `_LABEL` after that. It holds for the final image, whatever ops follow,
    so `input_dim` has no effect. Nor has `max_targets`: boxes are never cut off or padded.
    """

    input_dim: Dims | None = None
    input_format: Literal["XYXY_LABEL"] = "XYXY_LABEL"
    output_format: Annotated[str, AfterValidator(_box_format)] = "LABEL_CXCYWH"
    min_bbox_edge_size: NonNegative = 1
    max_targets: Any = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        if objects := sample.objects:
            objects = objects.where(objects.extents.min(axis=1) > self.min_bbox_edge_size)
        return sample.with_targets(objects=objects, box_format=self.output_format)
